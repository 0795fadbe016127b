// Package ruletest runs files of tests for rulesets and autoscaler manifests.
//
// A test gives the inputs round by round, or names a pipeline or an environment. Either way the
// ruleset runs on the engine that studies and fleets use, the totals of a pipeline
// are those of compare, and its verdict is that of explain. A file is checked
// whole before any test runs, so a misspelt name is never a test that passes.
package ruletest

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/internal/strictyaml"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

type path = strictyaml.Path

// A writtenFile is one YAML document of tests.
type writtenFile struct {
	// Files hold rulesets, autoscalers and pipelines, and are relative to the file of tests.
	Files   []string      `json:"files"`
	Ruleset string        `json:"ruleset"`
	Tests   []writtenTest `json:"tests" required:"true"`
}

type writtenTest struct {
	Name    string   `json:"name" required:"true"`
	Ruleset string   `json:"ruleset"`
	Params  literals `json:"params"`
	// Memory replaces the initial values of cells.
	Memory      literals       `json:"memory"`
	Pipeline    string         `json:"pipeline"`
	Environment string         `json:"environment"`
	RoundLength spec.Duration  `json:"roundLength"`
	Rounds      []writtenRound `json:"rounds"`
	Expect      struct {
		Totals  literals       `json:"totals"`
		Verdict writtenVerdict `json:"verdict"`
	} `json:"expect"`
}

type writtenRound struct {
	At     *int64   `json:"at" range:"0,1000000"`
	Repeat int64    `json:"repeat" range:"1,1000000"`
	Input  literals `json:"input"`
	Expect struct {
		Actions []string `json:"actions"`
		Rules   []string `json:"rules"`
		Workers literal  `json:"workers"`
		Fields  literals `json:"fields"`
		Memory  literals `json:"memory"`
		Values  literals `json:"values"`
	} `json:"expect"`
}

type writtenVerdict string

func (writtenVerdict) Choices() []string {
	return []string{"settles", "oscillates", "stuck", "collapses", "starved", "undersized"}
}

func scalarReader(target any) func(*yaml.Node) error {
	switch typed := target.(type) {
	case *literal:
		return func(node *yaml.Node) error {
			typed.node = node

			return nil
		}
	case *spec.Duration:
		return func(node *yaml.Node) error { return typed.UnmarshalJSON([]byte(node.Value)) }
	default:
		return nil
	}
}

// A Suite is tests that are ready to run.
type Suite struct {
	tests []*test
	// Warnings say where the files that the tests name may not mean what their author intends.
	Warnings []string
}

// Load reads the files of tests at paths, and the files that they name. A path is a file, a folder with its subfolders, or "-" for stdin.
// It keeps the tests whose names match only. Every error is a fault in one of the files, or says that no test is left.
func Load(stdin io.Reader, paths []string, only *regexp.Regexp, read Reader) (*Suite, error) {
	suite := &Suite{}
	l := loader{Suite: suite, read: read, libraries: map[string]*library{}, warned: map[string]bool{}}

	if err := yamlfile.ReadEach(stdin, paths, l.readFile); err != nil {
		return nil, err
	}

	if len(suite.tests) == 0 {
		return nil, fmt.Errorf("no file in %s has the key tests", strings.Join(paths, " or "))
	}

	suite.tests = slices.DeleteFunc(suite.tests, func(t *test) bool { return !only.MatchString(t.name) })
	if len(suite.tests) == 0 {
		return nil, setting.Errorf("{run} %s matches the name of no test", only)
	}

	return suite, nil
}

// A loader fills a suite. It gives each warning once.
type loader struct {
	*Suite

	read Reader
	// libraries are shared by the files of tests that name the same paths.
	libraries map[string]*library
	warned    map[string]bool
}

// readFile passes over what is not meant as tests, if the file is in a folder.
func (l *loader) readFile(file input.File, r io.Reader) error {
	before := len(l.tests)

	named, empty := strings.Contains(filepath.Base(file.Path), "_test."), true

	for doc, err := range strictyaml.Documents(file.Path, r, strictyaml.Options{Scalar: scalarReader}) {
		empty = false

		if err == nil && (!file.InFolder || isMeantAsTests(doc, named)) {
			err = l.add(doc)
		}

		if err != nil {
			return err
		}
	}

	if len(l.tests) == before && (!file.InFolder || named && empty) {
		return input.Position{File: file.Path}.Errorf("the file holds no tests")
	}

	return nil
}

// isMeantAsTests does not go by the key tests alone, so that a slip in it is an error, and skips no test.
func isMeantAsTests(doc *strictyaml.Document, namedAsTests bool) bool {
	switch {
	case doc.HasAny("rule_files", "suite", "templates"): // promtool's tests, and helm-unittest's
		return false
	case doc.HasAny("tests"):
		return true
	default:
		return !doc.HasAny("kind") && (namedAsTests || doc.HasAny("test") && doc.HasAny("file", "files", "ruleset"))
	}
}

func (l *loader) add(doc *strictyaml.Document) error {
	if kind, _ := doc.Peek("kind"); kind != "" { // Decode reports the same error
		return doc.Find("kind").Errorf("this is a %s, and not a file of tests; "+
			"write the tests in another file, which lists this one under files", kind)
	}

	var written writtenFile
	if err := doc.Decode(&written); err != nil {
		return err
	}

	library, err := l.libraryOf(doc.Locator, written.Files)
	if err != nil {
		return err
	}

	for i := range written.Tests {
		b := builder{Locator: doc.Locator, at: path("tests").Item(i), written: &written.Tests[i], library: library}

		test, err := b.build(written.Ruleset)
		if err != nil {
			return err
		}

		l.tests = append(l.tests, test)

		for _, warning := range b.warnings {
			if !l.warned[warning] {
				l.warned[warning] = true
				l.Warnings = append(l.Warnings, warning)
			}
		}
	}

	return nil
}

func (l *loader) libraryOf(at strictyaml.Locator, files []string) (*library, error) {
	paths, err := pathsOf(at, files)
	if err != nil {
		return nil, err
	}

	key := strings.Join(paths, "\x00")
	if l.libraries[key] == nil {
		l.libraries[key], err = loadLibrary(paths, l.read)
	}

	return l.libraries[key], err
}
