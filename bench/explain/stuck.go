package explain

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// An obstacle is what keeps a stuck pipeline from recovering.
type obstacle struct {
	// cause completes "the pipeline ...".
	cause string
	sign
}

// A sign is a condition on a field, by which a rule could see a problem. It is true of the rounds that shows is true of.
type sign struct {
	field     int
	condition string
	shows     func(*keptRound) bool
}

// whyNothingIsProcessed returns the obstacle of a pipeline that processes nothing.
func whyNothingIsProcessed(last *keptRound) *obstacle {
	switch {
	case !last.Running:
		return &obstacle{
			"is stopped, and no rule starts it",
			sign{spec.FieldStatus, `pipeline.status == "stopped"`, func(r *keptRound) bool { return !r.Running }},
		}
	case last.Migration.To != 0:
		return &obstacle{
			"is caught in a migration that no rule gets it out of",
			sign{spec.FieldMigration, `pipeline.migration != "none"`, func(r *keptRound) bool { return r.Migration.To != 0 }},
		}
	case last.Hung:
		return &obstacle{
			"hangs, and no rule restarts it",
			sign{spec.FieldProcessed, "pipeline.processed == 0", func(r *keptRound) bool { return r.Processed == 0 }},
		}
	default:
		return &obstacle{
			"is left with no workers",
			sign{spec.FieldWorkers, "pipeline.workers == 0", func(r *keptRound) bool { return r.Workers == 0 }},
		}
	}
}

// overload is the obstacle of a pipeline that works, but too slowly.
func overload(last *keptRound) *obstacle {
	if last.Dropped > 0 {
		return &obstacle{
			"keeps dropping items at its queue limit",
			sign{spec.FieldDropped, "pipeline.dropped > 0", func(r *keptRound) bool { return r.Dropped > 0 }},
		}
	}

	const cause = "stays over its latency limit, and its queue does not shrink"

	return &obstacle{cause, sign{spec.FieldLatency, "pipeline.latency > spec.latencyLimit", exceeds}}
}

// missingRules add the simplest rules that get the example past its obstacle.
func (d *diagnosis) missingRules() []candidate {
	start := controller.Rule{Name: "start-if-stopped", When: `pipeline.status == "stopped"`, Do: "start()"}
	scale := controller.Rule{Name: "scale-up-to-spec", When: "pipeline.workers < spec.workers", Do: "scale(spec.workers)"}
	grow := controller.Rule{
		Name: "grow-if-behind", Do: "scale(pipeline.workers + 1)",
		When: expressionf("%s && pipeline.processed > 0 && pipeline.processed <= pipeline.arrivals", d.example.obstacle.condition),
	}

	if d.example.doc.Spec.Simulation.Startup > 0 {
		grow.When += " && pipeline.ready == pipeline.workers"
	}

	const starting, scaling = "start it when it is stopped", "bring its workers up to spec.workers"

	switch d.example.obstacle.field {
	case spec.FieldStatus:
		return []candidate{newRules(d.definition, starting, start), newRules(d.definition, report.List(starting, scaling), start, scale)}
	case spec.FieldWorkers:
		return []candidate{newRules(d.definition, scaling, scale)}
	case spec.FieldProcessed:
		return []candidate{d.restartWhenHung()}
	case spec.FieldMigration:
		return []candidate{d.rollBack()}
	default:
		return []candidate{newRules(d.definition, scaling, scale), newRules(d.definition, "add a worker while it is falling behind", grow)}
	}
}

// restartWhenHung waits some rounds, since the end of maintenance or of a start-up, read later, looks like a hang.
func (d *diagnosis) restartWhenHung() candidate {
	patience := 3 + lag(&d.example.doc.Spec)

	backlog := "pipeline.queue"
	if slices.Contains(d.ruleset.Fields(), spec.FieldLatency) {
		backlog = "pipeline.latency"
	}

	if limit := d.example.doc.Spec.Simulation.QueueLimit; limit != nil && *limit == 0 {
		backlog = "pipeline.dropped"
	}

	hung := fmt.Sprintf(`pipeline.processed == 0 && %s > 0 && target.state == "open"`, backlog)
	if d.takes(spec.ActionMigrate) {
		hung += ` && pipeline.migration == "none"`
	}

	definition, idle := addStreak(d.definition, "idle", hung)

	return newRules(definition, fmt.Sprintf("restart it after %d rounds in which it could work and did not", patience), controller.Rule{
		Name: "restart-if-hung", When: expressionf("memory.%s >= %d", idle, patience), Do: "restart()", Set: assign(nil, idle, "0"),
	})
}

func (d *diagnosis) rollBack() candidate {
	const leastTimeout = 20

	timeout := max(leastTimeout, 2*d.example.doc.Spec.Simulation.Migration.Rounds)
	definition, migrating := addStreak(d.definition, "migrating", `pipeline.migration == "running"`)

	description := fmt.Sprintf("restore when a migration fails or outlasts %d rounds", timeout)
	restore := controller.Rule{
		Name: "restore-if-failed", Do: "restore()",
		When: expressionf(`(pipeline.migration == "failed" || memory.%s > %d) && pipeline.backupAge >= 0`, migrating, timeout),
	}

	if d.takes(spec.ActionBackup) {
		return newRules(definition, description, restore)
	}

	return newRules(definition, "back up while an upgrade is due, and "+description, restore, controller.Rule{
		Name: "back-up-if-due", Do: "backup()",
		When: `pipeline.version != spec.version && pipeline.migration == "none" && (pipeline.backupAge < 0 || pipeline.backupAge >= 360)`,
	})
}

// takes reports whether some rule has the action.
func (d *diagnosis) takes(action int) bool {
	name := spec.Schema().Actions[action].Name

	return slices.ContainsFunc(d.ruleset.Rules(), func(rule controller.RuleInfo) bool { return rule.Action == name })
}

// newRules puts rules first, where no hold can keep them from running.
func newRules(definition controller.Definition, description string, rules ...controller.Rule) candidate {
	for position, rule := range rules {
		definition = insertRule(definition, position, rule)
	}

	return ruleChange("new rule", description, definition)
}
