package ruletest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

// A library is what a file's tests can name: the contents of its files, and then what is built in.
type library struct {
	docs *spec.Documents
	// subjects are those of the files.
	subjects []Subject
	// refused says why some autoscalers are not among them.
	refused error
}

func loadLibrary(l strictyaml.Locator, files []string, read Reader) (*library, error) {
	paths := make([]string, len(files))

	for i, file := range files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(l.Find("").File), file)
		}

		if _, err := os.Stat(file); err != nil {
			return nil, l.Errorf(path("files").Item(i), "%w; a path is relative to the file of tests", err)
		}

		paths[i] = file
		if file == "-" {
			paths[i] = "./-"
		}
	}

	var otherFiles []string

	docs, err := spec.LoadAmong(nil, func(file string, _ []byte) bool {
		otherFiles = append(otherFiles, file)

		return true
	}, paths...)
	if err != nil {
		return nil, err
	}

	others, refused, err := read(otherFiles)
	if err != nil {
		return nil, err
	}

	return &library{docs: docs, subjects: append(subjectsOf(docs.Rulesets), others...), refused: refused}, nil
}

func namesOf(subjects []Subject) (names []string) {
	for _, s := range subjects {
		names = append(names, s.Name)
	}

	return names
}

// subject finds a ruleset or an autoscaler by name. With no name, it must be the only one of the files.
func (lib *library) subject(name string) (Subject, error) {
	isOther := func(s Subject) bool { return name != "" && s.Name != name }
	found := slices.DeleteFunc(slices.Clone(lib.subjects), isOther)
	known := append(namesOf(lib.subjects), spec.BuiltinNames()...)

	switch {
	case lib.refused != nil && (name == "" || len(found) == 0):
		return Subject{}, lib.refused
	case len(found) == 1:
		return found[0], nil
	case name == "":
		return Subject{}, fmt.Errorf("name the ruleset to test; choose from %s", strings.Join(known, ", "))
	case len(found) > 1:
		return Subject{}, fmt.Errorf("the files hold both a Ruleset and an autoscaler named %q; list only one of them", name)
	}

	if builtin := slices.DeleteFunc(subjectsOf(spec.BuiltinRulesets()), isOther); len(builtin) > 0 {
		return builtin[0], nil
	}

	return Subject{}, fmt.Errorf("unknown ruleset %q%s", name, hint.For(name, known))
}

// pipelines returns the documents of a Pipeline, a PipelineSet or one of a set's members, and their spec.
func (lib *library) pipelines(name string) (spec.Documents, *spec.PipelineSpec, error) {
	var known []string

	for _, p := range lib.docs.Pipelines {
		if p.Metadata.Name == name {
			return spec.Documents{Pipelines: []spec.Pipeline{p}}, &p.Spec, nil
		}

		known = append(known, p.Metadata.Name)
	}

	setName, index, isMember := spec.SplitMemberName(name)

	for _, set := range append(slices.Clone(lib.docs.Sets), spec.DefaultSet()) {
		known = append(known, set.Metadata.Name)

		switch {
		case set.Metadata.Name == name:
			return spec.Documents{Sets: []spec.PipelineSet{set}}, &set.Spec.Template.Spec, nil
		case isMember && set.Metadata.Name == setName && index < set.Spec.Count:
			member := set.Member(index)

			return spec.Documents{Pipelines: []spec.Pipeline{member}}, &member.Spec, nil
		}
	}

	return spec.Documents{}, nil, fmt.Errorf("unknown pipeline %q%s", name, hint.For(name, known))
}
