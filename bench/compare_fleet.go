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

// chartOverTime returns the charts of a finished comparison of s: those of its one pipeline or its fleet, and of its environments.
func (c *comparing) chartOverTime(ctx context.Context, s *Study, comparison *Comparison) (charts []report.Chart, err error) {
	var drawn []string
	for _, a := range comparison.drawnResults() {
		drawn = append(drawn, a.Ruleset)
	}

	switch {
	case c.charted != nil:
		charts = timeline.Draw(c.charted, c.timelines(drawn)...)
	case !s.detail.Charts:
	case !c.paired:
		charts = timeline.DrawParts(c.fleets...)
	case len(c.fleets) > 0:
		charts = timeline.DrawAlternatives(c.fleets...)
	default:
		few := &Study{Labels: s.Labels, detail: Detail{Spread: true, Charts: true}}
		few.Trials = slices.DeleteFunc(slices.Clone(s.Trials), func(t *Trial) bool { return !slices.Contains(drawn, t.Name()) })

		again, err := Compare(ctx, few, c.progress)
		if err != nil {
			return nil, err
		}

		return again.overTime, nil
	}

	if !s.detail.Charts {
		return charts, nil
	}

	lineups := slices.DeleteFunc(c.lineups(), func(l *lineup) bool { return c.paired && !slices.Contains(drawn, l.trial.Name()) })
	environments, err := chartEnvironments(ctx, lineups, comparison.worstEnvironments())

	return append(charts, environments...), err
}

// worstEnvironments names them all, by the most harm that sharing did under any ruleset.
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
	for _, e := range slices.SortedFunc(maps.Values(worst), order) {
		names = append(names, e.Name)
	}

	return names
}

// chartEnvironments draws the first few of those named that have a limit. It runs them again, which spares keeping the rounds of all.
func chartEnvironments(ctx context.Context, all []*lineup, names []string) (charts []report.Chart, err error) {
	limited := map[string][]*lineup{}

	for _, l := range all {
		if limits := l.Environment.Spec; limits.Capacity > 0 || limits.WorkerQuota != nil {
			limited[l.Name()] = append(limited[l.Name()], l)
		}
	}

	names = slices.DeleteFunc(names, func(name string) bool { return limited[name] == nil })

	for _, name := range names[:min(len(names), chartedEnvironments)] {
		lineups := limited[name]
		runs := make([]*timeline.Environment, len(lineups))

		err := parallel.Each(ctx, len(lineups), func(i int) (err error) {
			runs[i], err = lineups[i].follow(ctx, len(lineups) == 1)

			return err
		})
		if err != nil {
			return nil, err
		}

		charts = append(charts, timeline.DrawEnvironment(lineups[0].Environment, runs...)...)
	}

	return charts, nil
}

// follow runs the members together, for the charts of what they share. Only says that those have no other run.
func (l *lineup) follow(ctx context.Context, only bool) (*timeline.Environment, error) {
	var (
		group pipeline.Group
		asked int64
	)

	name, members := l.trial.Name(), l.trial.Members(l.Group)
	if only && len(l.trial.neighbours()) > 0 {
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
