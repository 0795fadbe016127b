package ruletest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

// A library is what a file's tests can name: the contents of its files, and then what is built in.
type library struct {
	docs *spec.Documents
	// subjects are those of the files, and byName has the built-in ones too, where the files leave their names free.
	subjects []Subject
	byName   map[string][]Subject
	// refused says why some autoscalers are not among them.
	refused error

	pipelinesByName map[string]*spec.Pipeline
	setsByName      map[string]*spec.PipelineSet
	// warned says that a test has given the documents' warnings.
	warned bool

	// variants are shared by the tests, since compiling costs far more than the rest of a test.
	variants map[variantKey]variant
}

// A variant is a subject, compiled with its own params.
type variant struct {
	Translation

	compiled *controller.Ruleset
}

// A variantKey has all that a test can change of its subject which needs compiling again.
type variantKey struct {
	subject     string
	roundLength time.Duration
	// memory lists the initial values that are replaced.
	memory string
}

// pathsOf finds the files that a file of tests names.
func pathsOf(l strictyaml.Locator, files []string) ([]string, error) {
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

	return paths, nil
}

func loadLibrary(paths []string, read Reader) (*library, error) {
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

	lib := &library{docs: docs, subjects: append(subjectsOf(docs.Rulesets), others...), refused: refused, variants: map[variantKey]variant{}}
	lib.index()

	return lib, nil
}

func (lib *library) index() {
	lib.byName, lib.pipelinesByName, lib.setsByName = map[string][]Subject{}, map[string]*spec.Pipeline{}, map[string]*spec.PipelineSet{}

	for _, s := range lib.subjects {
		lib.byName[s.Name] = append(lib.byName[s.Name], s)
	}

	// An autoscaler that was refused may have had the name of a built-in ruleset.
	for _, s := range subjectsOf(spec.BuiltinRulesets()) {
		if lib.refused == nil && lib.byName[s.Name] == nil {
			lib.byName[s.Name] = []Subject{s}
		}
	}

	for _, p := range lib.docs.Pipelines {
		lib.pipelinesByName[p.Metadata.Name] = &p
	}

	for _, set := range slices.Concat([]spec.PipelineSet{spec.DefaultSet()}, lib.docs.Sets) {
		lib.setsByName[set.Metadata.Name] = &set
	}
}

// subject finds a ruleset or an autoscaler by name. With no name, it must be the only one of the files.
func (lib *library) subject(name string) (Subject, error) {
	found := lib.byName[name]
	if name == "" {
		found = lib.subjects
	}

	switch {
	case lib.refused != nil && (name == "" || len(found) == 0):
		return Subject{}, lib.refused
	case len(found) == 1:
		return found[0], nil
	case name == "":
		return Subject{}, fmt.Errorf("name the ruleset to test; choose from %s", strings.Join(lib.subjectNames(), ", "))
	case len(found) > 1:
		return Subject{}, fmt.Errorf("the files hold both a Ruleset and an autoscaler named %q; list only one of them", name)
	default:
		return Subject{}, fmt.Errorf("unknown ruleset %q%s", name, hint.For(name, lib.subjectNames()))
	}
}

func (lib *library) subjectNames() (names []string) {
	for _, s := range lib.subjects {
		names = append(names, s.Name)
	}

	return append(names, spec.BuiltinNames()...)
}

// variant compiles what translate returns, once for each key.
func (lib *library) variant(key variantKey, translate func() Translation) (v variant, err error) {
	if known, found := lib.variants[key]; found {
		return known, nil
	}

	v.Translation = translate()
	if v.compiled, err = v.Ruleset.Compile(); err != nil {
		return variant{}, err
	}

	// Compiling has found the types of params that kubectl wrote as integers.
	v.Ruleset.Spec.Params = v.compiled.Params()
	lib.variants[key] = v

	return v, nil
}

// pipelines returns the documents of a Pipeline, a PipelineSet or one of a set's members, and their spec, which is nil if there is none.
func (lib *library) pipelines(name string) (spec.Documents, *spec.PipelineSpec) {
	if p := lib.pipelinesByName[name]; p != nil {
		return spec.Documents{Pipelines: []spec.Pipeline{*p}}, &p.Spec
	}

	if set := lib.setsByName[name]; set != nil {
		return spec.Documents{Sets: []spec.PipelineSet{*set}}, &set.Spec.Template.Spec
	}

	setName, index, isMember := spec.SplitMemberName(name)
	if set := lib.setsByName[setName]; isMember && set != nil && index < set.Spec.Count {
		member := set.Member(index)

		return spec.Documents{Pipelines: []spec.Pipeline{member}}, &member.Spec
	}

	return spec.Documents{}, nil
}

// setOf returns the name of the set that [library.pipelines] finds a name in, or "" for a Pipeline.
func (lib *library) setOf(name string) string {
	switch set, _, _ := spec.SplitMemberName(name); {
	case lib.pipelinesByName[name] != nil:
		return ""
	case lib.setsByName[name] != nil:
		return name
	default:
		return set
	}
}

func (lib *library) unknownPipeline(name string) error {
	if slices.ContainsFunc(lib.docs.Environments, func(e spec.Environment) bool { return e.Metadata.Name == name }) {
		return fmt.Errorf("%q is an Environment; write environment: %[1]s", name)
	}

	known := slices.Concat(slices.Sorted(maps.Keys(lib.pipelinesByName)), slices.Sorted(maps.Keys(lib.setsByName)))

	return fmt.Errorf("unknown pipeline %q%s", name, hint.For(name, known))
}

// takeWarnings returns the documents' warnings, which are all about pipelines, to the first test that asks.
func (lib *library) takeWarnings() []string {
	if lib.warned {
		return nil
	}

	lib.warned = true

	return lib.docs.Warnings()
}
