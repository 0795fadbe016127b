package reduce

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// possibleDelay returns how much later a rule fires if an incident begins just after a scrape that the plan keeps.
func (s *study) possibleDelay(rule queries.Rule, p plan) time.Duration {
	if p.interval == 0 {
		return 0
	}

	before, uses := s.Interval, s.queries.Behind(rule.Uses)

	for _, m := range s.metrics {
		if m.interval < before && !m.recorded() && m.readBy(uses) {
			before = m.interval
		}
	}

	// An alert fires only at an evaluation.
	step := cmp.Or(rule.Interval, s.EvaluationInterval)

	return (p.interval - before + step - 1).Truncate(step)
}

func (m *metric) readBy(uses []queries.Use) bool {
	return slices.ContainsFunc(uses, func(use queries.Use) bool { return use.Reads(m.name) })
}

// risk reads a rule's queries, and says what the plan takes from them.
func (s *study) risk(rule queries.Rule, fired bool, p plan, all []thinned) string {
	for _, use := range s.queries.Behind(rule.Uses) {
		if name := s.queries.Unrecorded(use); name != "" && p.name() != fullName {
			return fmt.Sprintf("it reads %s, whose recording rule was not given", name)
		}

		recorded, present := s.isRecorded(use), false

		if p.interval > 0 && !recorded {
			if reason := riskOfInterval(use, fired, p.interval); reason != "" {
				return reason
			}
		}
		if p.window > 0 && use.Reach > s.RawRetention {
			return fmt.Sprintf("it looks back %s, past --raw-retention", model.Duration(use.Reach))
		}

		for _, t := range all {
			if !use.Reads(t.name) {
				continue
			}

			if reason := s.riskIn(t, use); reason != "" {
				return reason
			}
			present = true
		}

		// A count of errors may appear only with the first one, and then be sampled like the rest.
		if p.oneIn > 0 && s.Fleet == nil && !recorded && !present && !use.Census {
			return fmt.Sprintf("it reads a metric that the data lacks, and might see it for only one %s in %d", s.ResourceLabel, p.oneIn)
		}
	}

	return ""
}

func riskOfInterval(use queries.Use, fired bool, interval time.Duration) string {
	// Changes are lost only if they come faster than the scrapes, which a replay in which the rule fired will show.
	counts := slices.Contains([]string{"count_over_time", "sum_over_time", "idelta"}, use.Function) ||
		!fired && (use.Function == "changes" || use.Function == "resets")

	switch {
	case use.Range > 0 && use.Range < 2*interval:
		return fmt.Sprintf("its range of %s may hold fewer than two samples", model.Duration(use.Range))
	case counts:
		return fmt.Sprintf("its %s depends on how many samples there are", use.Function)
	}

	return ""
}

// riskIn says what a selector loses of a metric that it reads.
func (s *study) riskIn(t thinned, use queries.Use) string {
	if t.oneIn > 0 {
		return fmt.Sprintf("it sees %s for only one %s in %d", t.name, s.ResourceLabel, t.oneIn)
	}

	if at := slices.IndexFunc(t.off, use.Needs); at >= 0 {
		return fmt.Sprintf("it needs the label %s of %s", t.off[at], t.name)
	}

	// A node's counters all start together, so there the sum of rises is the plain sum.
	function := s.function(t.metric)
	same := use.Accepts(function) || s.Fleet != nil && t.counter && use.Accepts("sum")

	if len(t.off) > 0 && !same && t.merges(t.off) {
		return fmt.Sprintf("it takes the %s of %s, which is aggregated by %s", use.Fold, t.name, function)
	}

	if t.replaced && (use.Reads(t.name+aggregateSuffix) || use.Reads(t.name+windowSuffix)) {
		return fmt.Sprintf("it would read both %s and what is recorded from it", t.name)
	}

	return ""
}
