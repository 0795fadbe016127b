package queries

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/cardinality"
)

// A Usage is a set of queries matched against real series. It is safe for concurrent use.
type Usage struct {
	*Set

	table       *cardinality.Table
	dump, whole bool

	metrics  map[string]*cardinality.Metric
	reads    map[string][]read // by metric
	recorded map[string]bool

	// scraped counts the metrics that are [Usage.Scraped].
	scraped int

	// patterns are the selectors with no single name. One that matches none of a metric's series may once a label is gone.
	patterns []Use

	// missing are names like a recording rule's that queries read and no rule writes.
	missing   []string
	isMissing map[string]bool
}

// A read is one use of a metric, and who makes it.
type read struct {
	Use

	reason Reason

	// listed is the label, if the use is a [listing].
	listed string
}

// Against matches the queries against series, which should include those that have ended.
// Series from a dump of /metrics lack the labels that a server adds to a target's.
func (s *Set) Against(table *cardinality.Table, dump bool) *Usage {
	return s.against(table, dump, true)
}

// against is also for a table that is not whole, because it has only what was dropped.
func (s *Set) against(table *cardinality.Table, dump, whole bool) *Usage {
	u := &Usage{
		Set: new(*s), table: table, dump: dump, whole: whole,
		metrics: map[string]*cardinality.Metric{}, reads: map[string][]read{}, recorded: map[string]bool{}, isMissing: map[string]bool{},
	}

	for _, metric := range table.Metrics() {
		u.metrics[metric.Name] = metric
	}

	for _, reader := range s.readers() {
		if reader.Kind == KindRecording {
			u.recorded[reader.Name] = true
		}
	}

	for name := range u.metrics {
		if u.Scraped(name) {
			u.scraped++
		}
	}

	// Google's service gives every series these labels.
	u.OnGoogle = u.OnGoogle || table.Len() > 0 && min(table.Carrying("project_id"), table.Carrying("location")) == table.Len()
	u.Others = slices.Concat(u.Others, u.forwardedReaders())

	selected := map[selection][]string{}

	for _, reader := range u.readers() {
		for _, written := range reader.Uses {
			for _, use := range written.spellings() {
				if name := use.Name(); name != "" {
					u.addNamed(name, read{Use: use, reason: reader.Reason})
				} else if !use.Census {
					u.addSelected(read{Use: use, reason: reader.Reason}, selected)
				}
			}
		}
	}

	for _, l := range s.listings {
		u.keepListed(l)
	}

	u.noteAbsentEvidence()
	u.noteSigns()
	u.noteForwarding(u.offered)

	return u
}

// addNamed keeps a metric that a selector names, even if no series has its other labels: errors have no series until the first one.
func (u *Usage) addNamed(name string, r read) {
	u.reads[name] = append(u.reads[name], r)

	if u.Unrecorded(r.Use) == "" {
		return
	}

	if !u.isMissing[name] {
		u.missing, u.isMissing[name] = append(u.missing, name), true
	}

	// By convention a rule named level:metric:operations reads the metric in the middle.
	for part := range strings.SplitSeq(name, ":") {
		guess := read{Use: Use{Guessed: true}, reason: r.reason}
		guess.reason.Through = name + ", whose recording rule was not given"

		u.reads[part] = append(u.reads[part], guess)
	}
}

// Unrecorded returns the metric that a selector names, if that looks like a recording rule's and no rule here writes it.
func (u *Usage) Unrecorded(use Use) string {
	name := use.Name()
	if use.Guessed || !strings.Contains(name, ":") || u.recorded[name] || u.Scraped(name) {
		return ""
	}

	return name
}

// Scraped reports whether a metric comes from a target, so that relabelling can drop it. By convention only a recording
// rule's name has a colon, but some targets use them too. That is certain in a dump, or if a server's own rules do not write the name.
func (u *Usage) Scraped(name string) bool {
	metric := u.metrics[name]

	switch {
	case MadeByPrometheus(name) || u.recorded[name] && !u.dump:
		return false
	case !strings.Contains(name, ":"):
		return true
	case metric == nil || u.recorded[name]:
		return false
	}

	return u.dump || u.fromServer && metric.Carrying(model.InstanceLabel) == metric.Len() && metric.Carrying(model.JobLabel) == metric.Len()
}

// Uses returns every place in which a query reads the metric.
func (u *Usage) Uses(metric string) []Use {
	var uses []Use
	for _, r := range u.reads[metric] {
		uses = append(uses, r.Use)
	}

	return uses
}

// relatives returns the metric, and the other names whose use keeps it.
func (u *Usage) relatives(metric string) []string {
	names := slices.Compact([]string{metric, escaped(metric)})

	for _, name := range slices.Clone(names) {
		// The sum and the count are the two sides of a mean, so both stay while any part of their family is read.
		for _, suffix := range []string{"_sum", "_count"} {
			if family, ok := strings.CutSuffix(name, suffix); ok {
				names = append(names, family, family+"_sum", family+"_count", family+"_bucket")
			}
		}

		// A server can turn the buckets into a native histogram, which has the family's name.
		if family, ok := strings.CutSuffix(name, "_bucket"); ok && u.metrics[family] == nil {
			names = append(names, family)
		}

		if family, ok := strings.CutSuffix(name, "_bucket"); ok && u.OnGoogle {
			names = append(names, family+"_sum", family+"_count")
		}
	}

	slices.Sort(names[1:])

	return append(names[:1], slices.DeleteFunc(slices.Compact(names[1:]), func(name string) bool { return name == metric })...)
}

// allReads returns what keeps a metric: reads of it and of its relatives, and a mention of any of them.
func (u *Usage) allReads(metric string) []read {
	var all []read

	add := func(name string, r read) {
		if name != metric {
			r.reason.Through = cmp.Or(r.reason.Through, name)
		}
		all = append(all, r)
	}

	names := u.relatives(metric)
	for _, name := range names {
		for _, r := range u.reads[name] {
			// A pattern that reaches only a relative still keeps the metric, but the user's own pattern means just what it says.
			if name == metric || r.reason.Kind != KindKeep {
				add(name, r)
			}
		}
	}

	// Adapters and SLO generators add the suffix themselves.
	for _, suffix := range []string{"_total", "_bucket"} {
		if base, ok := strings.CutSuffix(metric, suffix); ok && !slices.Contains(names, base) {
			names = append(names, base)

			for _, r := range u.reads[base] {
				if r.Guessed && r.Matchers == nil {
					add(base, r)
				}
			}
		}
	}

	for _, name := range names {
		at, found := u.mentions.ofMetric(name)
		explained := slices.ContainsFunc(all, func(r read) bool { return r.Guessed && r.reason.Place == at.String() })

		// An ordinary word such as "requests" is not taken for the family of requests_total.
		if found && !explained && (name == metric || strings.Contains(name, "_")) {
			add(name, read{Use: Use{Guessed: true}, reason: Reason{Kind: KindMention, Place: at.String()}})
		}
	}

	return all
}

// Reasons returns everything that keeps a metric. There is none only if the metric is unused.
func (u *Usage) Reasons(metric string) []Reason {
	var reasons []Reason

	seen := map[Reason]bool{}

	for _, r := range u.allReads(metric) {
		reader := r.reason
		reader.Through = ""

		if !seen[reader] {
			seen[reader] = true
			reasons = append(reasons, r.reason)
		}
	}

	switch {
	case MadeByPrometheus(metric):
		reasons = append(reasons, Reason{Kind: KindServer, Name: "Prometheus writes it, so relabelling cannot drop it"})
	case !u.Scraped(metric):
		const why = "a recording rule writes it, or its name is like one's, so relabelling cannot drop it"

		reasons = append(reasons, Reason{Kind: KindServer, Name: why})
	case len(reasons) == 0:
		if withheld := u.Withheld(); len(withheld) > 0 {
			reasons = append(reasons, Reason{Kind: KindWithheld, Name: strings.TrimSuffix(withheld[0], ".")})
		}
	}

	return reasons
}

// Unused reports whether the metric can be dropped without changing any query.
func (u *Usage) Unused(metric string) bool {
	return len(u.Reasons(metric)) == 0
}

// Mentioned returns where text that is not an understood query has the label's name, if any does.
func (u *Usage) Mentioned(label string) (string, bool) {
	at, found := u.mentions.ofLabel(label)
	if !found {
		at, found = u.mentions.ofLabel(escaped(label))
	}

	return at.String(), found
}

// Unclear returns a mention, a keep pattern, a forwarding or a program that holds the metric.
// Each may stand for an alert whose query is unknown.
func (u *Usage) Unclear(metric string) (Reason, bool) {
	for _, r := range u.allReads(metric) {
		if slices.Contains([]string{KindMention, KindKeep, KindForwarded, KindProgram}, r.reason.Kind) {
			return r.reason, true
		}
	}

	return Reason{}, false
}

// Spare returns those of a metric's labels that can be aggregated away without
// changing any query, and the function to do it with.
func (u *Usage) Spare(metric string, labelNames []string) (spare []string, function string) {
	if len(u.Withheld()) > 0 {
		return nil, ""
	}

	return u.spare(metric, labelNames)
}

func (u *Usage) spare(metric string, labelNames []string) (spare []string, function string) {
	reads := u.allReads(metric)
	if len(reads) == 0 || !u.Scraped(metric) {
		return nil, ""
	}

	function = reads[max(0, slices.IndexFunc(reads, func(r read) bool { return r.Fold != AnyFold }))].Fold
	if slices.ContainsFunc(reads, func(r read) bool { return !r.Accepts(function) }) {
		return nil, ""
	}

	for _, label := range labelNames {
		_, mentioned := u.Mentioned(label)
		needs := func(r read) bool { return r.Needs(label) || r.Needs(escaped(label)) && !r.without }
		excludes := func(use Use) bool {
			return use.Reads(metric) && slices.ContainsFunc(use.Matchers, func(m *labels.Matcher) bool { return m.Name == label && m.Matches("") })
		}

		if !mentioned && !slices.ContainsFunc(reads, needs) && !slices.ContainsFunc(u.patterns, excludes) {
			spare = append(spare, label)
		}
	}

	return spare, function
}

// UnreadRules returns the recording rules whose results nothing reads, but for other such rules.
func (u *Usage) UnreadRules() []Reason {
	if len(u.Withheld()) > 0 {
		return nil
	}

	var uses []Use

	for _, reader := range u.readers() {
		_, mentioned := u.mentions.ofMetric(reader.Name)
		if reader.Kind != KindRecording || mentioned {
			uses = append(uses, reader.Uses...)
		}
	}

	// Rules can feed each other, so only the selectors that could name one are followed.
	_, followed := u.follow(slices.DeleteFunc(uses, func(use Use) bool { return use.Name() != "" && !u.recorded[use.Name()] }))

	var unread []Reason

	for i, rule := range u.Rules {
		if _, mentioned := u.mentions.ofMetric(rule.Name); !rule.Alerting && !mentioned && !followed[i] {
			unread = append(unread, rule.reason())
		}
	}

	return unread
}
