package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// verdict gives a pipeline's true condition, if it has one, and the reason.
func verdict(p *pipeline.Pipeline) string {
	conditions := p.Conditions()
	for _, c := range conditions {
		if c.Status == "True" {
			return c.Type + "/" + c.Reason
		}
	}

	return conditions[0].Reason
}

func TestAnUpgradeStepByStep(t *testing.T) {
	const (
		pending   = "Reconciling/UpgradePending"
		migrating = "Reconciling/Migrating"
		failed    = "Reconciling/MigrationFailed"
	)

	for _, test := range []struct {
		level, keys string
		want        map[int]string // the verdict after some rounds
		version     int64
	}{
		{"level-3", "migration: {rounds: 3}", map[int]string{5: pending, 6: migrating, 7: migrating, 8: "Ready/Running"}, 2},
		{"level-3", "migration: {rounds: 3, schedule: [{version: 9, outcome: fail}]}", map[int]string{8: "Ready/Running"}, 2},
		{"level-3", "migration: {rounds: 3, schedule: [{version: 2, outcome: fail}]}", map[int]string{8: failed, 9: "RolledBack", 99: "RolledBack"}, 1},
		{"level-3", "migration: {schedule: [{during: {from: 5, to: 5}, outcome: hang}]}", map[int]string{26: migrating, 27: "RolledBack", 99: "RolledBack"}, 1},
		{"level-3", "incidents: [{kind: crash, at: 7}]", map[int]string{7: migrating, 8: "RolledBack"}, 1},
		{"level-2", "migration: {failPercent: 100}", map[int]string{99: failed}, 1},
		{"level-1", "migration: {}", map[int]string{99: pending}, 1},
	} {
		// The queue of 400 is empty after 5 rounds.
		p := pipeline.New(document(t, "version: 2, simulation: {initial: {version: 1}, %s}", test.keys), ruleset(t, "levels/"+test.level))

		for done := 1; done < 100; done++ {
			after := play(t, p, 1)[0]
			if want, listed := test.want[done]; listed {
				expect(t, fmt.Sprintf("%s, %s, after %d rounds", test.level, test.keys, done), verdict(p), want)
			}

			if after.Migration.To != 0 && after.Processed != 0 {
				t.Fatalf("%d readings were processed in a migration", after.Processed)
			}
		}

		expect(t, "version under "+test.keys, p.World().Version, test.version)
	}
}

func TestRestoreRequeuesWhatCameAfterTheBackup(t *testing.T) {
	rules := ruleset(t, "["+startRule+","+fillRule+`,
		{name: save, when: pipeline.backupAge < 0 && pipeline.processed > 0, do: backup()},
		{name: undo, when: pipeline.backupAge == 2, do: restore()}]`)
	rounds := play(t, pipeline.New(document(t, ""), rules), 4)

	expect(t, "delivered", each(rounds, func(r round) int64 { return r.Delivered }), []int64{160, 320, 480, 320})
	expect(t, "queue", each(rounds, queue), []int64{320, 240, 160, 400})
}

// Whatever fails, and however often the pipeline changes hands, the safe levels
// end on the version wanted or the one before, with every reading delivered once or still queued.
func TestUpgradesEndWholeAndConserveReadings(t *testing.T) {
	random, ends := rand.New(rand.NewPCG(8, 8)), map[string]int{}

	for _, level := range []string{"level-3", "level-4", "level-5"} {
		rules := ruleset(t, "levels/"+level)

		for seed := range 60 {
			doc := document(t, `workers: 8, simulation: {seed: %d, load: {noisePercent: 30}, migration: {rounds: %d, failPercent: 30, hangPercent: 20},
				incidents: [{kind: crash, perDay: 20}, {kind: lostWorkers, perDay: 20}, {kind: maintenance, perDay: 5, rounds: 9}]}`, seed, 1+random.IntN(25))
			p := pipeline.New(doc, rules)
			owed, attempts := doc.Spec.Simulation.Initial.Queue, 0
			stored, storedOwed := p.Clone(), owed

			for p.Round() < 400 {
				if p.Round() == 30 && doc.Spec.Version == 1 {
					upgraded := *doc
					upgraded.Spec.Version, doc = 2, &upgraded
					p = reload(t, p, doc, rules)
					stored, storedOwed = p.Clone(), owed
				}

				before := p.World()
				after := play(t, p, 1)[0]
				owed += after.Arrivals + after.totals.Restarts*doc.Spec.Simulation.RestartPenalty

				if after.Delivered+after.Queue != owed {
					t.Fatalf("%s, seed %d, round %d: %d delivered and %d queued, of %d", level, seed, p.Round(), after.Delivered, after.Queue, owed)
				}

				if before.Migration.To == 0 && (after.Migration.To != 0 || after.Version != before.Version) {
					attempts++
				}

				// A round that acts is stored. A failover loses the quiet ones since.
				if after.totals.Actions > 0 {
					stored, storedOwed = p.Clone(), owed
				} else if random.IntN(200) == 0 {
					p, owed = reload(t, stored, doc, rules), storedOwed
				}
			}

			end := fmt.Sprint(verdict(p), " on ", p.World().Version)
			if ends[end]++; attempts != 1 || (end != "Ready/Running on 2" && end != "RolledBack on 1") {
				t.Fatalf("%s, seed %d: %s after %d attempts", level, seed, end, attempts)
			}
		}
	}

	if len(ends) != 2 {
		t.Errorf("the seeds reach only %v", ends)
	}
}

// The noise in the arrivals picks the actions, so they come in orders that no sane ruleset has.
func TestNoOrderOfActionsLosesOrRepeatsAReading(t *testing.T) {
	rules := ruleset(t, "["+startRule+","+fillRule+`,
		{name: save, when: 'pipeline.arrivals % 7 == 0 && pipeline.migration == "none"', do: backup()},
		{name: move, when: 'pipeline.arrivals % 11 == 0 && pipeline.migration == "none"', do: migrate()},
		{name: undo, when: pipeline.arrivals % 5 == 0 && pipeline.backupAge >= 0, do: restore()},
		{name: kick, when: pipeline.arrivals % 3 == 0, do: restart()}]`)
	undone := 0

	for seed := range 20 {
		doc := document(t, `version: 2, simulation: {seed: %d, restartPenalty: 0, initial: {version: 1, queue: 0}, load: {noisePercent: 100},
			migration: {rounds: 2, failPercent: 30, hangPercent: 20}, incidents: [{kind: crash, perDay: 99}, {kind: hang, perDay: 99}]}`, seed)

		var arrived, delivered int64

		for i, after := range play(t, pipeline.New(doc, rules), 500) {
			if arrived += after.Arrivals; after.Delivered+after.Queue != arrived || after.Queue < 0 {
				t.Fatalf("seed %d, round %d: %d delivered and %d queued, of %d", seed, i, after.Delivered, after.Queue, arrived)
			}

			if after.Delivered < delivered {
				undone++
			}

			delivered = after.Delivered
		}
	}

	if undone < 100 {
		t.Errorf("only %d restores took readings back", undone)
	}
}

func TestConditionsOfAPipelineThatNeedsNoUpgrade(t *testing.T) {
	for want, p := range map[string]*pipeline.Pipeline{
		"Ready/Running":       pipeline.New(document(t, ""), ruleset(t, basic)),
		"Ready/Finished":      pipeline.New(document(t, "simulation: {rounds: 1}"), ruleset(t, basic)),
		"Ready/Suspended":     pipeline.New(document(t, "suspend: true"), ruleset(t, basic)),
		"Reconciling/Stopped": pipeline.New(document(t, ""), ruleset(t, "[]")),
	} {
		play(t, p, 1)
		expect(t, "verdict", verdict(p), want)
	}
}

func TestEveryFieldOfTheSchemaHasAValueOfItsType(t *testing.T) {
	p := pipeline.New(document(t, ""), ruleset(t, "[]"))

	for i, field := range spec.Schema().Fields {
		expect(t, field.Name, p.Field(i).Type(), field.Type)
	}
}
