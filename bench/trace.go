package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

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
	// Ready is the workers that have finished starting, and Dropped the items beyond the queue limit.
	Ready   int64 `json:"ready"`
	Dropped int64 `json:"dropped"`
	// Read holds the fields that the controller read in the round, as it saw them. A missing one is null.
	Read map[string]controller.Value `json:"read"`
	// Memory holds the controller's cells at the round's end.
	Memory map[string]controller.Value `json:"memory"`
	// Derived holds the named values, and the statistics of windows that the rules use, as expressions name them.
	Derived map[string]controller.Value `json:"derived,omitempty"`
}

// Trace is [Compare], with every round of each ruleset's first pipeline in the results. See [Study.Single].
func Trace(ctx context.Context, s *Study) (*Comparison, error) {
	comparison, err := StreamTrace(ctx, s)
	if err != nil {
		return nil, err
	}

	for i := range comparison.Results {
		result := &comparison.Results[i]
		result.Trace, result.traced = slices.Collect(result.rounds()), nil
	}

	return comparison, nil
}

// StreamTrace is [Trace] without keeping the rounds. [Comparison.WriteJSON] and [Comparison.StreamedPage] run them again as they are written.
func StreamTrace(ctx context.Context, s *Study) (*Comparison, error) {
	comparison, err := Compare(ctx, s, nil)
	if err != nil {
		return nil, err
	}

	for i, trial := range s.Trials {
		comparison.Results[i].traced = trial
	}

	return comparison, nil
}

// rounds yields the result's trace, and is nil if it has none.
func (a *Assessment) rounds() iter.Seq[TracedRound] {
	switch {
	case len(a.Trace) > 0:
		return slices.Values(a.Trace)
	case a.traced == nil:
		return nil
	}

	rules, fields, schema := a.traced.Compiled().Rules(), a.traced.Compiled().Fields(), spec.Schema()
	derived := a.traced.Compiled().Derived()

	return func(yield func(TracedRound) bool) {
		var (
			scratch pipeline.Outcome
			saved   pipeline.Snapshot
		)

		// No step fails, since the comparison has run the same rounds.
		for p := a.traced.Start(0); !p.Done() && p.Round() < MaxTracedRounds && p.Step(&scratch) == nil; {
			round := traceRound(&scratch, p.World())

			p.SaveInto(&saved)
			maps.Copy(round.Memory, saved.Controller.Memory)

			for _, i := range scratch.Read {
				round.Read[schema.Fields[fields[i]].Name] = p.LastRead(i)
			}

			if len(derived) > 0 {
				round.Derived = make(map[string]controller.Value, len(derived))
			}

			for i, name := range derived {
				round.Derived[name] = scratch.Derived(i)
			}

			for _, rule := range scratch.Fired {
				round.Rules = append(round.Rules, rules[rule].Name)
			}

			if !yield(round) {
				return
			}
		}
	}
}

func traceRound(round *pipeline.Outcome, world pipeline.World) TracedRound {
	traced := TracedRound{
		Round: round.Round, Incidents: append([]spec.IncidentKind(nil), round.Incidents...), Target: "open", Status: "running",
		Workers: world.Workers, Ready: world.Ready(), Arrivals: world.Arrivals, Processed: world.Processed, Dropped: world.Dropped,
		Queue: world.Queue, Latency: world.Latency, Exceeded: round.Totals.ExceededRounds > 0, Reads: round.Totals.Reads, Rules: []string{},
		Read: map[string]controller.Value{}, Memory: map[string]controller.Value{},
	}

	if world.TargetClosed {
		traced.Target = "maintenance"
	}

	if !world.Running {
		traced.Status = "stopped"
	} else if world.Hung {
		traced.Status = "hung"
	}

	return traced
}

// WriteJSON writes the comparison as encoding/json would, but a traced round at a time.
func (c *Comparison) WriteJSON(w io.Writer) error {
	// Each trace is encoded as one empty round, in whose place the rounds are then written.
	outline := *c
	outline.Results = slices.Clone(c.Results)

	var traces []iter.Seq[TracedRound]

	for i := range c.Results {
		if rounds := c.Results[i].rounds(); rounds != nil {
			traces, outline.Results[i].Trace = append(traces, rounds), make([]TracedRound, 1)
		}
	}

	var text, empty bytes.Buffer

	if err := errors.Join(encoderTo(&text).Encode(outline), encoderTo(&empty).Encode(TracedRound{})); err != nil {
		return err
	}

	// A failed write is kept by out, and ends the loop at the next round.
	out, rest := bufio.NewWriter(w), text.String()
	encoder := encoderTo(out)

	for _, trace := range traces {
		var before string

		before, rest, _ = strings.Cut(rest, strings.TrimSpace(empty.String()))

		for round := range trace {
			_, _ = out.WriteString(before)
			before = ","

			if err := encoder.Encode(round); err != nil {
				return err
			}
		}
	}

	_, _ = out.WriteString(rest)

	return out.Flush()
}

func encoderTo(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)

	return encoder
}
