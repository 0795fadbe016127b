package autoscaler

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
)

// LoadStudy is [spec.Load] for files that may hold autoscalers, each of which becomes a ruleset.
// If there are no pipelines, it adds made-up ones that suit the autoscalers.
//
// Chosen names the rulesets that the user asked for, if any. LoadStudy returns those to
// run over every pipeline, or none if each pipeline is to run under the one that it names.
func LoadStudy(stdin io.Reader, paths, chosen []string) (docs *spec.Documents, rulesets []string, err error) {
	docs, manifests, err := loadBoth(stdin, paths)
	if err != nil || !manifests.found() {
		return docs, chosen, err
	}

	if err := manifests.link().Err(); err != nil && len(docs.Rulesets)+len(docs.Pipelines)+len(docs.Sets) == 0 {
		return nil, nil, err
	}

	for _, refused := range manifests.Refused {
		docs.Warn("skipped " + refused.Error())
	}

	s := &study{docs: docs, chosen: chosen, autoscalers: manifests.Autoscalers, names: rulesetNames(manifests.Autoscalers)}
	s.avoidTakenNames()

	switch {
	case len(s.autoscalers) == 0:
	case len(docs.Pipelines)+len(docs.Sets) > 0:
		s.overOwnPipelines()
	default:
		err = s.overExamples()
	}

	return docs, s.chosen, err
}

func loadBoth(stdin io.Reader, paths []string) (*spec.Documents, *Manifests, error) {
	manifests := newManifests()

	docs, err := spec.LoadAmong(stdin, func(file string, text []byte) bool {
		_ = manifests.read(file, bytes.NewReader(text)) // these bytes have been read once without fault

		return manifests.found()
	}, paths...)

	return docs, manifests, err
}

// ErrNoPipelines is the error of [LoadBeside] for files that hold none.
var ErrNoPipelines = errors.New("the files hold no pipelines")

// LoadBeside returns the pipelines that stand beside an autoscaler in its files, with its ruleset as [LoadStudy] would add it.
// Beside an environment it adds those of the other workloads' autoscalers too, which other members may run.
// It also returns what translates, for those pipelines, a version of the autoscaler with other settings.
func LoadBeside(stdin io.Reader, paths []string, a *Autoscaler) (*spec.Documents, func(*Autoscaler) *Translation, error) {
	docs, manifests, err := loadBoth(stdin, paths)
	if err != nil {
		return nil, nil, err
	}

	if len(docs.Pipelines)+len(docs.Sets) == 0 {
		return nil, nil, ErrNoPipelines
	}

	all := append([]*Autoscaler{a}, slices.DeleteFunc(manifests.link().Autoscalers, func(other *Autoscaler) bool {
		return len(docs.Environments) == 0 || other.WorkloadKey() == a.WorkloadKey()
	})...)

	s := &study{docs: docs, autoscalers: all, names: rulesetNames(all)}
	s.avoidTakenNames()
	s.chosen = s.names[:1]
	sync := s.overOwnPipelines()

	return docs, func(version *Autoscaler) *Translation { return convert(version, s.names[0], sync) }, nil
}

// Example returns the autoscaler's ruleset, and the made-up pipelines that [LoadStudy] gives it if it comes alone.
func Example(a *Autoscaler) (*spec.Documents, error) {
	t := convert(a, rulesetName(a.Name), DefaultSyncPeriod)
	set, _, err := t.example()

	return &spec.Documents{Rulesets: []spec.Ruleset{t.Ruleset}, Sets: []spec.PipelineSet{set}}, err
}

func (m *Manifests) found() bool { return len(m.Autoscalers)+len(m.Refused) > 0 }

// A study adds autoscalers to documents.
type study struct {
	docs        *spec.Documents
	chosen      []string
	autoscalers []*Autoscaler
	names       []string
}

// avoidTakenNames lets a manifest stand beside the ruleset that was converted from it.
func (s *study) avoidTakenNames() {
	for i := range s.names {
		for slices.ContainsFunc(s.docs.Rulesets, func(r spec.Ruleset) bool { return r.Metadata.Name == s.names[i] }) {
			s.names[i] += ".manifest"
		}
	}
}

func (s *study) translate(syncPeriod time.Duration) (translations []*Translation) {
	for i, a := range s.autoscalers {
		t := convert(a, s.names[i], syncPeriod)
		translations, s.docs.Rulesets = append(translations, t), append(s.docs.Rulesets, t.Ruleset)
	}

	return translations
}

// convert translates a for a pipeline that a person writes: one item of the pipeline's queue is one item of a backlog.
func convert(a *Autoscaler, name string, syncPeriod time.Duration) *Translation {
	t := Translate(a, Options{SyncPeriod: syncPeriod, WholeItems: true, MissingFails: true})
	t.Ruleset.Metadata.Name = name

	return t
}

// overOwnPipelines returns the sync period, which is the pipelines' shortest round.
func (s *study) overOwnPipelines() time.Duration {
	running, shortest := slices.Clone(s.chosen), int64(math.MaxInt64)

	s.docs.EachSpec(func(p *spec.PipelineSpec) {
		shortest = min(shortest, p.Simulation.RoundSeconds())

		if len(s.chosen) == 0 {
			running = append(running, p.Ruleset)
		}
	})

	for _, set := range s.docs.Sets {
		if set.Spec.Canary != nil && len(s.chosen) == 0 {
			running = append(running, set.Spec.Canary.Ruleset)
		}
	}

	for i, t := range s.translate(time.Duration(shortest) * time.Second) {
		if slices.Contains(running, s.names[i]) {
			s.docs.Warn(fmt.Sprintf("%s: %s", s.names[i], strings.Join(slices.Concat(t.units, t.assumed), " ")))
		} else if len(s.chosen) == 0 {
			s.docs.Warn(fmt.Sprintf("no pipeline names the ruleset %q, so %s %s is not run", s.names[i], t.a.Kind, t.a.ID()))
		}
	}

	if time.Duration(shortest)*time.Second != DefaultSyncPeriod {
		s.docs.Warn(fmt.Sprintf("an autoscaler syncs once per round, here every %d s; "+
			"for Kubernetes's default, set simulation.roundLength to 15s", shortest))
	}

	return time.Duration(shortest) * time.Second
}

// overExamples gives the versions of one workload's autoscaler the same pipelines, and otherwise gives each its own.
func (s *study) overExamples() error {
	all := s.translate(DefaultSyncPeriod)
	notChosen := func(t *Translation) bool { return !slices.Contains(s.chosen, t.Ruleset.Metadata.Name) }

	translations := slices.DeleteFunc(slices.Clone(all), notChosen)
	if len(translations) == 0 {
		translations = all
	}

	if !slices.ContainsFunc(translations, func(t *Translation) bool { return !t.a.sharesLoadWith(translations[0].a) }) {
		return s.overOneExample(slices.MaxFunc(translations, func(a, b *Translation) int { return cmp.Compare(len(a.Inputs), len(b.Inputs)) }))
	}

	if len(s.chosen) > 0 || len(s.docs.Rulesets) > len(all) {
		return errors.New("the autoscalers scale different workloads or on different metrics, so no made-up load suits all the rulesets; " +
			"give one workload's manifests, or a Pipeline")
	}

	for _, t := range translations {
		set, _, err := t.example()
		if err != nil {
			s.docs.Warn("skipped " + err.Error())
		} else {
			s.docs.Sets = append(s.docs.Sets, set)
		}
	}

	s.docs.Warn("no pipeline was given, so each autoscaler runs on a made-up day of load that suits its own target and range; " +
		backtestInstead)

	return nil
}

const backtestInstead = "a backtest replays the real load"

func (s *study) overOneExample(t *Translation) error {
	set, description, err := t.example()
	if err != nil {
		return err
	}

	s.docs.Sets = append(s.docs.Sets, set)
	s.docs.Warn("no pipeline was given, so the load is made up: " + description + "; " + backtestInstead)

	if len(s.chosen) == 0 {
		// The manifests come first, since a study measures the others against the first.
		s.chosen = slices.Clone(s.names)

		for _, ruleset := range s.docs.Rulesets[:len(s.docs.Rulesets)-len(s.names)] {
			s.chosen = append(s.chosen, ruleset.Metadata.Name)
		}
	}

	return nil
}

func (a *Autoscaler) sharesLoadWith(b *Autoscaler) bool {
	mine, theirs := a.LoadMetric(), b.LoadMetric()

	return a.Namespace == b.Namespace && a.Workload.Name == b.Workload.Name &&
		mine.Backlog == theirs.Backlog && (mine.Backlog || mine.Name == theirs.Name)
}
