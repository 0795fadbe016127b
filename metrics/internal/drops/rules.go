package drops

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/yamlfile"
	"github.com/watchbill/watchbill/metrics/audit"
)

// A dialect is the spelling of a relabelling rule's keys.
type dialect struct {
	sourceLabels, targetLabel string
}

// Rules returns the metric_relabel_configs that drop a job's metrics, each under a comment with its saving.
// Given matchers, they drop only the series that match.
func Rules(job Job, matchers []*labels.Matcher) *yaml.Node {
	return dialect{"source_labels", "target_label"}.rules(job, matchers)
}

func (d dialect) rules(job Job, matchers []*labels.Matcher) *yaml.Node {
	matchers = job.conditions(matchers)

	rules := &yaml.Node{Kind: yaml.SequenceNode}
	sources, condition := []string{model.MetricNameLabel}, ""

	for i, matcher := range matchers {
		flag := temporary + strconv.Itoa(i)
		tests, holds := d.test(job, matcher, flag)

		rules.Content = append(rules.Content, tests...)
		sources, condition = append(sources, flag), condition+";"+holds
	}

	for _, metric := range slices.SortedFunc(slices.Values(job.Metrics), largestFirst) {
		rule := mapping(d.sourceLabels, list(sources...))
		add(rule, "regex", regex(regexp.QuoteMeta(metric.Name)+condition), "action", "drop")
		rule.HeadComment = metric.String()
		rules.Content = append(rules.Content, rule)
	}

	if len(matchers) > 0 {
		rules.Content = append(rules.Content, add(&yaml.Node{Kind: yaml.MappingNode}, "regex", temporary+"[0-9]+", "action", "labeldrop"))
	}

	return rules
}

// Files returns [PrometheusFile] and [ServiceMonitorFile].
func Files(jobs []Job, matchers []*labels.Matcher) ([]audit.File, error) {
	jobs = ordered(jobs)

	server, serverErr := Encode(forPrometheus(jobs, matchers))
	operator, operatorErr := Encode(forOperator(jobs, matchers)...)

	notes := Comment(Notes(jobs, matchers))

	return []audit.File{
		{Name: PrometheusFile, Data: slices.Concat(notes, server)}, {Name: ServiceMonitorFile, Data: slices.Concat(notes, operator)},
	}, cmp.Or(serverErr, operatorErr)
}

// Comment writes paragraphs as the comment at the top of a YAML file.
func Comment(paragraphs []string) (comment []byte) {
	const width = 110

	for _, paragraph := range paragraphs {
		line := "#"

		for word := range strings.SplitSeq(paragraph, " ") {
			if len(line)+len(word) >= width {
				comment, line = fmt.Appendln(comment, line), "#"
			}
			line += " " + word
		}

		comment = fmt.Appendf(comment, "%s\n\n", line)
	}

	return comment
}

func forPrometheus(jobs []Job, matchers []*labels.Matcher) *yaml.Node {
	configs := &yaml.Node{Kind: yaml.SequenceNode}

	for _, job := range jobs {
		config := mapping("job_name", text(job.Name))
		config.Content = append(config.Content, text("metric_relabel_configs"), Rules(job, matchers))
		config.HeadComment = job.heading()
		configs.Content = append(configs.Content, config)
	}

	file := mapping("scrape_configs", configs)
	file.HeadComment = "This is not a whole configuration. Add each job's rules to the end of the\n" +
		"metric_relabel_configs of that job in your prometheus.yml."

	return file
}

// forOperator returns one document for each job.
func forOperator(jobs []Job, matchers []*labels.Matcher) []*yaml.Node {
	var documents []*yaml.Node

	for _, job := range jobs {
		place := fmt.Sprintf("the endpoint that makes the job %q", job.Name)
		if parts := operatorJob.FindStringSubmatch(job.Name); parts != nil {
			place = fmt.Sprintf("the %s %s", strings.ToUpper(parts[1][:1])+parts[1][1:], parts[2])
			if parts[3] != "" {
				place = "endpoint " + parts[3] + " of " + place
			}
		}

		document := mapping("metricRelabelings", dialect{"sourceLabels", "targetLabel"}.rules(job, matchers))
		document.HeadComment = job.heading() + "\nAdd these to the end of the metricRelabelings of " + place + "."
		documents = append(documents, document)
	}

	return documents
}

// operatorJob matches the job_name that the Prometheus operator gives to an endpoint, or to a resource that has none.
var operatorJob = regexp.MustCompile(`^(serviceMonitor|podMonitor|probe|scrapeConfig)/([\w.-]+/[\w.-]+)(?:/(\d+))?$`)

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

// Encode writes documents as YAML.
func Encode[T any](documents ...T) ([]byte, error) {
	var out bytes.Buffer

	for i, document := range documents {
		if i > 0 {
			out.WriteString("---\n")
		}

		if err := yamlfile.Write(&out, document); err != nil {
			return nil, fmt.Errorf("write YAML: %w", err)
		}
	}

	return out.Bytes(), nil
}
