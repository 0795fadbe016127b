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
	"github.com/watchbill/watchbill/internal/input"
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

	build := func(autoscalers ...*autoscaler.Autoscaler) (*Model, error) {
		return NewModel(ctx, source, autoscalers, &options, compiler)
	}

	_, err := parallel.WithState(ctx, len(groups), func(timeline *Timeline, i int) error {
		err := groups[i].run(ctx, build, timeline)
		options.Progress.Report("workloads", done.Add(1), int64(len(groups)))

		return err
	})
	if err != nil {
		return nil, err
	}

	return gather(groups, manifests, &options)
}

// A group is the autoscalers of one workload, and what came of them.
type group struct {
	members  []*autoscaler.Autoscaler
	workload *Workload
	skipped  []error
}

func groupByWorkload(all []*autoscaler.Autoscaler) (groups []*group) {
	byWorkload := map[[3]string]*group{}

	for _, a := range all {
		key := a.WorkloadKey()
		if byWorkload[key] == nil {
			byWorkload[key] = &group{}
			groups = append(groups, byWorkload[key])
		}

		byWorkload[key].members = append(byWorkload[key].members, a)
	}

	return groups
}

// A builder reads the history of some autoscalers' workload.
type builder func(...*autoscaler.Autoscaler) (*Model, error)

// run fills in the group. Its error ends the whole backtest.
func (g *group) run(ctx context.Context, build builder, timeline *Timeline) error {
	m, err := g.model(ctx, build)
	if endsAll(ctx, err) {
		return err
	}

	if err != nil {
		for _, a := range g.members {
			g.skip(a, err)
		}

		return nil
	}

	w := m.Describe()
	w.warnings = m.Warnings

	for i, a := range g.members {
		if result, err := m.replay(ctx, i, w, timeline); err != nil {
			g.skip(a, err)
		} else {
			result.manifest, w.results, g.workload = a, append(w.results, result), w
		}
	}

	if m.options.Charts {
		w.demand = m.sketch()
	}

	return ctx.Err()
}

// model builds the members' model. If that fails, it skips those that fail on their own, and goes on with the rest.
func (g *group) model(ctx context.Context, build builder) (*Model, error) {
	m, err := build(g.members...)
	if err == nil || endsAll(ctx, err) || len(g.members) == 1 {
		return m, err
	}

	all := g.members
	g.members = nil

	for _, a := range all {
		switch _, err := build(a); {
		case endsAll(ctx, err):
			return nil, err
		case err != nil:
			g.skip(a, err)
		default:
			g.members = append(g.members, a)
		}
	}

	if len(g.members) == 0 {
		return nil, err
	}

	return build(g.members...)
}

func (g *group) skip(a *autoscaler.Autoscaler, err error) {
	g.skipped = append(g.skipped, Blame(a, err))
}

// Blame names the autoscaler that an error is about, unless the error has a place already.
func Blame(a *autoscaler.Autoscaler, err error) error {
	if _, placed := errors.AsType[*input.Error](err); placed || err == nil || IsServerFailure(err) {
		return err
	}

	return a.Blame(err)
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
		skipped = append(skipped, g.skipped...)

		if g.workload == nil {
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

	order := map[*autoscaler.Autoscaler]int{}
	for i, a := range manifests.Autoscalers {
		order[a] = i
	}

	slices.SortFunc(b.Results, func(x, y *Result) int { return cmp.Compare(order[x.manifest], order[y.manifest]) })
	b.identify()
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
func (b *Backtest) identify() {
	forms := func(r *Result) []string {
		name := strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")

		return []string{name, fmt.Sprintf("%s (%s)", name, r.File), fmt.Sprintf("%s (%s:%d)", name, r.File, r.manifest.Line)}
	}

	uses := map[string]int{}

	for _, r := range b.Results {
		for _, form := range forms(r) {
			uses[form]++
		}
	}

	for i, r := range b.Results {
		unique := slices.DeleteFunc(forms(r), func(form string) bool { return uses[form] > 1 })

		// Manifests on one line, as in a JSON list, differ only by their place.
		r.ID = append(unique, fmt.Sprintf("%s (%d)", forms(r)[0], i+1))[0]
	}
}

// gatherWarnings gives a warning that several workloads have once, with their names.
func (b *Backtest) gatherWarnings() {
	var warnings Remarks

	for _, w := range b.Workloads {
		if f := w.first().Fidelity; f != nil && !f.Trusted {
			warnings.Add(w.first().ID, f.Warning())
		}

		warnings.Add(w.first().ID, w.warnings...)
	}

	if len(b.Workloads) > 1 {
		b.Warnings = append(b.Warnings, warnings.Named()...)
	} else {
		b.Warnings = append(b.Warnings, warnings.texts...)
	}
}

// Remarks are texts, each once and in the order in which they were added, with the IDs of the results that each is about.
type Remarks struct {
	texts []string
	about map[string][]string
}

// Add notes texts about one result.
func (r *Remarks) Add(id string, texts ...string) {
	if r.about == nil {
		r.about = map[string][]string{}
	}

	for _, text := range texts {
		if r.about[text] == nil {
			r.texts = append(r.texts, text)
		}

		r.about[text] = append(r.about[text], id)
	}
}

// Named returns each text after the IDs that it is about.
func (r *Remarks) Named() (named []string) {
	for _, text := range r.texts {
		named = append(named, someOf(r.about[text])+": "+text)
	}

	return named
}

// ranked returns the workloads in descending order of their first results.
func (b *Backtest) ranked(compare func(x, y *Result) int) []*Workload {
	return slices.SortedStableFunc(slices.Values(b.Workloads), func(x, y *Workload) int { return compare(y.first(), x.first()) })
}

func byWaste(x, y *Result) int { return x.Waste.Compare(y.Waste) }

func byRisk(x, y *Result) int {
	return cmp.Or(cmp.Compare(x.ShortShare, y.ShortShare), cmp.Compare(x.Outage.ShortSeconds, y.Outage.ShortSeconds),
		cmp.Compare(x.Flaps, y.Flaps))
}
