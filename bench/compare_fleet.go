package bench

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/report"
)

// chartedEnvironments is how many environments are drawn.
const chartedEnvironments = 3

// followFleets gives the totals the fleets that their rounds are added to. Many rulesets with pipelines of their own share one.
// Many over the same pipelines get none, since it is not yet known which of them to draw.
func (c *comparing) followFleets() {
	var clock timeline.Clock
	for _, total := range c.totals {
		total.trial.docs.EachSpec(clock.Include)
	}

	switch {
	case len(c.totals) <= mostSides:
		for _, total := range c.totals {
			total.fleet = timeline.NewFleet(total.trial.Name(), clock)
			c.fleets = append(c.fleets, total.fleet)
		}
	case !c.paired:
		c.fleets = []*timeline.Fleet{timeline.NewFleet(fleetName, clock)}
		for _, total := range c.totals {
			total.fleet = c.fleets[0]
		}
	}
}

// chartFleets returns the charts over time of a finished comparison of s.
func (c *comparing) chartFleets(ctx context.Context, s *Study, comparison *Comparison) ([]report.Chart, error) {
	if len(c.fleets) > 0 {
		environments, err := c.chartEnvironments(ctx, comparison.worstEnvironments())

		return append(timeline.DrawFleets(c.fleets...), environments...), err
	}

	few := &Study{Labels: s.Labels, detail: Detail{Spread: true, Charts: true}}
	few.Trials = slices.DeleteFunc(slices.Clone(s.Trials), func(t *Trial) bool { return !comparison.isDrawn(t.Name()) })

	again, err := Compare(ctx, few, c.progress)
	if err != nil {
		return nil, err
	}

	return again.overTime, nil
}

// worstEnvironments names the few in which sharing did most harm under any ruleset, the worst first.
func (c *Comparison) worstEnvironments() []string {
	order := func(a, b EnvironmentResult) int {
		return cmp.Or(mostHarmedFirst(a, b), cmp.Compare(b.OverloadedShare, a.OverloadedShare),
			cmp.Compare(b.PendingWorkerHours, a.PendingWorkerHours), compareNames(a.Name, b.Name))
	}

	worst := map[string]EnvironmentResult{}

	for _, result := range c.Results {
		for _, e := range result.Environments {
			if known, found := worst[e.Name]; !found || order(e, known) < 0 {
				worst[e.Name] = e
			}
		}
	}

	var names []string
	for _, e := range slices.SortedFunc(maps.Values(worst), order)[:min(len(worst), chartedEnvironments)] {
		names = append(names, e.Name)
	}

	return names
}

// chartEnvironments runs some environments again, which spares keeping the rounds of all.
func (c *comparing) chartEnvironments(ctx context.Context, names []string) (charts []report.Chart, err error) {
	all := c.lineups()

	for _, name := range names {
		lineups := slices.DeleteFunc(slices.Clone(all), func(l *lineup) bool { return l.Name() != name })
		runs := make([]*timeline.Environment, len(lineups))

		err := parallel.Each(ctx, len(lineups), func(i int) (err error) {
			runs[i], err = lineups[i].follow(ctx)

			return err
		})
		if err != nil {
			return nil, err
		}

		charts = append(charts, timeline.DrawEnvironment(lineups[0].Environment, runs...)...)
	}

	return charts, nil
}

// follow runs the members together, for the charts of what they share.
func (l *lineup) follow(ctx context.Context) (*timeline.Environment, error) {
	var (
		group pipeline.Group
		asked int64
	)

	name, members := l.trial.Name(), l.trial.Members(l.Group)
	if len(l.trial.neighbours()) > 0 {
		name = "all members"
	}

	run := timeline.NewEnvironment(name, &members[0].Document.Spec.Simulation)
	group.Reset(l.Environment, members...)

	return run, RunGroup(ctx, &group, &pipeline.Outcome{}, func(member int, o *pipeline.Outcome) {
		asked += o.World().Asked()

		if member == len(members)-1 {
			run.Observe(group.Shared().Target, asked)
			asked = 0
		}
	})
}
