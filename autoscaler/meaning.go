package autoscaler

import (
	"regexp"
	"slices"
	"strings"
)

// A manifest does not say what its metrics mean, so their words decide which are a queue's.
type words []string

func wordsOf(name string) words {
	spaced := regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(name, "$1 $2")

	return strings.FieldsFunc(strings.ToLower(spaced), func(r rune) bool { return r < 'a' || r > 'z' })
}

func (w words) have(these ...string) bool {
	return slices.ContainsFunc(w, func(word string) bool { return slices.Contains(these, word) })
}

// nameBacklog looks for a word for waiting items, and none for a rate or a time.
func (w words) nameBacklog() bool {
	return w.have("lag", "backlog", "queue", "queued", "waiting", "pending", "undelivered", "unacked", "visible") &&
		!w.have("rate", "irate", "increase", "delta", "idelta", "deriv", "per", "second", "seconds", "ms", "age", "time", "latency", "duration",
			"total", "sent", "published", "consumers", "eventloop")
}

// nameInflow looks for a word for arriving items, and one for a rate per second.
func (w words) nameInflow() bool {
	return w.have("published", "publish", "produced", "enqueued", "enqueue", "incoming", "arrivals", "arrival", "arrived") &&
		w.have("rate", "irate", "second") && !w.have("minute", "hour", "bytes")
}

// classifyQuery goes by a query's metric names and functions, and not by its labels. Arithmetic may change a rate's unit.
func classifyQuery(query string) (backlog, inflow bool) {
	query = withoutLabels(query)

	return wordsOf(query).nameBacklog(), wordsOf(query).nameInflow() && !strings.ContainsAny(query, "*/")
}

func withoutLabels(query string) string {
	return regexp.MustCompile(`\{[^}]*\}|\b(?i:by|without|on|ignoring)\s*\([^)]*\)|\w+_over_time`).ReplaceAllString(query, " ")
}

// wording returns the text that says what a metric means: its query's metrics and functions, or else its name.
func (m *Metric) wording() string {
	if m.Trigger != nil && m.Trigger.Query != "" {
		return withoutLabels(m.Trigger.Query)
	}

	return m.Name
}

// IsSymptom reports whether the metric seems to depend on the replicas in a way that no replay models:
// a latency, errors, or an average over the pods. A Value target is meant for such a metric. A backlog is not counted here.
func (m *Metric) IsSymptom() bool {
	if m.Kind == Resource || m.Backlog || m.Inflow {
		return false
	}

	// A histogram's count is its requests, whatever it times.
	text := regexp.MustCompile(`[\w:]+_count\b`).ReplaceAllString(m.wording(), "count")
	isPercentileOrRatio := regexp.MustCompile(`(?i)(^|[^a-z])p(50|75|9[0-9]+)|[)\]]\s*/\s*[a-z(]`).MatchString(text)
	w := wordsOf(text)

	return m.TargetType == Value || isPercentileOrRatio ||
		w.have("latency", "duration", "quantile", "percentile", "delay", "age", "wait", "error", "errors", "timeouts", "throttled") ||
		w.have("response") && w.have("time") ||
		!m.PerPod() && w.have("avg", "average", "utilization", "utilisation", "saturation", "ratio", "perc", "percent")
}
