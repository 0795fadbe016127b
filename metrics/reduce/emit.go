package reduce

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/rulefmt"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// Where the emitted files point unless told otherwise.
const (
	DefaultTarget   = "127.0.0.1:9478"
	DefaultStoreURL = "http://127.0.0.1:9091/api/v1/write"
)

// The files that an option can need.
const (
	guideFile   = "README.md"
	scraperFile = "prometheus.yml"
	storeFile   = "store.yml"
	rulesFile   = "reduce.rules.yaml"
	flagsFile   = "node.flags"

	guideTitle = "# Written by watchbill reduce\n"
)

func optionalFiles() []string {
	return []string{storeFile, rulesFile, flagsFile, drops.PrometheusFile, drops.ServiceMonitorFile}
}

// errNoSaving is returned in place of configuration that would save nothing.
var errNoSaving = errors.New("nothing to emit")

// A Destination is where configuration goes and what it points at.
type Destination struct {
	Folder string

	// Targets are the addresses to scrape: by default [DefaultTarget] for a fleet, and else the data's instances.
	Targets []string

	// StoreURL takes remote writes, for the options that need a second server.
	StoreURL string
}

// Emitted is what was written, and what servers that load it will hold.
type Emitted struct {
	Files []string `json:"files"`

	// Series is what the server that scrapes holds of the data's metrics, and
	// StoreSeries what the second server does, if there is one. Neither counts what Prometheus writes itself.
	Series      int64 `json:"series"`
	StoreSeries int64 `json:"storeSeries,omitempty"`
}

// Check refuses a destination whose addresses are wrong, or whose files are not from an earlier [Result.Emit].
func (d Destination) Check() error {
	if address, err := url.Parse(cmp.Or(d.StoreURL, DefaultStoreURL)); err != nil || address.Host == "" {
		return setting.Errorf("{store url}: want a URL such as %s", DefaultStoreURL)
	}

	for _, target := range d.Targets {
		if target == "" || strings.Contains(target, "/") {
			return setting.Errorf("{target} %q: want host:port", target)
		}
	}

	return drops.CheckFolder(d.Folder, guideFile, guideTitle, append(optionalFiles(), guideFile, scraperFile)...)
}

// Emit writes the configuration of the chosen option, in place of any that it wrote there before.
func (r *Result) Emit(to Destination) (*Emitted, error) {
	if err := to.Check(); err != nil {
		return nil, err
	}

	chosen := r.Option(r.Chosen)

	switch {
	case chosen.Name == fullName && len(r.Withheld) > 0:
		return nil, fmt.Errorf("%w, because %s", errNoSaving, r.Withheld[0])
	case chosen.Name == fullName:
		return nil, setting.Errorf("%w: keeping everything is the choice; allow late alerts with {max delay}, or choose with {option}", errNoSaving)
	case chosen.Bytes.Total >= r.Options[0].Bytes.Total && chosen.USD >= r.Options[0].USD:
		return nil, fmt.Errorf("%w: %s takes no fewer bytes or dollars than keeping everything", errNoSaving, chosen.Name)
	}

	files, emitted, err := r.study.files(chosen, to, r.Options[0].USD-r.Option(plan{dropUnused: true}.name()).USD)
	if err != nil {
		return nil, err
	}

	if err := os.MkdirAll(to.Folder, 0o777); err != nil {
		return nil, err
	}

	for _, name := range optionalFiles() {
		if err := os.Remove(filepath.Join(to.Folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}

	for _, file := range files {
		path := filepath.Join(to.Folder, file.Name)
		if err := atomicfile.Write(path, file.Data); err != nil {
			return nil, err
		}
		emitted.Files = append(emitted.Files, path)
	}

	return emitted, nil
}

// files returns an option's files, the guide first. dropUSD is what dropping the unused metrics saves by itself.
func (s *study) files(option Option, to Destination, dropUSD float64) ([]File, *Emitted, error) {
	p := option.plan

	all, err := s.apply(p)
	if err != nil {
		return nil, nil, err
	}

	if s.Fleet != nil && len(to.Targets) == 0 {
		to.Targets = []string{DefaultTarget}
	}

	scraper, store := s.servers(p, all)
	emitted := &Emitted{Series: int64(math.Round(scraper.promised))}

	// The configuration to try out has no relabelling that sets the job label, so there it is the job_name.
	var config prometheusConfig
	if config.ScrapeConfigs, err = s.scrapeConfigs(p, s.dropsByJob(all, dropUSD, jobOf), to.Targets); err != nil {
		return nil, nil, err
	}

	var files []File
	var problems []error

	add := func(name string, document any) {
		text := bytes.NewBufferString("# " + guideFile + " says what this does and how to use it.\n")

		encoder := yaml.NewEncoder(text)
		encoder.SetIndent(2)

		problems = append(problems, encoder.Encode(document), encoder.Close())
		files = append(files, File{Name: name, Data: text.Bytes()})
	}

	if store != nil {
		emitted.StoreSeries = int64(math.Round(store.promised))
		config.RuleFiles = []string{rulesFile}
		config.RemoteWrite = forwarding(all, cmp.Or(to.StoreURL, DefaultStoreURL), s.interval(p))

		add(rulesFile, rulefmt.RuleGroups{Groups: []rulefmt.RuleGroup{s.recordingRules(p, all)}})
		add(storeFile, prometheusConfig{})
	}
	add(scraperFile, config)

	if dropped := s.dropsByJob(all, dropUSD, s.jobNameOf); len(dropped) > 0 {
		forServer, serverErr := drops.Prometheus(dropped, s.matchers)
		forOperator, operatorErr := drops.ServiceMonitors(dropped, s.matchers)

		problems = append(problems, serverErr, operatorErr)
		files = append(files, File{Name: drops.PrometheusFile, Data: forServer}, File{Name: drops.ServiceMonitorFile, Data: forOperator})
	}

	if s.Fleet != nil && p.aggregates() {
		files = append(files, File{Name: flagsFile, Data: []byte("--labels=" + s.nodeLabels(p) + "\n")})
	}

	return append([]File{{Name: guideFile, Data: []byte(s.guide(option, emitted, scraper.retention))}}, files...), emitted, errors.Join(problems...)
}

// nodeLabels returns the value of --labels that leaves out a plan's.
func (s *study) nodeLabels(p plan) string {
	kept := slices.DeleteFunc(s.Fleet.Labels.Names(), func(name string) bool {
		return slices.Contains(p.without, metrics.ExportedName(name))
	})

	return cmp.Or(strings.Join(kept, ","), "none")
}

// guide returns the steps that put an option into effect, and what to expect of them.
func (s *study) guide(option Option, emitted *Emitted, scraperRetention time.Duration) string {
	p := option.plan

	var steps []string

	step := func(needed bool, format string, arguments ...any) {
		if needed {
			steps = append(steps, fmt.Sprintf("%d. "+format+"\n", append([]any{len(steps) + 1}, arguments...)...))
		}
	}

	step(s.Fleet != nil && p.aggregates(), "Start every node with the flag in `%s`. The nodes then aggregate before they are scraped.", flagsFile)
	step(emitted.StoreSeries > 0, "Start the long-term store with `prometheus --config.file=%s --web.enable-remote-write-receiver "+
		"--storage.tsdb.retention.time=%s`, "+
		"or use any service that takes remote writes. Its address goes in `remote_write` in `%s`.", storeFile, model.Duration(s.Retention), scraperFile)
	step(p.dropUnused, "Add each job's rules from `%s` to the end of that job's, or those from `%s` to the end of its ServiceMonitor's. "+
		"Where no server listed the target, a job is named after the series' `job` label, which can differ from your `job_name`.", drops.PrometheusFile, drops.ServiceMonitorFile)
	step(true, "`%s` has all the changes in one file that Prometheus can load, to try them out. It lacks your own discovery, rules and global settings, "+
		"so do not replace your configuration with it: copy the parts that you need. "+
		"Rule groups that set no interval were checked with an `evaluation_interval` of %s.",
		scraperFile, model.Duration(s.EvaluationInterval))
	step(emitted.StoreSeries > 0, "Keep `%s` together with `remote_write`. Recording rules alone add series: "+
		"the saving is that the store never gets the series that they replace. Keep the short `batch_send_deadline`, or rates on the store read low.", rulesFile)
	step(emitted.StoreSeries > 0, "Once the store holds the history that you need, start the server that scrapes with `--storage.tsdb.retention.time=%s`. "+
		"**That deletes its older samples**, and the disk is saved only then. "+
		"If its configuration file sets `storage.tsdb.retention`, change it there: the file wins over the flag.", model.Duration(scraperRetention))
	step(s.forwards(p), "Point dashboards at the store, where the aggregates have the metrics' own names. "+
		"Leave your rules on the server that scrapes, where they see every series with no delay. It needs no less memory than before.")
	step(p.window > 0, "Run alerts on the server that scrapes. For older data ask the store: a gauge's own name is its mean, beside `NAME%s` and `NAME%s`, "+
		"and a counter has one value per window.", minSuffix, maxSuffix)
	step(p.interval > 0, "Set the scrape interval of Grafana's datasource to %s, so that `$__rate_interval` follows.", model.Duration(p.interval))

	about := ""
	if s.Fleet != nil && s.Fleet.Scale > 1 {
		about = "about "
	}

	promise := fmt.Sprintf("The server that scrapes will hold %s%s active series", about, humanize.Comma(emitted.Series))
	if emitted.StoreSeries > 0 {
		promise += fmt.Sprintf(", and the store %s%s", about, humanize.Comma(emitted.StoreSeries))
	}

	besides := "five for each target, and what your own rules record"
	if len(s.matchers) > 0 {
		besides = fmt.Sprintf("the series outside `%s`, which were not studied and to which every change but the drops also applies, %s",
			queries.Use{Matchers: s.matchers}, besides)
	}
	if s.Fleet != nil {
		besides = "the nodes' own health, " + besides
	}
	if s.Fleet != nil && (slices.Contains(p.without, metrics.LabelPipeline) || !s.Fleet.Labels.Has(metrics.LabelPipeline)) {
		besides += fmt.Sprintf(". Without the pipeline label each node has its own series, and this is for %d nodes", len(s.table.Values(model.InstanceLabel)))
	}

	opening := []string{fmt.Sprintf("The option `%s`: %s.", option.Name, option.Description)}
	if p.dropUnused {
		opening = append(opening, drops.Cautions(s.queries.HasAlerts(), len(s.queries.Panels) > 0)...)
	}

	return fmt.Sprintf("%s\n%s\n\n%s\n%s. That leaves out %s.\n",
		guideTitle, strings.Join(opening, "\n\n"), strings.Join(steps, ""), promise, besides)
}
