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

func backlogWords() []string {
	return []string{"lag", "backlog", "queue", "queued", "waiting", "pending", "undelivered", "unacked", "visible"}
}

// nameBacklog looks for a word for waiting items, and none for a rate or a time.
func (w words) nameBacklog() bool {
	return w.have(backlogWords()...) &&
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
	text := m.Name
	if m.Trigger != nil && m.Trigger.Query != "" {
		text = m.Trigger.Query
	}

	// A histogram's count is its requests, whatever it times.
	return withoutLabels(regexp.MustCompile(`[\w:]+_(count\b|bucket\s*\{[^}]*le="\+Inf"[^}]*\})`).ReplaceAllString(text, "count"))
}

// IsSymptom reports whether the metric seems to depend on the replicas in a way that no replay models: a time, errors,
// waiting items, or an average over the pods. A Value target is meant for such a metric. One that is marked as a queue's is none.
func (m *Metric) IsSymptom() bool {
	if m.Kind == Resource || m.Backlog || m.Inflow {
		return false
	}

	text := m.wording()
	w := wordsOf(text)

	isPercentileOrRatio := regexp.MustCompile(`(?i)(^|[^a-z])p(50|75|9[0-9]+)|5xx|[)\]]\s*/\s*[a-z(]`).MatchString(text)
	isTime := w.have("latency", "duration", "quantile", "percentile", "delay", "age", "wait", "lag") ||
		w.have("time", "seconds", "ms", "milliseconds") && !w.have("cpu")
	isWaiting := (w.have(backlogWords()...) || w.have("messages") && w.have("ready")) && !w.have("rate", "irate", "increase", "second")
	isAverage := w.have("utilization", "utilisation", "saturation", "ratio", "perc", "percent") || w.have("avg", "average") && !w.have("sum")

	return m.TargetType == Value || isPercentileOrRatio || isTime || isWaiting || isAverage && !m.PerPod() ||
		w.have("error", "errors", "timeouts", "throttled")
}
