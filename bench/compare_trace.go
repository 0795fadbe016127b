package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

const maxTracedRounds = 50_000

// A TracedRound is one round of one pipeline: what struck, which rules fired, and the state at its end.
type TracedRound struct {
	Round     int64               `json:"round"`
	Incidents []spec.IncidentKind `json:"incidents,omitempty"`
	Target    string              `json:"target"`
	// Status is running, stopped or, though no rule can read that, hung.
	Status    string `json:"status"`
	Workers   int64  `json:"workers"`
	Arrivals  int64  `json:"arrivals"`
	Processed int64  `json:"processed"`
	Queue     int64  `json:"queue"`
	// Latency is in seconds.
	Latency  int64    `json:"latency"`
	Exceeded bool     `json:"exceeded"`
	Reads    int64    `json:"reads"`
	Rules    []string `json:"rules"`
}

// Single returns the study of just the named pipeline, which [Trace] can follow.
func (s *Study) Single(name string) (*Study, error) {
	single := &Study{Labels: s.Labels}

	for _, trial := range s.Trials {
		doc := trial.find(name)
		if doc == nil {
			continue
		}

		if rounds := doc.Spec.Simulation.Rounds; rounds > maxTracedRounds {
			return nil, fmt.Errorf("%d rounds are past a trace's limit of %d; lower --rounds", rounds, maxTracedRounds)
		}

		narrowed := *trial
		narrowed.pipelines, narrowed.sets = []spec.Pipeline{*doc}, nil
		single.Trials = append(single.Trials, &narrowed)
	}

	if len(single.Trials) == 0 {
		return nil, fmt.Errorf("unknown pipeline %q; the study has %s", name, s.describePipelines())
	}

	return single, nil
}

func (t *Trial) find(name string) *spec.Pipeline {
	if i := slices.IndexFunc(t.pipelines, func(p spec.Pipeline) bool { return p.Metadata.Name == name }); i >= 0 {
		return &t.pipelines[i]
	}

	setName, index, isMember := spec.SplitMemberName(name)

	for _, set := range t.sets {
		if isMember && set.Metadata.Name == setName && index < set.Spec.Count {
			return new(set.Member(index))
		}
	}

	return nil
}

func (s *Study) describePipelines() string {
	const most = 5

	var names []string

	for _, trial := range s.Trials {
		for _, p := range trial.pipelines {
			names = append(names, p.Metadata.Name)
		}

		for _, set := range trial.sets {
			if set.Spec.Count > 0 {
				names = append(names, set.MemberName(0)+" to "+set.MemberName(set.Spec.Count-1))
			}
		}
	}

	slices.Sort(names)

	if names = slices.Compact(names); len(names) > most {
		names = append(names[:most], "others")
	}

	return report.List(names...)
}

// Trace is [Compare], with every round of each ruleset's first pipeline in the results. See [Study.Single].
func Trace(ctx context.Context, study *Study) (*Comparison, error) {
	comparison, err := Compare(ctx, study, nil)
	if err != nil {
		return nil, err
	}

	for i, trial := range study.Trials {
		rounds, err := history.Record(trial.Start(0), maxTracedRounds)
		if err != nil {
			return nil, err
		}

		rules := trial.compiled.Rules()
		for _, round := range rounds {
			comparison.Results[i].Trace = append(comparison.Results[i].Trace, traceRound(round, rules))
		}
	}

	return comparison, nil
}

func traceRound(round history.Round, rules []controller.RuleInfo) TracedRound {
	traced := TracedRound{
		Round: round.Number, Incidents: round.Incidents, Target: "open", Status: "running",
		Workers: round.Workers, Arrivals: round.Arrivals, Processed: round.Processed, Queue: round.Queue,
		Latency: round.Latency, Exceeded: round.Totals.ExceededRounds > 0, Reads: round.Totals.Reads, Rules: []string{},
	}

	if round.TargetClosed {
		traced.Target = "maintenance"
	}

	if !round.Running {
		traced.Status = "stopped"
	} else if round.Hung {
		traced.Status = "hung"
	}

	for _, rule := range round.Fired {
		traced.Rules = append(traced.Rules, rules[rule].Name)
	}

	return traced
}

func (r TracedRound) incidents() string {
	var kinds []string
	for _, kind := range r.Incidents {
		kinds = append(kinds, string(kind))
	}

	return strings.Join(kinds, " ")
}

func (c *Comparison) traceTables() []report.Table {
	var tables []report.Table

	for _, result := range c.Results {
		table := report.Table{
			Title:   c.charted.Metadata.Name + " under " + result.Ruleset,
			Columns: []string{"round", "target", "status", "workers", "arrivals", "queue", "latency", "", "[incident] rules that fired"},
			Note:    "Each row is the state at the round's end. Latency is in seconds, and ! marks it as over the limit.",
		}

		for _, r := range result.Trace {
			mark, events := "", strings.Join(r.Rules, ", ")
			if r.Exceeded {
				mark = "!"
			}

			if len(r.Incidents) > 0 {
				events = "[" + r.incidents() + "] " + events
			}

			table.Add(report.Count(r.Round), report.Text(r.Target), report.Text(r.Status), report.Count(r.Workers),
				report.Count(r.Arrivals), report.Count(r.Queue), report.Count(r.Latency), report.Text(mark), report.Text(events))
		}

		tables = append(tables, table)
	}

	return tables
}

func (c *Comparison) traceRecords() report.Table {
	table := report.Table{Columns: []string{
		"ruleset", "round", "incidents", "target", "status", "workers", "arrivals", "processed", "queue", "latency", "exceeded", "reads", "rules",
	}}

	for _, result := range c.Results {
		for _, r := range result.Trace {
			table.Add(report.Text(result.Ruleset), report.Count(r.Round), report.Text(r.incidents()), report.Text(r.Target), report.Text(r.Status),
				report.Count(r.Workers), report.Count(r.Arrivals), report.Count(r.Processed), report.Count(r.Queue), report.Count(r.Latency),
				report.Text(fmt.Sprint(r.Exceeded)), report.Count(r.Reads), report.Text(strings.Join(r.Rules, " ")))
		}
	}

	return table
}
