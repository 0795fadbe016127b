package tune

import (
	"bytes"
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

// A Subject is the autoscaler or the ruleset that a search is about.
type Subject struct {
	// Autoscaler is the one whose history is read. For a ruleset it is a stand-in, whose one metric is named demand.
	Autoscaler *autoscaler.Autoscaler
	// Ruleset is nil for an autoscaler.
	Ruleset *spec.Ruleset

	// File holds it, or is [input.Stdin].
	File string
	// Documents are those that a ruleset was read with.
	Documents *spec.Documents

	// stdin is kept, since it is read as manifests, as documents, and as the file to edit.
	stdin []byte
}

// Find returns the autoscaler that the files at paths hold or, if they hold none, their ruleset. A name chooses among several.
func Find(stdin io.Reader, paths []string, name string) (_ *Subject, err error) {
	s := &Subject{}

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
		return s, s.findRuleset(paths, name)
	}

	if err := manifests.Err(); err != nil {
		return nil, err
	}

	if s.Autoscaler, err = chooseOne(manifests.Autoscalers, name, (*autoscaler.Autoscaler).ID); err != nil {
		return nil, errors.Join(append(manifests.Refused, err)...)
	}

	s.File = s.Autoscaler.File

	return s, nil
}

func (s *Subject) findRuleset(paths []string, name string) (err error) {
	if s.Documents, err = spec.Load(bytes.NewReader(s.stdin), paths...); err != nil {
		return err
	}

	isNoChoice := func(r spec.Ruleset) bool { return name == "" && len(r.Spec.Params) == 0 }

	rulesets := slices.DeleteFunc(slices.Clone(s.Documents.Rulesets), isNoChoice)
	if len(rulesets) == 0 {
		return errors.New("the files hold no HorizontalPodAutoscaler, no ScaledObject and no Ruleset with params")
	}

	ruleset, err := chooseOne(rulesets, name, func(r spec.Ruleset) string { return r.Metadata.Name })
	if err != nil {
		return err
	}

	s.Ruleset, s.File = &ruleset, s.Documents.FileOf(ruleset.Header)
	s.Autoscaler = &autoscaler.Autoscaler{
		Kind: autoscaler.KindHPA, Name: ruleset.Metadata.Name, Min: 1, Max: spec.MaxWorkers,
		Workload: autoscaler.Workload{Kind: "Deployment", Name: ruleset.Metadata.Name},
		Metrics:  []autoscaler.Metric{{Kind: autoscaler.External, Name: "demand", TargetType: autoscaler.AverageValue}},
	}

	return nil
}

// chooseOne returns the one that has a name, with or without its namespace, or else the only one.
func chooseOne[T any](all []T, name string, nameOf func(T) string) (chosen T, err error) {
	var names, matches []string

	for _, each := range all {
		own := nameOf(each)
		names = append(names, own)

		if name == "" || own == name || strings.HasSuffix(own, "/"+name) {
			chosen, matches = each, append(matches, own)
		}
	}

	switch {
	case len(matches) == 1:
		return chosen, nil
	case len(matches) == 0:
		return chosen, setting.Errorf("{name} %s is none of %s", name, report.SomeOf(names, 5))
	case len(slices.Compact(slices.Clone(matches))) == 1:
		return chosen, fmt.Errorf("the files hold %d versions of %s; give only today's", len(matches), matches[0])
	default:
		return chosen, setting.Errorf("a search tunes one at a time, and the files hold %s; choose with {name}", report.SomeOf(matches, 5))
	}
}

// Edited returns the subject's file with the best settings of a search, and with nothing else changed.
func (s *Subject) Edited(t *Tuning) (text []byte, err error) {
	text = s.stdin
	if s.File != input.Stdin {
		text, err = os.ReadFile(s.File)
	}

	if err != nil || !t.Improved {
		return text, err
	}

	return t.space.edit(text, t.winner)
}
