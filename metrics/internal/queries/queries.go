// Package queries finds the queries in rule files, dashboards, manifests, query
// logs and a Grafana server, and says which metrics and labels they depend on.
//
// It errs on one side only: what it cannot prove unused, it calls used. Each
// input is read as PromQL, is provably something else, or is not understood. All
// text that is not an understood query is searched for names, so an unknown
// format can cost a saving but not an alert.
package queries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/forward"
)

// The kinds of [Reason].
const (
	KindAlert     = "alert"
	KindRecording = "recording rule"
	KindPanel     = "dashboard"
	KindManifest  = "manifest"
	KindProgram   = "program"
	KindLog       = "logged query"
	KindMention   = "mention"
	KindForwarded = "forwarding"
	KindKeep      = "keep pattern"
	KindServer    = "server"
	KindWithheld  = "incomplete evidence"
)

// A Reason is something that keeps a metric or a label.
type Reason struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`

	// Place is a file and a line, or an address on a server.
	Place string `json:"place,omitempty"`

	// Through is the selector, or the related name, by which the metric is reached.
	Through string `json:"through,omitempty"`
}

func (r Reason) String() string {
	text := r.Kind

	switch {
	case r.Kind == KindServer || r.Kind == KindWithheld:
		text = r.Name
	case r.Name != "":
		text += fmt.Sprintf(" %q", r.Name)
	}

	if r.Place != "" {
		text += " at " + r.Place
	}
	if r.Through != "" {
		text += ", through " + r.Through
	}

	return text
}

// googleHost serves the query API of Google's managed service, and names the API group of its collectors.
const googleHost = "monitoring.googleapis.com"

// The kinds of [Skipped].
const (
	notPromQL     = "not PromQL"
	notUnderstood = "not understood"
)

// Skipped is an input, or a part of one, that was not read as a query. It was still searched for names.
type Skipped struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Kind   string `json:"kind"`
	Reason string `json:"reason"`

	// inGap is set if a gap stands for it, so that it needs no warning.
	inGap bool
}

func (s Skipped) String() string {
	return place{s.File, s.Line}.String() + ": " + s.Reason
}

// A place is a line of a file, or the whole file if line is 0.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}

	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// A Reader is one query, or one piece of text that may be a query.
type Reader struct {
	Reason

	Uses []Use
}

// A Set is everything that was found to read metrics.
type Set struct {
	// Rules and Panels can be replayed. Others cannot: rules that are not PromQL,
	// Grafana's alerts, autoscalers, logged queries and selectors in other text.
	Rules  []Rule
	Panels []Panel
	Others []Reader

	// Given is set if there was any input to look for queries in.
	Given bool

	Skipped []Skipped

	// Gaps are the reasons why advice may be wrong. Those that only the series show are in a [Usage].
	Gaps gap.List

	// OnGoogle is set if the series may go to Google's managed service, which takes a histogram only with its +Inf bucket.
	OnGoogle bool

	// ServerWrites are the remote writes that the server showed.
	ServerWrites []forward.Write

	// unseen has the reasons of the open gaps that point to a particular reader.
	waivers, unseen []string

	forwardings []forwarding
	federations []federation
	listings    []listing
	signs       signs

	// adapted are the metrics that autoscalers read through an adapter.
	adapted []string

	mentions   mentions
	libraries  libraries
	references references

	// ruleFiles has the file in which each rule was first found.
	ruleFiles map[ruleIdentity]string

	// recognized is set if an input held rules, a dashboard or a query, fromServer
	// if one was a server's own list of one or more rules, and fromGrafana if a Grafana server was read.
	recognized, fromServer, fromGrafana bool

	// These are set if an input configured a metrics adapter, and if the server showed its configuration.
	hasAdapter, hasServerConfig bool
}

// Load finds the queries in files. It is [Gather] with no other evidence.
func Load(ruleFiles, dashboards []audit.File) (*Set, error) {
	return Gather(context.Background(), audit.Inputs{Rules: ruleFiles, Dashboards: dashboards})
}

// Gather finds the queries in all the evidence. A file that cannot be read is listed as skipped, and is an error only if no other can.
func Gather(ctx context.Context, in audit.Inputs) (*Set, error) {
	files := slices.Concat(in.Rules, in.Dashboards)
	set := &Set{Skipped: []Skipped{}, Given: len(files)+len(in.QueryLogs) > 0 || in.Grafana != nil || in.Server != nil}
	set.mentions = mentions{words: map[string]place{}, metricNames: map[string]place{}, seen: map[string]depth{}}
	set.ruleFiles, set.references = map[ruleIdentity]string{}, newReferences()
	set.Gaps, set.waivers = gap.List{}, in.Waive
	set.signs = signs{alerts: map[string]bool{}, recorded: map[string]bool{}, receivers: map[string]string{}}

	if err := gap.CheckWaivers(in.Waive, GapKinds()); err != nil {
		return nil, err
	}

	for _, pattern := range in.Keep {
		if _, err := labels.NewMatcher(labels.MatchRegexp, model.MetricNameLabel, pattern); err != nil {
			return nil, setting.Errorf("{keep} %q is not a regular expression: %w", pattern, err)
		}
		set.Others = append(set.Others, Reader{Reason{Kind: KindKeep, Name: pattern}, []Use{namesMatching(pattern)}})
	}

	if in.Grafana != nil {
		if err := set.addGrafana(ctx, in.Grafana); err != nil {
			return nil, err
		}
	}

	if err := set.addFiles(ctx, files); err != nil {
		return nil, err
	}

	set.noteMissingDashboards()

	if in.Server != nil {
		set.OnGoogle = set.OnGoogle || strings.Contains(in.Server.Name(), googleHost)
		set.addServerRules(ctx, in.Server, len(in.Rules) > 0)
		set.addServerForwarding(ctx, in.Server)
	}

	if err := set.addQueryLogs(ctx, in.QueryLogs); err != nil {
		return nil, err
	}

	set.noteCarriers(len(in.QueryLogs) > 0)

	if len(files) > 0 && !set.recognized && len(set.Skipped) > 0 && in.Server == nil && len(in.QueryLogs) == 0 {
		first := set.Skipped[max(0, slices.IndexFunc(set.Skipped, Skipped.unclear))]

		return nil, errors.New("no rules or dashboards found: " + first.String())
	}

	set.noteMissingRuleFiles()
	set.noteMissingLibraries()
	set.keepWatchedCounts()

	return set, ctx.Err()
}

// addServerRules reads a server's own rules. Some servers have no such API, and then files must stand in for it.
func (s *Set) addServerRules(ctx context.Context, server *promapi.Client, haveFiles bool) {
	body, err := server.Rules(ctx)

	switch {
	case err == nil:
		s.addFile("the server's rules", bytes.NewReader(body))
	case !hasStatus(err, http.StatusNotFound) && !hasStatus(err, http.StatusNotImplemented):
		s.notePartialRules(fmt.Sprintf("The server's rules could not be read: %v.", err))
	case !haveFiles:
		s.addGap(gapPartialRules, "", "The server does not list its rules.", "Give their files with --rules.")
	}
}

func (s Skipped) unclear() bool {
	return s.Kind == notUnderstood
}

func (s *Set) skip(at place, kind, format string, arguments ...any) {
	skipped := Skipped{File: at.file, Line: at.line, Kind: kind, Reason: fmt.Sprintf(format, arguments...)}

	if len(s.Skipped) == 0 || s.Skipped[len(s.Skipped)-1] != skipped {
		s.Skipped = append(s.Skipped, skipped)
	}
}

// skipForGap is for a place whose queries cannot be seen, which is a gap unless other evidence shows them.
func (s *Set) skipForGap(at place, format string, arguments ...any) {
	s.Skipped = append(s.Skipped, Skipped{at.file, at.line, notUnderstood, fmt.Sprintf(format, arguments...), true})
}

// Queries counts the rules and the other queries that were found.
func (s *Set) Queries() int {
	count := len(s.Rules) + len(s.Panels)

	for _, other := range s.Others {
		if other.Kind != KindKeep && other.Kind != KindMention && other.Kind != KindForwarded {
			count++
		}
	}

	return count
}

// HasAlerts reports whether any alert was found.
func (s *Set) HasAlerts() bool {
	return slices.ContainsFunc(s.readers(), func(reader Reader) bool { return reader.Kind == KindAlert })
}

// readers returns every reader: rules, then panels, then the others.
func (s *Set) readers() []Reader {
	all := make([]Reader, 0, len(s.Rules)+len(s.Panels)+len(s.Others))

	for _, rule := range s.Rules {
		all = append(all, Reader{rule.reason(), rule.Uses})
	}
	for _, panel := range s.Panels {
		all = append(all, Reader{Reason{Kind: KindPanel, Name: panel.Name, Place: panel.place.String()}, panel.Uses})
	}

	return append(all, s.Others...)
}

// SamplesMetric is the series in which Prometheus reports how many samples of a scrape it kept.
const SamplesMetric = "scrape_samples_post_metric_relabeling"

// MadeByPrometheus reports whether the server writes the metric itself, where no relabelling reaches it.
func MadeByPrometheus(metric string) bool {
	switch metric {
	case "up", "ALERTS", "ALERTS_FOR_STATE",
		"scrape_duration_seconds", "scrape_samples_scraped", SamplesMetric,
		"scrape_series_added", "scrape_timeout_seconds", "scrape_sample_limit", "scrape_body_size_bytes",
		// These are VictoriaMetrics's.
		"scrape_samples_limit", "scrape_response_size_bytes", "scrape_series_current", "scrape_series_limit", "scrape_series_limit_samples_dropped":
		return true
	}

	return false
}

// Structural reports whether the label tells the parts of one histogram or
// summary apart, so that adding across it has no meaning.
func Structural(label string) bool {
	return label == "le" || label == "quantile" || label == "vmrange"
}

// Parser returns the PromQL parser that every query here was read with.
func Parser() parser.Parser {
	return parser.NewParser(parser.Options{EnableExperimentalFunctions: true, EnableBinopFillModifiers: true})
}
