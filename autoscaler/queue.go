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
	return w.have("lag", "backlog", "queue", "queued", "undelivered", "unacked", "visible") &&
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
	query = regexp.MustCompile(`\{[^}]*\}|\b(?i:by|without|on|ignoring)\s*\([^)]*\)|_over_time`).ReplaceAllString(query, " ")

	return wordsOf(query).nameBacklog(), wordsOf(query).nameInflow() && !strings.ContainsAny(query, "*/")
}
