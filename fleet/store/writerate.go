package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/sample"
)

const (
	// historyKept is the most that an etcd holds if it compacts once per minute, as the manual advises.
	historyKept = 2 * time.Minute
	// bytesPerKey is about what etcd stores for a key beside its name and value.
	bytesPerKey = 60

	// An estimate runs up to sampledDocuments Pipelines and members of sets, and sampledEnvironments, for up to sampledRounds.
	sampledDocuments    = 32
	sampledEnvironments = 8
	sampledRounds       = 2 * CheckpointRounds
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

// writeWarnings estimates whether etcd can hold the pipelines and the history that they write.
func (p *proposal) writeWarnings(ctx context.Context) (warnings []string) {
	var total footprint
	var budget replayBudget
	bySource := map[string]footprint{}

	add := func(source string, one footprint, count float64) {
		total, bySource[source] = total.plus(one, count), bySource[source].plus(one, count)
	}

	rehearsed := func(source string, group ID, count float64) {
		if ctx.Err() != nil {
			return
		}

		one, recordBytes := p.after.footprintOf(group, &budget)
		add(source, one, count)

		if _, ok := group.environment(); ok {
			if err := checkRecordSize(recordBytes, false); err != nil {
				warnings = append(warnings, fmt.Sprintf("%s would stall within %d rounds: %v", source, sampledRounds, err))
			}
		}
	}

	changed, others := p.splitEnvironments()
	p.after.sampleLone(rehearsed)
	p.after.sampleEnvironments(changed, rehearsed)
	p.after.sampleEnvironments(others, func(source string, group ID, count float64) {
		add(source, p.after.storedFootprintOf(ctx, group), count)
	})

	return append(warnings, p.after.quotaWarnings(ctx, total, bySource)...)
}

// sampleLone visits lone pipelines, each of which stands for count like it.
func (c *Catalog) sampleLone(visit func(source string, group ID, count float64)) {
	sets := slices.DeleteFunc(c.Sets(), func(s spec.PipelineSet) bool { return s.Spec.Template.Spec.Environment != "" })
	for _, set := range sets {
		members := sample.Spaced(set.Spec.Count, max(1, sampledDocuments/len(sets)))
		for _, i := range members {
			visit(referenceTo(set.Header).String(), ID(set.MemberName(i)), float64(set.Spec.Count)/float64(len(members)))
		}
	}

	pipelines := slices.DeleteFunc(c.Pipelines(), func(p spec.Pipeline) bool { return p.Spec.Environment != "" })
	chosen := sample.Spaced(len(pipelines), sampledDocuments)
	for _, i := range chosen {
		source := fmt.Sprintf("the Pipelines under ruleset %q", pipelines[i].Spec.Ruleset)
		visit(source, ID(pipelines[i].Metadata.Name), float64(len(pipelines))/float64(len(chosen)))
	}
}

func (c *Catalog) sampleEnvironments(environments []string, visit func(source string, group ID, count float64)) {
	chosen := sample.Spaced(len(environments), sampledEnvironments)
	for _, i := range chosen {
		source := reference{spec.KindEnvironment, environments[i]}.String()
		visit(source, c.environmentID(environments[i]), float64(len(environments))/float64(len(chosen)))
	}
}

func (c *Catalog) quotaWarnings(ctx context.Context, total footprint, bySource map[string]footprint) []string {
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

// footprintOf runs the group's first rounds, to see how large its record is and what share of rounds commit.
func (c *Catalog) footprintOf(id ID, budget *replayBudget) (_ footprint, recordBytes int) {
	desired := c.desiredWithin(id, budget)
	if desired.Err != nil || desired.standIn || len(desired.Members) == 0 {
		return footprint{}, 0
	}

	record, acting := rehearse(&desired, budget)
	recordBytes = len(record.Encode())
	rounds := desired.Members[0].Document.Spec.Simulation.Rounds

	return c.estimate(id, recordBytes, float64(acting)/float64(max(1, record.Round())), desired.Interval(), rounds), recordBytes
}

// storedFootprintOf goes by an environment's last commit. It takes each action to have had a round to itself.
func (c *Catalog) storedFootprintOf(ctx context.Context, id ID) footprint {
	stored := c.lastCommit(ctx, id)
	if stored.Revision == 0 || stored.Err != nil {
		return footprint{}
	}

	var actions int64
	for i := range stored.Members {
		actions += stored.Members[i].Totals.Actions
	}

	one := c.estimate(id, len(stored.Encode()), min(1, float64(actions)/float64(max(1, stored.Round()))), stored.Pace.Interval, 0)
	if stored.Finished || stored.Stall != "" {
		return footprint{state: one.state}
	}

	return one
}

// estimate returns the footprint of a group that acts in a share of its rounds. Those have no end if last is zero.
func (c *Catalog) estimate(id ID, recordBytes int, acting float64, every time.Duration, last int64) footprint {
	keyBytes := float64(bytesPerKey + len(c.store.stateKey(id)))
	commitBytes := keyBytes + float64(recordBytes)
	bytesPerRound := commitBytes * max(acting, 1.0/CheckpointRounds)

	interval := every.Seconds()
	roundsKept := historyKept.Seconds() / interval
	if last > 0 {
		roundsKept = min(roundsKept, float64(last))
	}

	// The state is the record and the election's key.
	return footprint{state: commitBytes + keyBytes, perSecond: bytesPerRound / interval, history: bytesPerRound * roundsKept}
}

// rehearse returns the record of a group after its first rounds, and in how many of them a member acted.
func rehearse(desired *Desired, budget *replayBudget) (record Record, acting int) {
	var outcome pipeline.Outcome

	record.Follow(desired)
	group, cost := record.Resume(desired), desired.RoundCost()
	before, recorders := make([]pipeline.World, group.Len()), map[*controller.Ruleset]*Recorder{}

	for i, member := range desired.Members {
		before[i] = group.Member(i).World()
		if recorders[member.Ruleset] == nil {
			recorders[member.Ruleset] = NewRecorder(member.Ruleset)
		}
	}

	for budget.allow(group.Len()); !group.Done() && group.Round() < sampledRounds && budget.spend(cost); {
		acted := 0

		err := group.Step(&outcome, func(i int, o *pipeline.Outcome) {
			if o.Totals.Actions > 0 {
				acted = 1
				recorders[desired.Members[i].Ruleset].Remember(&record.Members[i].Logbook, &before[i], group.Member(i), o)
			}
			before[i] = *o.World()
		})
		if err != nil {
			break
		}

		acting += acted
	}

	record.Save(group)

	return record, acting
}
