package promapi

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// Configuration returns the prometheus.yml of a Prometheus, or of a VictoriaMetrics that scrapes, in which it has hidden the secrets.
// Prometheus leaves out the jobs of its scrape_config_files.
func (c *Client) Configuration(ctx context.Context) (string, error) {
	status, _, err := call(ctx, c, "status/config", nil, readValue[struct{ YAML string }])

	return status.YAML, err
}

// A Target is something that a server scrapes.
type Target struct {
	Pool   string        `json:"scrapePool"` // the job_name of its scrape configuration
	Labels labels.Labels `json:"labels"`     // after relabelling
	URL    string        `json:"scrapeUrl"`  // Its parameters may be secret.

	// Guessed is set if Pool is only the job label before relabelling, which service discovery may have set.
	Guessed bool `json:"-"`
}

// Targets returns the active targets. Only a server that scrapes has them.
func (c *Client) Targets(ctx context.Context) ([]Target, error) {
	type listed struct {
		Target

		DiscoveredLabels   struct{ Job string }
		LastSamplesScraped *int // Only VictoriaMetrics has it.
	}

	answer, _, err := call(ctx, c, "targets", url.Values{"state": {"active"}}, readValue[struct{ ActiveTargets []listed }])

	// VictoriaMetrics 1.79 gives the job label as the pool.
	doubtful := func(one listed) bool {
		return one.LastSamplesScraped != nil && one.Pool == one.Labels.Get(model.JobLabel)
	}

	var (
		targets []Target
		names   map[string]string
	)

	if slices.ContainsFunc(answer.ActiveTargets, doubtful) {
		page, _ := c.Get(ctx, "/targets", nil) // Without it, the names are guessed.
		names = jobNames(string(page))
	}

	for _, one := range answer.ActiveTargets {
		if doubtful(one) {
			name := names[one.URL+one.Labels.String()]
			one.Pool, one.Guessed = cmp.Or(name, one.DiscoveredLabels.Job, one.Pool), name == ""
		}

		targets = append(targets, one.Target)
	}

	return targets, err
}

// VictoriaMetrics's page /targets has a line for each job, and under it one for each target.
var (
	jobLine    = regexp.MustCompile(`^job=(.*) \(\d+/\d+ up\)$`)
	targetLine = regexp.MustCompile(`^\s+state=\w+, endpoint=(.*?), labels=(\{.*?"\}), `)
)

// jobNames returns the job_name of each target on that page, by its URL followed by its labels.
func jobNames(page string) map[string]string {
	names, job := map[string]string{}, ""

	for line := range strings.SplitSeq(page, "\n") {
		if parts := jobLine.FindStringSubmatch(line); parts != nil {
			job = parts[1]
		} else if parts := targetLine.FindStringSubmatch(line); parts != nil {
			if target, err := parser.NewParser(parser.Options{}).ParseMetric(parts[2]); err == nil {
				names[parts[1]+target.String()] = job
			}
		}
	}

	return names
}
