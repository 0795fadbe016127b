package fleet

import (
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

// A meteredRuleset is a compiled ruleset and the means to count its rounds, shared by its pipelines.
type meteredRuleset struct {
	key      rulesetKey
	compiled *controller.Ruleset
	recorder *store.Recorder
	fields   int

	meter *meter.Meter
	view  *metrics.View
	// seriesPerRound says that every round has series of its own, and so must be published by itself.
	seriesPerRound bool
	// spareTallies are all zero. A pipeline has a tally only from a round until it is published.
	spareTallies []metrics.Tally
	// users is how many pipelines use it.
	users int
}

// A rulesetKey names one version of a ruleset, and what its pipelines export beside what it reads.
type rulesetKey struct {
	name     string
	serial   store.Serial
	exported spec.FieldSet
}

// meteredRulesets holds those that terms use. Each goes with its last user.
type meteredRulesets map[rulesetKey]*meteredRuleset

// take returns the ruleset of one more pipeline.
func (m meteredRulesets) take(desired *store.DesiredMember, labels metrics.Selection) *meteredRuleset {
	key := rulesetKey{name: desired.Document.Spec.Ruleset, serial: desired.Version.Serial, exported: desired.Document.Spec.Exported()}

	ruleset := m[key]
	if ruleset == nil {
		ruleset = newMeteredRuleset(key, desired.Ruleset, labels)
		m[key] = ruleset
	}
	ruleset.users++

	return ruleset
}

// release undoes the takes of some members.
func (m meteredRulesets) release(members []member) {
	for i := range members {
		ruleset := members[i].ruleset
		if ruleset == nil {
			continue
		}

		ruleset.users--
		if ruleset.users == 0 {
			delete(m, ruleset.key)
		}
	}
}

func newMeteredRuleset(key rulesetKey, compiled *controller.Ruleset, labels metrics.Selection) *meteredRuleset {
	counts := meter.New(key.name, compiled, key.exported)

	return &meteredRuleset{
		key:            key,
		compiled:       compiled,
		recorder:       store.NewRecorder(compiled),
		fields:         len(compiled.Fields()),
		meter:          counts,
		view:           labels.View(counts.Shape()),
		seriesPerRound: labels.Has(metrics.LabelRound),
	}
}

// takeTally returns a tally that is all zero.
func (r *meteredRuleset) takeTally() metrics.Tally {
	last := len(r.spareTallies) - 1
	if last < 0 {
		return r.meter.NewTally()
	}

	tally := r.spareTallies[last]
	r.spareTallies = r.spareTallies[:last]

	return tally
}

// putTally keeps as many tallies as one pass can use.
func (r *meteredRuleset) putTally(tally metrics.Tally) {
	if len(r.spareTallies) < pipelinesPerPass {
		clear(tally)
		r.spareTallies = append(r.spareTallies, tally)
	}
}
