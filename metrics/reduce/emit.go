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

	"github.com/watchbill/watchbill/metrics"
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
		return errors.New("--store-url: want a URL such as " + DefaultStoreURL)
	}

	for _, target := range d.Targets {
		if target == "" || strings.Contains(target, "/") {
			return fmt.Errorf("--target %q: want host:port", target)
		}
	}

	if guide, _ := os.ReadFile(filepath.Join(d.Folder, guideFile)); bytes.HasPrefix(guide, []byte(guideTitle)) {
		return nil
	}

	for _, name := range []string{guideFile, scraperFile, storeFile, rulesFile, flagsFile} {
		path := filepath.Join(d.Folder, name)

		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("--emit would overwrite %s, which it did not write; name a new folder", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("--emit %s: %w", d.Folder, errors.Unwrap(err))
		}
	}

	return nil
}

// Emit writes the configuration of the chosen option, in place of any that it wrote there before.
func (r *Result) Emit(to Destination) (*Emitted, error) {
	if err := to.Check(); err != nil {
		return nil, err
	}

	chosen := r.Option(r.Chosen)

	switch {
	case chosen.Name == fullName:
		return nil, fmt.Errorf("%w: keeping everything is the choice; allow late alerts with --max-delay, or pick an option with --option", errNoSaving)
	case chosen.Bytes.Total >= r.Options[0].Bytes.Total:
		return nil, fmt.Errorf("%w: %s takes no fewer bytes than keeping everything", errNoSaving, chosen.Name)
	}

	files, emitted, err := r.study.files(chosen, to)
	if err != nil {
		return nil, err
	}

	if err := os.MkdirAll(to.Folder, 0o777); err != nil {
		return nil, err
	}

	for _, name := range []string{storeFile, rulesFile, flagsFile} {
		if err := os.Remove(filepath.Join(to.Folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}

	for _, file := range files {
		path := filepath.Join(to.Folder, file.Name)
		if err := os.WriteFile(path, file.Data, 0o666); err != nil {
			return nil, err
		}
		emitted.Files = append(emitted.Files, path)
	}

	return emitted, nil
}

// files returns an option's files, the guide first.
func (s *study) files(option Option, to Destination) ([]File, *Emitted, error) {
	p := option.plan

	all, err := s.thin(p)
	if err != nil {
		return nil, nil, err
	}

	if s.Fleet != nil && len(to.Targets) == 0 {
		to.Targets = []string{DefaultTarget}
	}

	scraper, store := s.servers(p, all)
	emitted := &Emitted{Series: int64(math.Round(scraper.promised))}

	global := globalConfig{EvaluationInterval: model.Duration(s.EvaluationInterval)}
	config := prometheusConfig{Global: global, ScrapeConfigs: s.scrapeConfigs(p, all, to.Targets)}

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
		config.RemoteWrite = forwarding(all, cmp.Or(to.StoreURL, DefaultStoreURL))

		add(rulesFile, rulefmt.RuleGroups{Groups: []rulefmt.RuleGroup{s.recordingRules(p, all)}})
		add(storeFile, prometheusConfig{Global: global})
	}
	add(scraperFile, config)

	if s.Fleet != nil && p.aggregates() {
		files = append(files, File{Name: flagsFile, Data: []byte("--labels=" + s.nodeLabels(p) + "\n")})
	}

	return append([]File{{Name: guideFile, Data: []byte(s.guide(option, emitted, scraper.retention))}}, files...), emitted, errors.Join(problems...)
}

// nodeLabels returns the value of --labels that leaves out a plan's.
func (s *study) nodeLabels(p plan) string {
	kept := slices.DeleteFunc(s.Fleet.Labels.Names(), func(name string) bool {
		return slices.Contains(p.without, exportedName(name))
	})

	return cmp.Or(strings.Join(kept, ","), "none")
}

// exportedName returns what Prometheus calls a selected label. A pipeline's own label can have another name there.
func exportedName(selected string) string {
	alone, _ := metrics.ParseSelection(selected) // It parsed as part of the whole selection.

	if own := alone.View(metrics.Shape{}).Labels(metrics.Pipeline{Labels: map[string]string{selected: "any"}}); len(own) > 0 {
		return own[0].Name
	}

	return selected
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
	step(true, "Load `%s` into the Prometheus that scrapes, with your own targets or discovery and your own `rule_files`. "+
		"Or copy `scrape_interval` and `metric_relabel_configs` into the jobs that you have.", scraperFile)
	step(emitted.StoreSeries > 0, "Keep `%s` together with `remote_write`. Recording rules alone add series: "+
		"the saving is that the store never gets the series that they replace.", rulesFile)
	step(emitted.StoreSeries > 0, "Once the store holds the history that you need, start the server that scrapes with `--storage.tsdb.retention.time=%s`. "+
		"**That deletes its older samples**, and the disk is saved only then.", model.Duration(scraperRetention))
	step(s.forwards(p), "Point dashboards at the store, where the aggregates have the metrics' own names. "+
		"Leave your rules on the server that scrapes, where they see every series with no delay. It needs no less memory than before.")
	step(p.window > 0, "Run alerts on the server that scrapes. For older data ask the store: a gauge's own name is its mean, beside `NAME%s` and `NAME%s`, "+
		"and a counter has one value a window.", minSuffix, maxSuffix)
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
	if s.match != "" {
		besides = fmt.Sprintf("the series outside `%s`, to which the files also apply although they were not studied, %s", s.match, besides)
	}
	if s.Fleet != nil {
		besides = "the nodes' own health, " + besides
	}
	if s.Fleet != nil && (slices.Contains(p.without, metrics.LabelPipeline) || !s.Fleet.Labels.Has(metrics.LabelPipeline)) {
		besides += fmt.Sprintf(". Without the pipeline label each node has its own series, and this is for %d nodes", len(s.table.Values(model.InstanceLabel)))
	}

	return fmt.Sprintf("%s\nThe option `%s`: %s.\n\n%s\n%s. That leaves out %s.\n",
		guideTitle, option.Name, option.Description, strings.Join(steps, ""), promise, besides)
}
