package reduce

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/rulefmt"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/drops"
)

// Where the emitted files point unless told otherwise.
const (
	DefaultTarget   = "127.0.0.1:9478"
	DefaultStoreURL = "http://127.0.0.1:9091/api/v1/write"
)

// The files that an option can need.
const (
	scraperFile = "prometheus.yml"
	storeFile   = "store.yml"
	rulesFile   = "reduce.rules.yaml"
	flagsFile   = "node.flags"
)

const fileHeading = "# " + drops.GuideFile + " says what this does and how to use it.\n"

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

	return d.folder().Check()
}

// EmittedNames lists the files that [Result.Emit] may write or remove.
func EmittedNames() []string { return Destination{}.folder().Names() }

func (d Destination) folder() drops.Folder {
	return drops.Folder{Path: d.Folder, Command: "reduce", Others: []string{scraperFile, storeFile, rulesFile, flagsFile}}
}

// Emit writes the configuration of the chosen option, in place of any that it wrote there before, and sets Emitted.
// While a gap is open, it writes nothing.
func (r *Result) Emit(to Destination) error {
	if err := cmp.Or(to.Check(), r.Gaps.Err()); err != nil {
		return err
	}

	chosen := r.Option(r.Chosen)

	switch {
	case chosen.Name == fullName:
		return setting.Errorf("%w: keeping everything is the choice; allow late alerts with {max delay}, or choose with {option}", errNoSaving)
	case chosen.Bytes.Total >= r.Options[0].Bytes.Total && chosen.SavedUSD <= 0:
		return fmt.Errorf("%w: %s takes no fewer bytes or dollars than keeping everything", errNoSaving, chosen.Name)
	}

	s, p := r.study, chosen.plan

	all, err := s.apply(p)
	if err != nil {
		return err
	}

	dropUSD := r.Option(plan{dropUnused: true}.name()).SavedUSD
	dropped, jobs := s.dropsByJob(all, dropUSD, s.source.OriginOf)

	files, err := s.files(p, all, to, jobs, dropUSD)
	if err != nil {
		return err
	}

	servers := s.servers(p, all)

	emitted := &Emitted{Series: int64(math.Round(servers[0].promised + dropped.Unreached))}
	if len(servers) > 1 {
		emitted.StoreSeries = int64(math.Round(servers[1].promised + dropped.Unreached))
	}

	notes := slices.Concat(drops.Notes(jobs, s.source.Matchers), s.needs(p, all), dropped.Caveats())

	advice := drops.Advice{Guide: s.guide(chosen, emitted, notes), Files: files, Waived: r.Gaps}
	if advice.Run, err = s.source.Queries.Recorded(drops.RunOf(jobs, s.Inputs, r.Gaps)); err != nil {
		return err
	}

	if emitted.Files, err = to.folder().Write(advice); err != nil {
		return err
	}

	r.Emitted = emitted

	return nil
}

// files returns a plan's configuration. dropUSD is what dropping the unused metrics saves by itself.
func (s *study) files(p plan, all []reduced, to Destination, jobs []drops.Job, dropUSD float64) (files []audit.File, err error) {
	if s.Fleet != nil && len(to.Targets) == 0 {
		to.Targets = []string{DefaultTarget}
	}

	_, trialJobs := s.dropsByJob(all, dropUSD, s.trialOrigin)

	var config prometheusConfig
	if config.ScrapeConfigs, err = s.scrapeConfigs(p, trialJobs, to.Targets); err != nil {
		return nil, err
	}

	add := func(name string, document any, notes []string) {
		text, failure := drops.Encode(document)
		files = append(files, audit.File{Name: name, Data: slices.Concat(drops.Comment(notes), []byte(fileHeading), text)})
		err = errors.Join(err, failure)
	}

	if p.window > 0 || s.forwards(p) {
		config.RuleFiles = []string{rulesFile}
		config.RemoteWrite = s.forwarding(all, cmp.Or(to.StoreURL, DefaultStoreURL), s.interval(p))

		add(rulesFile, rulefmt.RuleGroups{Groups: []rulefmt.RuleGroup{s.recordingRules(p, all)}}, s.needs(p, all))
		add(storeFile, prometheusConfig{}, nil)
	}
	add(scraperFile, config, slices.Concat([]string{"This " + s.useOfConfig()}, drops.Notes(trialJobs, s.source.Matchers), s.needs(p, all)))

	if len(jobs) > 0 {
		more, failure := drops.Files(jobs, s.source.Matchers)
		files, err = append(files, more...), errors.Join(err, failure)
	}

	if s.Fleet != nil && p.aggregates() {
		files = append(files, audit.File{Name: flagsFile, Data: []byte("--labels=" + s.nodeLabels(p) + "\n")})
	}

	return files, err
}

// useOfConfig says what the file for the server that scrapes is for. It goes on from the file's name.
func (s *study) useOfConfig() string {
	lacks := "discovery, rules and global settings"

	for name := range s.jobs.byName {
		if s.Fleet == nil && s.source.Configuration.Job(name).Unknown {
			lacks = "relabelling, discovery, rules and global settings"
		}
	}

	return "has all the changes in one file that Prometheus can load, to try them out. It lacks your own " + lacks +
		", so do not replace your configuration with it: copy the parts that you need."
}

// nodeLabels returns the value of --labels that leaves out a plan's.
func (s *study) nodeLabels(p plan) string {
	kept := slices.DeleteFunc(s.Fleet.Labels.Names(), func(name string) bool {
		return slices.Contains(p.without, metrics.ExportedName(name))
	})

	return cmp.Or(strings.Join(kept, ","), "none")
}
