package reduce

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// possibleDelay returns how much later an alert fires if an incident begins just after a scrape that the plan keeps.
func (s *study) possibleDelay(a alert, p plan) time.Duration {
	if p.interval == 0 {
		return 0
	}

	before := p.interval
	for _, use := range a.uses {
		before = min(before, s.intervalOf(use))
	}

	// An alert fires only at an evaluation.
	step := cmp.Or(a.interval, s.EvaluationInterval)

	return (p.interval - before + step - 1).Truncate(step)
}

// intervalOf returns the shortest time between the scrapes that feed a selector, of those that an option could slow.
func (s *study) intervalOf(use queries.Use) time.Duration {
	switch {
	case s.queries.Unrecorded(use) != "":
		return s.Interval
	case s.onlyRecorded(use):
		return never // The selectors of its rule are among the alert's.
	}

	fastest, read := s.jobs.fastest(use), never

	for _, m := range s.metrics {
		if !m.recorded() && s.matches(use, m) {
			read = min(read, m.interval)
		}
	}

	if read == never && choosesJobs(use) {
		return fastest
	}

	return max(fastest, min(read, s.Interval))
}

// matches reports whether a selector reads a metric, in a job that has it.
func (s *study) matches(use queries.Use, m *metric) bool {
	return use.Reads(m.name) && (m.recorded() || s.jobs.carries(use, m.name, model.MetricNameLabel))
}

// onlyRecorded reports whether a selector reads what rules write, and nothing that is scraped.
func (s *study) onlyRecorded(use queries.Use) bool {
	readsScraped := func(m *metric) bool { return !m.recorded() && use.Reads(m.name) }

	return s.isRecorded(use) && (use.Name() != "" || !slices.ContainsFunc(s.metrics, readsScraped))
}

// risk reads an alert's queries, and says what the plan takes from them.
func (s *study) risk(a alert, p plan, all []reduced) string {
	for _, use := range a.uses {
		if use.Guessed {
			if at := slices.IndexFunc(all, func(t reduced) bool { return use.Reads(t.name) && s.seenBy(use, t).changedBy(p) }); at >= 0 {
				return fmt.Sprintf("it has a query that is not understood, and reads %s", all[at].name)
			}

			continue
		}

		if name := s.queries.Unrecorded(use); name != "" && p.name() != fullName {
			return fmt.Sprintf("it reads %s, whose recording rule was not given", name)
		}

		recorded, fastest, present := s.onlyRecorded(use), s.jobs.fastest(use), false

		if p.interval > fastest && !recorded {
			if reason := riskOfInterval(use, len(a.periods) > 0, p.interval); reason != "" {
				return reason
			}
		}

		for _, t := range all {
			if !use.Reads(t.name) || t.dropped {
				continue
			}

			if reason := s.riskIn(s.seenBy(use, t), use); reason != "" {
				return reason
			}
			present = present || s.matches(use, t.metric)
		}

		// A count of errors may appear only with the first one, and then be sampled like the rest.
		if p.oneIn > 0 && fastest != never && s.Fleet == nil && !recorded && !present && !use.Census {
			return fmt.Sprintf("it reads a metric that the data lacks, and might see it for only one %s in %d", s.ResourceLabel, p.oneIn)
		}
	}

	return ""
}

// changedBy reports whether a query could get other samples of the metric under the plan.
func (t reduced) changedBy(p plan) bool {
	return t.scraped && !t.dropped && (t.oneIn > 0 || len(t.removed) > 0 || p.interval > t.interval || p.window > 0)
}

// unclearUses treats each mention and keep pattern as an alert with an unknown query, which any change to its metrics puts at risk.
func unclearUses(p plan, all []reduced) []RuleLoss {
	var losses []RuleLoss

	for _, t := range all {
		if t.unclear != "" && t.changedBy(p) && !slices.ContainsFunc(losses, func(loss RuleLoss) bool { return loss.Name == t.unclear }) {
			losses = append(losses, RuleLoss{Name: t.unclear, Risk: "it keeps " + t.name + ", and what it needs of it is unknown"})
		}
	}

	return losses
}

func riskOfInterval(use queries.Use, fired bool, interval time.Duration) string {
	// Changes are lost only if they come faster than the scrapes, which a replay in which the rule fired will show.
	counts := slices.Contains([]string{"count_over_time", "sum_over_time", "idelta"}, use.Function) ||
		!fired && (use.Function == "changes" || use.Function == "resets")

	switch {
	case use.Range > 0 && use.Range < 2*interval:
		return fmt.Sprintf("its range of %s may hold fewer than two samples", model.Duration(use.Range))
	case counts:
		return fmt.Sprintf("it uses %s(), which depends on how many samples there are", use.Function)
	}

	return ""
}

// riskIn says what a selector loses of a metric that it reads.
func (s *study) riskIn(t reduced, use queries.Use) string {
	if t.oneIn > 0 {
		return fmt.Sprintf("it sees %s for only one %s in %d", t.name, s.ResourceLabel, t.oneIn)
	}

	if at := slices.IndexFunc(t.removed, use.Needs); at >= 0 {
		return fmt.Sprintf("it needs the label %s of %s", t.removed[at], t.name)
	}

	// A node's counters all start together, so there the sum of increases is the plain sum.
	same := use.Accepts(t.function) || s.Fleet != nil && t.counter && use.Accepts("sum")

	if len(t.removed) > 0 && !same && t.merges(t.removed) {
		return fmt.Sprintf("it takes the %s of %s, which is aggregated by %s", queries.FoldName(use.Fold), t.name, queries.FoldName(t.function))
	}

	if t.replaced && (use.Reads(t.name+aggregateSuffix) || use.Reads(t.name+settledSuffix) || use.Reads(t.name+windowSuffix)) {
		return fmt.Sprintf("it would read both %s and what is recorded from it", t.name)
	}

	return ""
}
