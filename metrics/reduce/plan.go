package reduce

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/forward"
	"github.com/watchbill/watchbill/metrics/internal/queries"
	"github.com/watchbill/watchbill/metrics/internal/replay"
)

const fullName = "full"

// A plan is the ways of one option. The zero plan leaves the data as it is.
type plan struct {
	dropUnused   bool
	oneIn        int
	interval     time.Duration
	without      []string // sorted
	unusedLabels bool
	window       time.Duration
}

func (p plan) name() string {
	var ways phrases

	ways.addIf(p.dropUnused, "drop-unused")
	ways.addIf(p.oneIn > 0, "keep=1/%d", p.oneIn)
	ways.addIf(p.interval > 0, "interval=%s", model.Duration(p.interval))
	ways.addIf(len(p.without) > 0, "without=%s", strings.Join(p.without, ","))
	ways.addIf(p.unusedLabels, "unused-labels")
	ways.addIf(p.window > 0, "windows=%s", model.Duration(p.window))

	return cmp.Or(strings.Join(ways, "+"), fullName)
}

func (s *study) description(p plan) string {
	var ways phrases

	ways.addIf(p.dropUnused, "drop the metrics that no rule or dashboard reads")
	ways.addIf(p.oneIn > 0, "keep one %s in %d", s.ResourceLabel, p.oneIn)
	ways.addIf(p.interval > 0, "scrape every %s", model.Duration(p.interval))
	ways.addIf(len(p.without) > 0, "aggregate away %s", strings.Join(p.without, ", "))
	ways.addIf(p.unusedLabels, "aggregate away, in each metric, the labels that no query needs")
	ways.addIf(p.window > 0, "after %s keep only min, max and mean over %s", model.Duration(s.RawRetention), model.Duration(p.window))

	return cmp.Or(strings.Join(ways, "; "), "keep everything")
}

// and returns the plan with the ways of both.
func (p plan) and(other plan) plan {
	return plan{
		dropUnused:   p.dropUnused || other.dropUnused,
		oneIn:        max(p.oneIn, other.oneIn),
		interval:     max(p.interval, other.interval),
		without:      slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.without, other.without)))),
		unusedLabels: p.unusedLabels || other.unusedLabels,
		window:       max(p.window, other.window),
	}
}

func (p plan) aggregates() bool {
	return len(p.without) > 0 || p.unusedLabels
}

// parsePlan reads an option's name.
func (s *study) parsePlan(name string) (plan, error) {
	var whole plan

	for part := range strings.SplitSeq(name, "+") {
		single, err := parseWay(strings.TrimSpace(part))
		if err != nil {
			return plan{}, err
		}
		whole = whole.and(single)
	}

	return whole, s.check(whole)
}

func parseWay(text string) (plan, error) {
	key, value, _ := strings.Cut(text, "=")
	duration, _ := model.ParseDuration(value)
	count, _ := strconv.Atoi(strings.TrimPrefix(value, "1/"))

	switch {
	case text == fullName:
		return plan{}, nil
	case text == "drop-unused":
		return plan{dropUnused: true}, nil
	case text == "unused-labels":
		return plan{unusedLabels: true}, nil
	case key == "keep" && count > 1:
		return plan{oneIn: count}, nil
	case key == "interval" && duration > 0:
		return plan{interval: time.Duration(duration)}, nil
	case key == "windows" && duration > 0:
		return plan{window: time.Duration(duration)}, nil
	case key == "without" && value != "":
		return plan{without: strings.Split(value, ",")}, nil
	}

	return plan{}, fmt.Errorf("cannot read %q; join with + any of "+
		"interval=1m, keep=1/10, without=a,b, unused-labels, drop-unused, windows=5m", text)
}

// check says why a plan cannot be put into effect.
func (s *study) check(p plan) error {
	if reason := s.beyondData(p); reason != "" {
		return errors.New(reason)
	}

	for _, label := range p.without {
		if err := s.checkLabel(label); err != nil {
			return err
		}
	}

	switch {
	case p.interval > 0 && (p.interval <= s.Interval || p.interval >= replay.Lookback || 2*p.interval > s.Length):
		return fmt.Errorf("an interval must be longer than the data's %s, at most half the time read, "+
			"and under 5m, after which a series goes stale",
			model.Duration(s.Interval))
	case p.oneIn > 0 && len(s.table.Values(s.ResourceLabel)) < 2:
		return setting.Errorf("keeping one in N needs a {resource label} with several values")
	case p.oneIn > 0 && slices.Contains(p.without, s.ResourceLabel):
		return fmt.Errorf("one %s in N cannot be kept once that label is aggregated away", s.ResourceLabel)
	case p.dropUnused && !slices.ContainsFunc(s.metrics, func(m *metric) bool { return m.unused }):
		return errors.New("no metric with active series is known to be unused")
	case p.unusedLabels && s.Fleet != nil:
		return errors.New("nodes take a label off all metrics or off none; use without=")
	case p.window > 0:
		return s.checkWindow(p)
	}

	return nil
}

// beyondData says how a plan would change series that were not read, and so were neither priced nor checked.
func (s *study) beyondData(p plan) string {
	switch {
	case len(s.source.Matchers) == 0:
		return ""
	case (p.interval > 0 || p.oneIn > 0) && !s.jobs.whole:
		return "an interval and sampling change whole scrape jobs, which may bring series outside the selector; " +
			"select by job alone, and include every job label that those scrape jobs bring"
	case p.window > 0:
		return "windows shorten the retention of the series outside the selector too; read all the series"
	case s.forwards(p) && !s.selectsOnlyBy(model.JobLabel, model.MetricNameLabel):
		return "aggregation would reach series outside the selector; select only by job and by the metric's name"
	case s.forwards(p) && slices.ContainsFunc(s.source.Queries.ServerWrites, forward.Write.Filters):
		return "aggregation needs a store, which would also get the series outside the selector that your remote write filters out; " +
			"read all the series"
	}

	return ""
}

func (s *study) checkLabel(label string) error {
	switch {
	case s.table.Carrying(label) == 0:
		return fmt.Errorf("no series carries the label %q; %s", label, s.table.Suggest(label))
	case queries.Structural(label):
		return fmt.Errorf("adding across %s has no meaning", label)
	case label == model.JobLabel, s.Fleet != nil && (label == model.InstanceLabel || slices.Contains(s.Fleet.Pinned, label)):
		return fmt.Errorf("%s tells apart series that cannot be merged", label)
	}

	return nil
}

func (s *study) checkWindow(p plan) error {
	switch {
	case s.RawRetention >= s.Retention:
		return setting.Errorf("windows are for data older than {raw retention}, and {retention} keeps none")
	case p.window < 4*s.interval(p) || 2*p.window > s.Length || cost.HeadRange%p.window != 0:
		return errors.New("a window must hold four scrapes, fit twice in the time read, and divide 2h")
	case s.forwards(p):
		return errors.New("windows over aggregates that rules record would need a third server")
	}

	return nil
}

// forwards reports whether the plan aggregates by recording rules, whose results alone go on to a second server.
func (s *study) forwards(p plan) bool {
	return s.Fleet == nil && p.aggregates()
}

// spareLabels returns the labels that can be aggregated away from a metric without changing any query.
func (s *study) spareLabels(m *metric) []string {
	if spare, function := s.queries.Spare(m.name, m.labels); function == m.function || function == queries.AnyFold {
		return spare
	}

	return nil
}

// labelsToRemove returns the labels that a plan takes off a metric.
func (s *study) labelsToRemove(m *metric, p plan) []string {
	if !m.scraped || m.ended || m.native || !p.aggregates() {
		return nil
	}

	var spare []string
	if p.unusedLabels {
		spare = s.spareLabels(m)
	}

	removed := slices.DeleteFunc(slices.Clone(m.labels), func(label string) bool {
		return label == model.JobLabel || !slices.Contains(p.without, label) && !slices.Contains(spare, label)
	})

	// A rule that merges nothing would only rename series.
	if s.Fleet == nil && !m.merges(removed) {
		return nil
	}

	return removed
}
