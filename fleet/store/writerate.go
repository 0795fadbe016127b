package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/sample"
)

const (
	// historyKept is the most that an etcd holds if it compacts once per minute, as the manual advises.
	historyKept = 2 * time.Minute
	// bytesPerKey is about what etcd stores for a key beside its name and value.
	bytesPerKey = 60

	// An estimate runs up to sampledDocuments of each kind, for up to sampledRounds.
	sampledDocuments = 32
	sampledRounds    = 2 * CheckpointRounds
)

// A footprint is what pipelines take of etcd, in bytes.
type footprint struct{ state, perSecond, history float64 }

func (f footprint) plus(one footprint, count float64) footprint {
	return footprint{f.state + count*one.state, f.perSecond + count*one.perSecond, f.history + count*one.history}
}

// largest returns the name of the footprint that is greatest by a measure. There must be one.
func largest(footprints map[string]footprint, measure func(footprint) float64) string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(footprints)), func(a, b string) int {
		return cmp.Compare(measure(footprints[a]), measure(footprints[b]))
	})
}

// writeWarnings estimates whether etcd's quota can hold the catalog's pipelines and the history that they write.
func (c *Catalog) writeWarnings(ctx context.Context) []string {
	var total footprint
	var budget replayBudget
	bySource := map[string]footprint{}

	add := func(source string, document spec.Pipeline, count float64) {
		if ctx.Err() == nil {
			one := c.footprintOf(&document, &budget)
			total, bySource[source] = total.plus(one, count), bySource[source].plus(one, count)
		}
	}

	for _, set := range c.Sets() {
		members := sample.Spaced(set.Spec.Count, max(1, sampledDocuments/len(c.sets)))
		for _, i := range members {
			add(fmt.Sprintf("%s %q", spec.KindPipelineSet, set.Metadata.Name), set.Member(i), float64(set.Spec.Count)/float64(len(members)))
		}
	}

	pipelines := c.Pipelines()
	chosen := sample.Spaced(len(pipelines), sampledDocuments)
	for _, i := range chosen {
		add(fmt.Sprintf("the Pipelines under ruleset %q", pipelines[i].Spec.Ruleset), pipelines[i], float64(len(pipelines))/float64(len(chosen)))
	}

	const megabyte = 1e6
	quota := float64(cmp.Or(c.store.etcdStatus(ctx).QuotaBytes, DefaultQuota))

	switch {
	case total.state > quota:
		return []string{fmt.Sprintf("the pipelines' state would take about %.0f MB, which is more than etcd's quota of %.0f MB; "+
			"the largest part is from %s; run fewer pipelines, keep less in their memory, or raise the quota",
			total.state/megabyte, quota/megabyte, largest(bySource, func(f footprint) float64 { return f.state }))}
	case total.state+total.history > quota:
		return []string{fmt.Sprintf("the pipelines would write about %.1f MB per second, and fill etcd's quota of %.0f MB within %.0f s, "+
			"before a compaction once per minute frees any (an embedded etcd compacts sooner); "+
			"the largest part is from %s; lengthen their interval, keep less in their memory, or raise the quota",
			total.perSecond/megabyte, quota/megabyte, math.Ceil((quota-total.state)/total.perSecond),
			largest(bySource, func(f footprint) float64 { return f.history }))}
	default:
		return nil
	}
}

// footprintOf runs the pipeline's first rounds, to see how large its record is and what share of rounds commit.
func (c *Catalog) footprintOf(document *spec.Pipeline, budget *replayBudget) footprint {
	stored := c.ruleset(document.Spec.Ruleset)
	if stored == nil || !budget.mayCompile(stored) {
		return footprint{}
	}

	ruleset, err := stored.compile()
	if err != nil {
		return footprint{}
	}

	var record Record
	var outcome pipeline.Outcome
	p, recorder, acting := pipeline.New(document, ruleset), NewRecorder(ruleset), 0

	for budget.allow(); !p.Done() && p.Round() < sampledRounds && budget.spend(RoundCost(ruleset)); {
		before := p.World()
		if p.Step(&outcome) != nil {
			break
		}

		if outcome.Totals.Actions > 0 {
			acting++
			recorder.Remember(&record.Standing, &before, p, &outcome)
		}
	}

	record.State = p.Save()
	keyBytes := float64(bytesPerKey + len(c.store.stateKey(ID(document.Metadata.Name))))
	commitBytes := keyBytes + float64(len(record.Encode()))
	bytesPerRound := commitBytes * max(float64(acting)/float64(max(1, p.Round())), 1.0/CheckpointRounds)

	interval := time.Duration(document.Spec.Interval).Seconds()
	roundsKept := historyKept.Seconds() / interval
	if last := document.Spec.Simulation.Rounds; last > 0 {
		roundsKept = min(roundsKept, float64(last))
	}

	// The state is the record and the election's key.
	return footprint{state: commitBytes + keyBytes, perSecond: bytesPerRound / interval, history: bytesPerRound * roundsKept}
}
