package tune

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Subject is the autoscalers or the ruleset that a search is about.
type Subject struct {
	// Autoscalers each scale another workload. For a ruleset there is a stand-in, whose one metric is named demand.
	Autoscalers []*autoscaler.Autoscaler
	// Ruleset is nil for autoscalers.
	Ruleset *spec.Ruleset

	// Files hold them. One may be [input.Stdin].
	Files []string
	// Documents are those that a ruleset, or an autoscaler that is tuned on pipelines, was read with.
	Documents *spec.Documents

	paths []string
	// inForce has, for each of the autoscalers that is a proposal, the one that ran.
	inForce map[*autoscaler.Autoscaler]*autoscaler.Autoscaler
	// refused says why the files' other autoscalers cannot be tuned, if no name has left them out.
	refused []error
	// stdin is kept, since it is read as manifests, as documents, and as the file to edit.
	stdin []byte
}

// Find returns the autoscalers that the files at paths hold or, if they hold none, their ruleset. Names choose among them all.
func Find(stdin io.Reader, paths []string, names ...string) (_ *Subject, err error) {
	s := &Subject{paths: paths}

	if slices.Contains(paths, "-") {
		if s.stdin, err = io.ReadAll(stdin); err != nil {
			return nil, fmt.Errorf("read standard input: %w", err)
		}
	}

	manifests, err := autoscaler.Load(bytes.NewReader(s.stdin), paths...)
	if err != nil {
		return nil, err
	}

	if len(manifests.Autoscalers) == 0 && len(manifests.Refused) == manifests.Unreadable {
		return s, s.findRuleset(names)
	}

	if err := manifests.Err(); err != nil {
		return nil, err
	}

	if s.Autoscalers, err = choose(manifests.Autoscalers, names, (*autoscaler.Autoscaler).ID); err != nil {
		if s.findRuleset(names) == nil {
			return s, nil
		}

		return nil, errors.Join(append(manifests.Refused, err)...)
	}

	if len(names) == 0 {
		s.refused = manifests.Refused
	}

	if err := s.pairVersions(); err != nil {
		return nil, err
	}

	s.Files = slices.Compact(slices.Sorted(slices.Values(namesOf(s.Autoscalers, func(a *autoscaler.Autoscaler) string { return a.File }))))

	return s, nil
}

// pairVersions leaves one autoscaler for each workload. Of two, the first was in force, and the second is the proposal to tune.
func (s *Subject) pairVersions() error {
	all, places := s.Autoscalers, map[[3]string]int{}
	s.Autoscalers, s.inForce = nil, map[*autoscaler.Autoscaler]*autoscaler.Autoscaler{}

	sameMetric := func(a, b autoscaler.Metric) bool {
		return a.Kind == b.Kind && a.Name == b.Name && a.Container == b.Container && a.TargetType == b.TargetType
	}

	for _, a := range all {
		key := a.WorkloadKey()

		place, seen := places[key]
		if !seen {
			places[key], s.Autoscalers = len(s.Autoscalers), append(s.Autoscalers, a)

			continue
		}

		first := s.Autoscalers[place]
		if s.inForce[first] != nil || first.ID() != a.ID() || !slices.EqualFunc(first.Metrics, a.Metrics, sameMetric) {
			return a.Blame(fmt.Errorf("%s (%s:%d) scales %s %s too; give today's manifest, and at most one proposal with its name and its metrics",
				first.ID(), first.File, first.Line, a.Workload.Kind, a.Workload.Name))
		}

		s.Autoscalers[place], s.inForce[a] = a, first
	}

	return nil
}

func (s *Subject) findRuleset(names []string) (err error) {
	if s.Documents, _, err = autoscaler.LoadStudy(bytes.NewReader(s.stdin), s.paths, nil); err != nil {
		return err
	}

	// A ruleset with no file is the translation of an autoscaler, which a neighbour may run.
	isNoChoice := func(r spec.Ruleset) bool {
		return len(names) == 0 && len(r.Spec.Params) == 0 || s.Documents.FileOf(r.Header) == ""
	}
	nameOf := func(r spec.Ruleset) string { return r.Metadata.Name }

	rulesets := slices.DeleteFunc(slices.Clone(s.Documents.Rulesets), isNoChoice)
	if len(rulesets) == 0 {
		return errors.New("the files hold no HorizontalPodAutoscaler, no ScaledObject and no Ruleset with params")
	}

	if rulesets, err = choose(rulesets, names, nameOf); err != nil {
		return err
	}

	if len(rulesets) > 1 {
		return setting.Errorf("a search tunes one ruleset at a time, and the files hold %s; choose with {name}",
			report.SomeOf(namesOf(rulesets, nameOf), 5))
	}

	ruleset := rulesets[0]
	s.Ruleset, s.Files = &ruleset, []string{s.Documents.FileOf(ruleset.Header)}
	s.Autoscalers = []*autoscaler.Autoscaler{{
		Kind: autoscaler.KindHPA, Name: ruleset.Metadata.Name, Min: 1, Max: spec.MaxWorkers,
		Workload: autoscaler.Workload{Kind: "Deployment", Name: ruleset.Metadata.Name},
		Metrics:  []autoscaler.Metric{{Kind: autoscaler.External, Name: "demand", TargetType: autoscaler.AverageValue}},
	}}

	return nil
}

func namesOf[T any](all []T, nameOf func(T) string) (names []string) {
	for _, each := range all {
		names = append(names, nameOf(each))
	}

	return names
}

// choose returns those that have one of the names, with or without a namespace. With no names it returns all.
func choose[T any](all []T, names []string, nameOf func(T) string) ([]T, error) {
	isNamed := func(each T, name string) bool {
		return nameOf(each) == name || strings.HasSuffix(nameOf(each), "/"+name)
	}

	for _, name := range names {
		if !slices.ContainsFunc(all, func(each T) bool { return isNamed(each, name) }) {
			return nil, setting.Errorf("{name} %s is none of %s", name, report.SomeOf(namesOf(all, nameOf), 5))
		}
	}

	return slices.DeleteFunc(slices.Clone(all), func(each T) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return isNamed(each, name) })
	}), nil
}

// edited returns the subject's one file with the best settings of its searches, and a record of the gaps that were waived.
// Nothing else changes.
func (s *Subject) edited(tunings ...*Tuning) (text []byte, err error) {
	text = s.stdin
	if s.Files[0] != input.Stdin {
		if text, err = os.ReadFile(s.Files[0]); err != nil {
			return nil, err
		}
	}

	// A manifest is found by its line, which an edit above it would move.
	tunings = slices.SortedFunc(slices.Values(tunings), func(a, b *Tuning) int { return cmp.Compare(b.line, a.line) })

	waived := map[string][]string{}

	for _, t := range tunings {
		waived[t.Name] = t.Gaps.Waived()

		if t.Improved {
			if text, err = t.space.edit(text, t.winner); err != nil {
				return nil, err
			}
		}
	}

	return autoscaler.NoteWaivers(text, waived)
}
