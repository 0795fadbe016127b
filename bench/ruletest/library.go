package ruletest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

// A library is what a file's tests can name: the contents of its files, and then what is built in.
type library struct {
	docs *spec.Documents
	// subjects are those of the files.
	subjects []subject
	// refused says why some autoscalers are not among them.
	refused error
}

// A subject is what a test is about: a ruleset, or an autoscaler that becomes one.
type subject struct {
	name       string
	ruleset    spec.Ruleset
	autoscaler *autoscaler.Autoscaler
}

func loadLibrary(l strictyaml.Locator, files []string) (*library, error) {
	paths := make([]string, len(files))

	for i, file := range files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(l.Find("").File), file)
		}

		if _, err := os.Stat(file); err != nil {
			return nil, l.Errorf(path("files").Item(i), "%w; a path is relative to the file of tests", err)
		}

		if paths[i] = file; file == "-" {
			paths[i] = "./-"
		}
	}

	var manifestFiles []string

	docs, err := spec.LoadAmong(nil, func(file string, _ []byte) bool {
		manifestFiles = append(manifestFiles, file)

		return true
	}, paths...)
	if err != nil {
		return nil, err
	}

	manifests, err := autoscaler.Load(nil, manifestFiles...)
	if err != nil {
		return nil, err
	}

	lib := &library{docs: docs, subjects: subjectsOf(docs.Rulesets), refused: errors.Join(manifests.Refused...)}
	for i, name := range autoscaler.Names(manifests.Autoscalers) {
		lib.subjects = append(lib.subjects, subject{name: name, autoscaler: manifests.Autoscalers[i]})
	}

	return lib, nil
}

func subjectsOf(rulesets []spec.Ruleset) (subjects []subject) {
	for _, ruleset := range rulesets {
		subjects = append(subjects, subject{name: ruleset.Metadata.Name, ruleset: ruleset})
	}

	return subjects
}

func namesOf(subjects []subject) (names []string) {
	for _, s := range subjects {
		names = append(names, s.name)
	}

	return names
}

// subject finds a ruleset or an autoscaler by name. With no name, it must be the only one of the files.
func (lib *library) subject(name string) (subject, error) {
	isOther := func(s subject) bool { return name != "" && s.name != name }
	found := slices.DeleteFunc(slices.Clone(lib.subjects), isOther)

	switch {
	case lib.refused != nil && (name == "" || len(found) == 0):
		return subject{}, lib.refused
	case len(found) == 1:
		return found[0], nil
	case name == "":
		return subject{}, fmt.Errorf("name the ruleset to test; choose from %s", strings.Join(append(namesOf(lib.subjects), spec.BuiltinNames()...), ", "))
	case len(found) > 1:
		return subject{}, fmt.Errorf("the files hold both a Ruleset and an autoscaler named %q; list only one of them", name)
	}

	if builtin := slices.DeleteFunc(subjectsOf(spec.BuiltinRulesets()), isOther); len(builtin) > 0 {
		return builtin[0], nil
	}

	return subject{}, fmt.Errorf("unknown ruleset %q%s", name, hint.For(name, append(namesOf(lib.subjects), spec.BuiltinNames()...)))
}

// pipelines returns the documents of a Pipeline, a PipelineSet or one of a set's members, and their spec.
func (lib *library) pipelines(name string) (spec.Documents, *spec.PipelineSpec, error) {
	var known []string

	for _, p := range lib.docs.Pipelines {
		if known = append(known, p.Metadata.Name); p.Metadata.Name == name {
			return spec.Documents{Pipelines: []spec.Pipeline{p}}, &p.Spec, nil
		}
	}

	setName, index, isMember := spec.SplitMemberName(name)

	for _, set := range append(slices.Clone(lib.docs.Sets), spec.DefaultSet()) {
		switch known = append(known, set.Metadata.Name); {
		case set.Metadata.Name == name:
			return spec.Documents{Sets: []spec.PipelineSet{set}}, &set.Spec.Template.Spec, nil
		case isMember && set.Metadata.Name == setName && index < set.Spec.Count:
			member := set.Member(index)

			return spec.Documents{Pipelines: []spec.Pipeline{member}}, &member.Spec, nil
		}
	}

	return spec.Documents{}, nil, fmt.Errorf("unknown pipeline %q%s", name, hint.For(name, known))
}
