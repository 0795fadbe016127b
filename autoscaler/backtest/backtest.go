// Package backtest replays autoscalers over the history of their workloads.
//
// It has no simulator of its own. An autoscaler becomes an ordinary ruleset, a history
// becomes an ordinary pipeline, and the one round function runs them with a sync per round.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// mostTracedSyncs is the limit on the syncs of all traces together.
const mostTracedSyncs = 1_000_000

// Run replays each autoscaler, on every core. Those of one workload run over the same history. It skips one
// that cannot be replayed, and fails if that leaves none, or if the server does.
func Run(ctx context.Context, source Source, manifests *autoscaler.Manifests, options Options) (*Backtest, error) {
	if err := cmp.Or(options.Check(), manifests.Err()); err != nil {
		return nil, err
	}

	if syncs := int(source.Length()/options.SyncPeriod) * len(manifests.Autoscalers); options.Trace && syncs > mostTracedSyncs {
		return nil, setting.Errorf("{trace} would hold %s syncs, which is past the limit of %s; give fewer manifests or a shorter history",
			report.Count(syncs), report.Count(mostTracedSyncs))
	}

	var done atomic.Int64

	groups, compiler := groupByWorkload(manifests.Autoscalers), &autoscaler.Compiler{}

	_, err := parallel.WithState(ctx, len(groups), func(timeline *Timeline, i int) error {
		err := groups[i].run(ctx, source, &Model{options: &options, compiler: compiler}, timeline)
		if options.Progress != nil {
			options.Progress("workloads", done.Add(1), int64(len(groups)))
		}

		return err
	})
	if err != nil {
		return nil, err
	}

	return gather(groups, manifests, &options)
}

// A group is the autoscalers of one workload, and what came of them.
type group struct {
	all []*autoscaler.Autoscaler
	// members are indexes into all.
	members []int

	workload *Workload
	skipped  []error
}

func groupByWorkload(all []*autoscaler.Autoscaler) (groups []*group) {
	byWorkload := map[[3]string]*group{}

	for i, a := range all {
		key := [3]string{a.Namespace, a.Workload.Kind, a.Workload.Name}
		if byWorkload[key] == nil {
			byWorkload[key] = &group{all: all}
			groups = append(groups, byWorkload[key])
		}

		byWorkload[key].members = append(byWorkload[key].members, i)
	}

	return groups
}

// run fills in the group from a model that has only its options and its compiler. Its error ends the whole backtest.
func (g *group) run(ctx context.Context, source Source, blank *Model, timeline *Timeline) error {
	m, err := g.model(ctx, source, *blank, g.members)

	// Find the manifests that are at fault, and go on with the rest.
	if err != nil && !endsAll(ctx, err) && len(g.members) > 1 {
		var sound []int

		for _, member := range g.members {
			if _, err := g.model(ctx, source, *blank, []int{member}); endsAll(ctx, err) {
				return err
			} else if !g.skip(member, err) {
				sound = append(sound, member)
			}
		}

		if g.members = sound; len(sound) == 0 {
			return ctx.Err()
		}

		m, err = g.model(ctx, source, *blank, g.members)
	}

	if endsAll(ctx, err) {
		return err
	}

	if err != nil {
		for _, member := range g.members {
			g.skip(member, err)
		}

		return nil
	}

	w := m.Describe()

	for i, member := range g.members {
		if result, err := m.replay(ctx, i, w, timeline); !g.skip(member, err) {
			result.order, w.results = member, append(w.results, result)
		}
	}

	if w.warnings = m.Warnings; len(w.results) > 0 {
		g.workload = w
	}

	if m.options.Charts {
		w.demand = m.sketch()
	}

	return ctx.Err()
}

func (g *group) model(ctx context.Context, source Source, m Model, members []int) (*Model, error) {
	autoscalers := make([]*autoscaler.Autoscaler, len(members))
	for i, member := range members {
		autoscalers[i] = g.all[member]
	}

	return &m, m.build(ctx, source, autoscalers)
}

// skip notes why a member is not replayed, unless err is nil.
func (g *group) skip(member int, err error) bool {
	if err != nil {
		g.skipped = append(g.skipped, Blame(g.all[member], err))
	}

	return err != nil
}

// Blame names the autoscaler that an error is about, unless the error has a place already.
func Blame(a *autoscaler.Autoscaler, err error) error {
	if _, placed := errors.AsType[*spec.Error](err); placed || err == nil || IsServerFailure(err) {
		return err
	}

	return &spec.Error{File: a.File, Line: a.Line, Err: fmt.Errorf("%s %q: %w", a.Kind, a.ID(), err)}
}

// IsServerFailure reports whether a server or the network failed. A query that the server refuses is the input's fault.
func IsServerFailure(err error) bool {
	failure, failed := errors.AsType[*promapi.Error](err)

	return failed && failure.Status != http.StatusBadRequest && failure.Status != http.StatusUnprocessableEntity
}

func endsAll(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || IsServerFailure(err))
}

func gather(groups []*group, manifests *autoscaler.Manifests, options *Options) (*Backtest, error) {
	b, skipped := &Backtest{Skipped: []string{}, Warnings: []string{}}, slices.Clone(manifests.Refused)

	for _, g := range groups {
		if skipped = append(skipped, g.skipped...); g.workload == nil {
			continue
		}

		b.Workloads, b.Results = append(b.Workloads, g.workload), append(b.Results, g.workload.results...)
		b.QueriesPerSecond += g.workload.first().QueriesPerSecond
		b.AdapterRequestsPerSecond += g.workload.first().AdapterRequestsPerSecond
	}

	if len(b.Results) == 0 {
		return nil, errors.Join(skipped[:min(len(skipped), 10)]...)
	}

	for _, err := range skipped {
		b.Skipped = append(b.Skipped, options.describe(err))
		b.Warnings = append(b.Warnings, "skipped "+options.describe(err))
	}

	slices.SortFunc(b.Results, func(x, y *Result) int { return cmp.Compare(x.order, y.order) })
	b.identify(manifests.Autoscalers)
	b.gatherWarnings()

	for _, w := range b.ranked(byWaste) {
		b.ByWaste = append(b.ByWaste, w.first().ID)
	}

	for _, w := range b.ranked(byRisk) {
		b.ByRisk = append(b.ByRisk, w.first().ID)
	}

	return b, nil
}

func (w *Workload) first() *Result { return w.results[0] }

// identify gives each result the shortest ID that no other has.
func (b *Backtest) identify(autoscalers []*autoscaler.Autoscaler) {
	forms := func(r *Result) [3]string {
		name := strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")

		return [...]string{name, fmt.Sprintf("%s (%s)", name, r.File), fmt.Sprintf("%s (%s:%d)", name, r.File, autoscalers[r.order].Line)}
	}

	uses := map[string]int{}

	for _, r := range b.Results {
		for _, form := range forms(r) {
			uses[form]++
		}
	}

	for i, r := range b.Results {
		// Manifests on one line, as in a JSON list, differ only by their place.
		r.ID = fmt.Sprintf("%s (%d)", forms(r)[0], i+1)

		for _, form := range slices.Backward(new(forms(r))[:]) {
			if uses[form] == 1 {
				r.ID = form
			}
		}
	}
}

// gatherWarnings gives a warning that several workloads have once, with their names.
func (b *Backtest) gatherWarnings() {
	var texts []string

	holders := map[string][]string{}

	for _, w := range b.Workloads {
		if f := w.first().Fidelity; f != nil && !f.Trusted {
			w.warnings = slices.Insert(w.warnings, 0, "The replay is too far from the recorded replicas to trust. "+Distrust)
		}

		for _, text := range w.warnings {
			if holders[text] == nil {
				texts = append(texts, text)
			}

			holders[text] = append(holders[text], w.first().ID)
		}
	}

	for _, text := range texts {
		if len(b.Workloads) > 1 {
			text = someOf(holders[text]) + ": " + text
		}

		b.Warnings = append(b.Warnings, text)
	}
}

// ranked returns the workloads in descending order of their first results.
func (b *Backtest) ranked(compare func(x, y *Result) int) []*Workload {
	return slices.SortedStableFunc(slices.Values(b.Workloads), func(x, y *Workload) int { return compare(y.first(), x.first()) })
}

// byWaste puts dollars before replica-hours that have no price.
func byWaste(x, y *Result) int {
	unpriced := new(-1.0)

	return cmp.Or(cmp.Compare(*cmp.Or(x.Waste.USD, unpriced), *cmp.Or(y.Waste.USD, unpriced)), cmp.Compare(x.Waste.ReplicaHours, y.Waste.ReplicaHours))
}

func byRisk(x, y *Result) int {
	return cmp.Or(cmp.Compare(x.ShortShare, y.ShortShare), cmp.Compare(x.Outage.ShortSeconds, y.Outage.ShortSeconds), cmp.Compare(x.Flaps, y.Flaps))
}
