package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/internal/parallel"
)

const doingNothingName = "doing nothing"

// Compare runs every round of every pipeline in memory, on every core, and keeps no pipeline
// past the last round of its group. It counts series as one node would export them.
func Compare(ctx context.Context, s *Study, progress Progress) (*Comparison, error) {
	if err := s.CheckFinite(); err != nil {
		return nil, err
	}

	idle, err := controller.Compile(doingNothing(), spec.Schema())
	if err != nil {
		return nil, fmt.Errorf("compile the baseline: %w", err)
	}

	work := &comparing{totals: newLedgers(s), paired: !s.divided(), idle: idle, progress: progress}

	if work.paired && s.Trials[0].Len() == 1 {
		work.charted = s.Trials[0].Pipeline(0)
	} else if s.detail.Charts {
		work.followFleets()
	}

	if err := work.addLone(ctx); err != nil {
		return nil, err
	}

	if err := work.addEnvironments(ctx); err != nil {
		return nil, err
	}

	comparison := &Comparison{Warnings: s.Warnings, length: LengthOf(s.Trials...).String(), by: s.detail.By, charted: work.charted}
	comparison.unpriced = s.unpriced()

	for i, total := range work.totals {
		comparison.Results = append(comparison.Results, total.result(work.paired && i > 0))
	}

	comparison.judge()

	if comparison.overTime, err = work.chartOverTime(ctx, s, comparison); err != nil {
		return nil, err
	}

	return comparison, nil
}

// unpriced names the Pipelines and sets that have no worker price, if others have one.
func (s *Study) unpriced() (names []string) {
	var priced bool

	check := func(name string, price float64) {
		priced = priced || price > 0
		if price == 0 {
			names = append(names, name)
		}
	}

	for _, trial := range s.Trials {
		for _, p := range trial.docs.Pipelines {
			check(p.Metadata.Name, p.Spec.WorkerPrice)
		}

		for _, set := range trial.docs.Sets {
			check(set.Metadata.Name, set.Spec.Template.Spec.WorkerPrice)
		}
	}

	if !priced {
		return nil
	}

	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// judge gives each result its verdict, and says whether it is on the frontier. It does the same within each group.
func (c *Comparison) judge() {
	scores := c.scores()
	frontier := frontierOf(scores)

	for i := range c.Results {
		c.Results[i].Frontier = !c.paired() || slices.Contains(frontier, scores[i])
		c.Results[i].Verdict = c.standing(i) + " " + c.detail(i)
	}

	for _, group := range c.byGroup() {
		within := group.comparison()
		within.judge()

		for i, result := range within.Results {
			*group.results[i] = result
		}
	}
}

// comparing is a comparison on its way.
type comparing struct {
	// totals has a ledger for each trial.
	totals []*ledger
	// paired says that all the trials have the same pipelines. Otherwise each has its own.
	paired   bool
	idle     *controller.Ruleset
	progress Progress

	// fleets are those that the totals follow.
	fleets []*timeline.Fleet
	// charted is the study's pipeline, if it has only one, and idleLine its run with nothing done. The totals have its other runs.
	charted  *spec.Pipeline
	idleLine *timeline.Timeline
}

// addLone runs the pipelines that are in no environment. It runs each under all the trials that have it before
// it takes the next, so that they can be set against each other with nothing kept.
func (c *comparing) addLone(ctx context.Context) error {
	together := 1
	if c.paired {
		together = len(c.totals)
	}

	for totals := range slices.Chunk(c.totals, together) {
		lone := totals[0].trial.Lone()
		count := lone.Len()

		err := c.inParallel(ctx, count, func(r *runner, i int) error {
			defer c.progress.Report("compare", int64(i+1), int64(count))

			return c.enterLone(ctx, r, lone.Pipeline(i), totals)
		})
		if err != nil {
			return err
		}
	}

	return nil
}

// inParallel calls visit for 0 to count-1, with a runner for each core, and adds what they ran to the totals.
func (c *comparing) inParallel(ctx context.Context, count int, visit func(r *runner, i int) error) error {
	// A core hands a ledger in early once that has so many groups, or each core would come to hold them all.
	const mostHeldGroups = 32

	var merging sync.Mutex

	runners, err := parallel.WithState(ctx, count, func(r *runner, i int) error {
		for total, part := range r.ledgers {
			if len(part.groups) > mostHeldGroups {
				merging.Lock()
				total.merge(part)
				merging.Unlock()
				delete(r.ledgers, total)
			}
		}

		return visit(r, i)
	})
	if err != nil {
		return err
	}

	for _, r := range runners {
		for total, part := range r.ledgers {
			total.merge(part)
		}

		for fleet, part := range r.fleets {
			fleet.Merge(part)
		}
	}

	return nil
}

// enterLone runs doc under each total's ruleset, and once with nothing done.
func (c *comparing) enterLone(ctx context.Context, r *runner, doc *spec.Pipeline, totals []*ledger) error {
	members := []pipeline.Member{{Document: doc, Ruleset: c.idle}}

	if err := r.doNothing(ctx, nil, members, c.chart(&c.idleLine, doingNothingName, members)); err != nil {
		return err
	}

	idle, first := SumOfRun(r.group.Member(0)), Sum{}

	for i, total := range totals {
		l := r.ledgerOf(total).of(doc)
		members[0].Ruleset = l.trial.Compiled()

		if err := r.enter(ctx, nil, members, func(int) *ledger { return total }, c.chart(&total.line, l.trial.Name(), members)); err != nil {
			return fmt.Errorf("ruleset %q: %w", l.trial.Name(), err)
		}

		sum := SumOfRun(r.group.Member(0))
		if i == 0 {
			first = sum
		}

		l.overNothing.enter(doc.Metadata.Name, &sum, &idle)
		l.overFirst.enter(doc.Metadata.Name, &sum, &first)
		l.alone.Add(sum)
	}

	return nil
}

// chart begins a timeline of the charted pipeline and returns what fills it, or nil if there is none.
func (c *comparing) chart(line **timeline.Timeline, name string, members []pipeline.Member) pipeline.Observer {
	if c.charted == nil {
		return nil
	}

	charted := slices.IndexFunc(members, func(m pipeline.Member) bool { return m.Document.Metadata.Name == c.charted.Metadata.Name })
	t := timeline.NewInModelTime(name, c.charted, c.charted.Spec.Simulation.Rounds)
	*line = t

	return func(member int, o *pipeline.Outcome) {
		if member == charted {
			t.Observe(o.Round, o.Incidents, o.World())
		}
	}
}

// timelines returns the runs of the charted pipeline under the rulesets that are drawn.
func (c *comparing) timelines(drawn []string) (lines []*timeline.Timeline) {
	// Left alone after a crash, a queue grows so long that it would flatten the others' lines.
	const mostTimesLonger = 4

	var peak int64

	for _, total := range c.totals {
		if slices.Contains(drawn, total.trial.Name()) {
			lines, peak = append(lines, total.line), max(peak, total.line.PeakQueue())
		}
	}

	if len(c.totals) <= mostSides && c.idleLine.PeakQueue()/mostTimesLonger <= peak {
		c.idleLine.Dashed = true
		lines = append(lines, c.idleLine)
	}

	return lines
}

// paired reports whether there are several rulesets, and they ran the same pipelines.
func (c *Comparison) paired() bool { return len(c.Results) > 1 && c.Results[1].OverFirst != nil }

func (c *Comparison) scores() []Scored {
	scores := make([]Scored, len(c.Results))
	for i, a := range c.Results {
		scores[i] = Scored{Name: a.Ruleset, Score: a.Score}
	}

	return scores
}
