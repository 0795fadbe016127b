// Package drops writes the relabelling rules that drop metrics, in a form that can be
// reviewed: for each job only its own metrics, one rule each, the largest saving first.
//
// The files are parts to merge, and set nothing but relabelling. In particular they
// set no retention, which in prometheus.yml would win over the server's flag.
package drops

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"go.yaml.in/yaml/v3"
)

// The names of the files.
const (
	PrometheusFile     = "prometheus-drops.yml"
	ServiceMonitorFile = "servicemonitor-drops.yml"
)

// A Job is a scrape configuration, with the metrics to drop in it.
type Job struct {
	Name    string // its job_name, which relabelling can make differ from the job label
	Note    string // one line for the reviewer; optional
	Metrics []Metric
}

// A Metric is what dropping one metric in one job saves.
type Metric struct {
	Name   string
	Series int64   // active
	Bytes  int64   // over the retention; 0 if not known
	USD    float64 // per month
}

func (m Metric) String() string {
	text := humanize.Comma(m.Series) + " series"
	if m.Bytes > 0 {
		text += ", " + humanize.BytesN(uint64(m.Bytes), 3)
	}
	if m.USD >= 0.005 {
		text += ", $" + humanize.FormatFloat("#,###.##", m.USD) + " per month"
	}

	return text
}

func largestFirst(a, b Metric) int {
	return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.Series, a.Series), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
}

// Saving adds up the job's metrics.
func (j Job) Saving() Metric {
	total := Metric{Name: j.Name}

	for _, metric := range j.Metrics {
		total.Series += metric.Series
		total.Bytes += metric.Bytes
		total.USD += metric.USD
	}

	return total
}

// Cautions returns the paragraphs for a guide to drops that were chosen without alerts or without dashboards.
func Cautions(alerts, dashboards bool) []string {
	var paragraphs []string

	if !alerts {
		paragraphs = append(paragraphs, "**No alert was read.** These rules also drop the metrics that only alerts read.")
	}
	if !dashboards {
		paragraphs = append(paragraphs, "**No dashboard was read.** These rules also drop the metrics that only panels read.")
	}

	return paragraphs
}

// A Dialect is the spelling of a relabelling rule's keys.
type Dialect struct {
	list, sourceLabels, targetLabel string
}

// ForPrometheus is the dialect of prometheus.yml.
func ForPrometheus() Dialect {
	return Dialect{"metric_relabel_configs", "source_labels", "target_label"}
}

// ForOperator is the dialect of a ServiceMonitor or a PodMonitor.
func ForOperator() Dialect {
	return Dialect{"metricRelabelings", "sourceLabels", "targetLabel"}
}

// Rules returns the list of rules that drop the metrics, each under a comment with its saving.
// Given matchers, they drop only the series that match.
func (d Dialect) Rules(metrics []Metric, matchers []*labels.Matcher) *yaml.Node {
	const temporary = "__tmp_watchbill_"

	rules := &yaml.Node{Kind: yaml.SequenceNode}
	sources, condition := []string{model.MetricNameLabel}, ""

	// A rule cannot say "does not match", so each matcher's outcome goes into a label of its own.
	for i, matcher := range matchers {
		pattern, flag := matcher.Value, temporary+strconv.Itoa(i)
		if matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchNotEqual {
			pattern = regexp.QuoteMeta(pattern)
		}

		rule := mapping(d.sourceLabels, list(matcher.Name))
		add(rule, "regex", pattern, d.targetLabel, flag, "replacement", "matched", "action", "replace")
		rule.HeadComment = "Only series with " + matcher.String()
		rules.Content = append(rules.Content, rule)

		sources, condition = append(sources, flag), condition+";"
		if matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchRegexp {
			condition += "matched"
		}
	}

	for _, metric := range slices.SortedFunc(slices.Values(metrics), largestFirst) {
		rule := mapping(d.sourceLabels, list(sources...))
		add(rule, "regex", regexp.QuoteMeta(metric.Name)+condition, "action", "drop")
		rule.HeadComment = metric.String()
		rules.Content = append(rules.Content, rule)
	}

	if len(matchers) > 0 {
		rules.Content = append(rules.Content, add(&yaml.Node{Kind: yaml.MappingNode}, "regex", temporary+"[0-9]+", "action", "labeldrop"))
	}

	return rules
}

// Prometheus returns the text of [PrometheusFile].
func Prometheus(jobs []Job, matchers []*labels.Matcher) ([]byte, error) {
	dialect, configs := ForPrometheus(), &yaml.Node{Kind: yaml.SequenceNode}

	for _, job := range ordered(jobs) {
		config := mapping("job_name", text(job.Name))
		config.Content = append(config.Content, text(dialect.list), dialect.Rules(job.Metrics, matchers))
		config.HeadComment = job.heading()
		configs.Content = append(configs.Content, config)
	}

	file := mapping("scrape_configs", configs)
	file.HeadComment = "This is not a whole configuration. Add each job's rules to the end of the\nmetric_relabel_configs of that job in your prometheus.yml."

	return encode(file)
}

// ServiceMonitors returns the text of [ServiceMonitorFile]: one document for each job.
func ServiceMonitors(jobs []Job, matchers []*labels.Matcher) ([]byte, error) {
	var documents []*yaml.Node

	for _, job := range ordered(jobs) {
		place := fmt.Sprintf("the endpoint that makes the job %q", job.Name)
		if parts := operatorJob.FindStringSubmatch(job.Name); parts != nil {
			place = fmt.Sprintf("endpoint %s of the %s %s", parts[3], strings.ToUpper(parts[1][:1])+parts[1][1:], parts[2])
		}

		document := mapping(ForOperator().list, ForOperator().Rules(job.Metrics, matchers))
		document.HeadComment = job.heading() + "\nAdd these to the end of the metricRelabelings of " + place + "."
		documents = append(documents, document)
	}

	return encode(documents...)
}

// operatorJob matches the job_name that the Prometheus operator gives to an endpoint.
var operatorJob = regexp.MustCompile(`^(serviceMonitor|podMonitor)/([\w.-]+/[\w.-]+)/(\d+)$`)

func ordered(jobs []Job) []Job {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return len(job.Metrics) == 0 })
	slices.SortFunc(jobs, func(a, b Job) int { return largestFirst(a.Saving(), b.Saving()) })

	return jobs
}

func (j Job) heading() string {
	return strings.TrimSpace(fmt.Sprintf("Job %q saves %s.\n%s", j.Name, j.Saving(), j.Note))
}

func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}

	// Kubernetes reads YAML 1.1, in which these are not text.
	if slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(value)) {
		node.Style = yaml.DoubleQuotedStyle
	}

	return node
}

func list(values ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range values {
		node.Content = append(node.Content, text(value))
	}

	return node
}

func mapping(key string, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text(key), value}}
}

// add appends keys and their values, in turn, to a mapping.
func add(node *yaml.Node, keysAndValues ...string) *yaml.Node {
	for _, value := range keysAndValues {
		node.Content = append(node.Content, text(value))
	}

	return node
}

func encode(documents ...*yaml.Node) ([]byte, error) {
	var out bytes.Buffer

	for i, document := range documents {
		if i > 0 {
			out.WriteString("---\n")
		}

		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)

		if err := cmp.Or(encoder.Encode(document), encoder.Close()); err != nil {
			return nil, fmt.Errorf("write the drops: %w", err)
		}
	}

	return out.Bytes(), nil
}
