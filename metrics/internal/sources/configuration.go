package sources

import (
	"context"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/relabel"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// A Configuration is what the audit needs of a server's prometheus.yml.
type Configuration struct {
	Global struct {
		ExternalLabels map[string]string `yaml:"external_labels"`
	} `yaml:"global"`

	Jobs []Job `yaml:"scrape_configs"`

	// JobFiles hold further jobs, which Prometheus does not show.
	JobFiles []string `yaml:"scrape_config_files"`
}

// A Job is a scrape configuration.
type Job struct {
	Name        string            `yaml:"job_name"`
	HonorLabels bool              `yaml:"honor_labels"`
	SampleLimit int64             `yaml:"sample_limit"`
	Relabelling []*relabel.Config `yaml:"metric_relabel_configs"`

	// Unknown is set if the server does not show the job, or shows relabelling that Prometheus does not have.
	// Such a job may set any label. If it is not shown, HonorLabels is what its series suggest.
	Unknown bool `yaml:"-"`
}

// UnmarshalYAML keeps the other settings of a job whose relabelling only VictoriaMetrics understands.
func (j *Job) UnmarshalYAML(node *yaml.Node) error {
	type (
		plain Job
		rule  struct{ If yaml.Node }
	)

	var shown struct {
		Name        string `yaml:"job_name"`
		HonorLabels bool   `yaml:"honor_labels"`
		SampleLimit int64  `yaml:"sample_limit"`
		Rules       []rule `yaml:"metric_relabel_configs"`
	}

	err := node.Decode(&shown)

	if node.Decode((*plain)(j)) != nil || slices.ContainsFunc(shown.Rules, func(r rule) bool { return !r.If.IsZero() }) {
		*j = Job{Name: shown.Name, HonorLabels: shown.HonorLabels, SampleLimit: shown.SampleLimit, Unknown: true}
	}

	return err
}

// Job returns the job with a name, or an unknown one.
func (c *Configuration) Job(name string) Job {
	if at := c.index(name); at >= 0 {
		return c.Jobs[at]
	}

	return Job{Name: name, Unknown: true}
}

func (c *Configuration) index(name string) int {
	if c == nil {
		return -1
	}

	return slices.IndexFunc(c.Jobs, func(job Job) bool { return job.Name == name })
}

// Relabels reports whether the job's metric relabelling may set or remove a label.
func (j Job) Relabels(name string) bool {
	return slices.ContainsFunc(j.Relabelling, func(rule *relabel.Config) bool {
		switch rule.Action {
		case relabel.Keep, relabel.Drop, relabel.KeepEqual, relabel.DropEqual:
			return false
		case relabel.LabelDrop:
			return rule.Regex.MatchString(name)
		case relabel.LabelKeep:
			return !rule.Regex.MatchString(name)
		case relabel.LabelMap:
			return true
		default:
			return rule.TargetLabel == name || strings.Contains(rule.TargetLabel, "$")
		}
	})
}

// readJobs asks for what only a server that scrapes can tell. One that will not is no worse than a folder.
func (s *Source) readJobs(ctx context.Context) {
	targets, _ := s.inputs.Server.Targets(ctx)
	if len(targets) == 0 {
		return
	}

	slices.SortFunc(targets, func(a, b promapi.Target) int { return strings.Compare(a.Pool, b.Pool) })

	for _, target := range targets {
		key := promdata.KeyOf(target.Labels)
		s.Targets[key] = append(s.Targets[key], target)
		s.guessed[target.Pool] = s.guessed[target.Pool] || target.Guessed
	}

	var config Configuration

	text, err := s.inputs.Server.Configuration(ctx)
	if err == nil && yaml.Unmarshal([]byte(text), &config) == nil && len(config.Jobs)+len(config.JobFiles) > 0 {
		s.Configuration = &config
	}
}

// inferHonouring adds the jobs that the server does not show, and whose samples go to series with another job or instance.
func (s *Source) inferHonouring() {
	for key, targets := range s.Targets {
		for _, target := range targets {
			if s.Configuration != nil && s.scrapes[key].GoElsewhere() && s.Configuration.index(target.Pool) < 0 {
				s.Configuration.Jobs = append(s.Configuration.Jobs, Job{Name: target.Pool, HonorLabels: true, Unknown: true})
			}
		}
	}
}
