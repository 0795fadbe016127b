package bench

import (
	"cmp"
	"encoding/json"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/gate"
)

// An extent is how much a revision runs. Each side of a gate has its own, which a result alone does not tell.
type extent struct {
	pipelines int
	// seconds is the model time of the pipelines, by the ruleset that they name.
	seconds map[string]float64
	// runs holds only the lengths of their runs.
	runs Sum
}

// A length is the part of a recorded spec that an extent needs. The whole cannot be decoded, since a long trace is recorded as a checksum.
type length struct {
	Ruleset    string
	Simulation struct {
		Rounds      int64
		RoundLength spec.Duration
	}
}

// include takes in the length of a run, and returns its seconds.
func (e *extent) include(l length, options Options) float64 {
	s := spec.Simulation{RoundLength: l.Simulation.RoundLength}
	seconds := cmp.Or(options.Rounds, l.Simulation.Rounds) * s.RoundSeconds()
	e.runs.Add(Sum{shortestRun: seconds, longestRun: seconds})

	return float64(seconds)
}

// lengths is that part of recorded [documents].
type lengths struct {
	Pipelines []named[length]
	Sets      []named[struct {
		Count    int
		Canary   *spec.Canary
		Template struct{ Spec length }
	}]
}

func extentOf(documents json.RawMessage, options Options) (extent, error) {
	docs, err := gate.Decode[lengths](documents)
	if err != nil {
		return extent{}, err
	}

	e := extent{pipelines: len(docs.Pipelines), seconds: map[string]float64{}}

	for _, p := range docs.Pipelines {
		e.seconds[p.Spec.Ruleset] += e.include(p.Spec, options)
	}

	for _, doc := range docs.Sets {
		var set spec.PipelineSet

		template, count := doc.Spec.Template.Spec, cmp.Or(options.Pipelines, doc.Spec.Count)
		set.Metadata.Name, set.Spec.Canary, set.Spec.Template.Spec.Ruleset = doc.Name, doc.Spec.Canary, template.Ruleset
		each := e.include(template, options)

		for i := range min(count, spec.MaxPipelines) {
			e.seconds[set.MemberRuleset(i)] += each
		}

		e.pipelines += count
	}

	return e, nil
}

// isDividedAmong reports whether each pipeline ran under one of the rulesets, and not under them all.
func (e extent) isDividedAmong(rulesets []gate.Subject) bool {
	ran := 0
	for _, ruleset := range rulesets {
		ran += ruleset.Pipelines
	}

	return ran > 0 && ran == e.pipelines
}
