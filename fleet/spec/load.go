package spec

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/tracecsv"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// Documents are valid documents with distinct names, each kind in the order read.
type Documents struct {
	Rulesets     []Ruleset
	Pipelines    []Pipeline
	Sets         []PipelineSet
	Environments []Environment

	origins map[identity]origin
	// others is given each file that has other Kubernetes objects, and amongOthers is whether it has taken any.
	others      func(file string, text []byte) bool
	amongOthers bool
	// skippedKinds are those of other Kubernetes objects, and firstSkipped the error if there is nothing else.
	skippedKinds []string
	firstSkipped error
	skipped      int
	// strangers are other programs' files, which may lie beside documents, as may files of tests.
	// firstStranger is the error if there is nothing else.
	strangers     []string
	firstStranger error
	warnings      []string
	warned        map[string]bool
	// traces reads the files that documents name, while they are loaded.
	traces     *tracecsv.Reader
	traceFiles []string
}

type identity struct {
	kind Kind
	name string
}

// An origin is where a document gives its name, and where it names other documents.
type origin struct{ name, ruleset, canary, environment, feeds position }

// FileOf returns the name of the file that a document was read from, or "" if it was not read.
func (docs *Documents) FileOf(h Header) string {
	return docs.origins[identity{h.Kind, h.Metadata.Name}].name.File
}

// TraceFiles returns the files that the documents, which may be nil, named for their traces.
func (docs *Documents) TraceFiles() []string {
	if docs == nil {
		return nil
	}

	return docs.traceFiles
}

// Load reads the documents at paths. A path is a file, a folder (the .yaml, .yml and .json files in and beneath it), or "-" for stdin.
// Other Kubernetes objects, as in a rendered chart, and other programs' files in a folder are skipped with a warning.
func Load(stdin io.Reader, paths ...string) (*Documents, error) {
	return (&Documents{}).load(stdin, paths)
}

// LoadAmong is [Load] for a caller that reads other Kubernetes objects too. It gives others the
// contents of each file that has any. Once that returns true, skipping them is no warning and no error.
func LoadAmong(stdin io.Reader, others func(file string, text []byte) (taken bool), paths ...string) (*Documents, error) {
	return (&Documents{others: others}).load(stdin, paths)
}

func (docs *Documents) load(stdin io.Reader, paths []string) (*Documents, error) {
	docs.traces = &tracecsv.Reader{}
	defer func() { docs.traces = nil }()

	err := yamlfile.ReadEach(stdin, paths, func(file input.File, r io.Reader) error { return docs.read(file, filepath.Dir(file.Path), r) })
	if err != nil {
		return nil, err
	}

	return docs, docs.checkWhole()
}

// checkWhole checks what only all the files together can show.
func (docs *Documents) checkWhole() error {
	if docs.firstStranger != nil && len(docs.origins)+docs.skipped == 0 {
		return docs.firstStranger
	}

	if len(docs.strangers) > 0 {
		docs.warnings = append(docs.warnings, "skipped files that are not Watchbill's: "+report.SomeOf(docs.strangers, 5))
	}

	if docs.firstSkipped != nil && !docs.amongOthers {
		if len(docs.origins) == 0 {
			return docs.firstSkipped
		}

		docs.warnings = append(docs.warnings, "skipped objects that are not Watchbill's: "+strings.Join(docs.skippedKinds, ", "))
	}

	return docs.checkMemberNames()
}

func (docs *Documents) claimName(h *Header, l locator) error {
	id, here := identity{h.Kind, h.Metadata.Name}, l.Find("metadata.name")
	if first, taken := docs.origins[id]; taken {
		cure := "rename or remove one"
		if id.kind == KindEnvironment { // its members would stay with the other
			cure = "remove one"
		}

		return here.Errorf("duplicate %s %q, first at %s; %s", id.kind, id.name, first.name, cure)
	}

	if docs.origins == nil {
		docs.origins = make(map[identity]origin)
	}

	at := path("spec")
	if h.Kind == KindPipelineSet {
		at = "spec.template.spec"
	}

	docs.origins[id] = origin{
		name: here, ruleset: l.Find(at.To("ruleset")), canary: l.Find("spec.canary.ruleset"),
		environment: l.Find(at.To("environment")), feeds: l.Find(at.To("feeds")),
	}

	return nil
}

// checkMemberNames refuses a Pipeline that has the name of a set's member.
func (docs *Documents) checkMemberNames() error {
	counts := make(map[string]int, len(docs.Sets))
	for _, set := range docs.Sets {
		counts[set.Metadata.Name] = set.Spec.Count
	}

	for _, pipeline := range docs.Pipelines {
		name := pipeline.Metadata.Name
		if set, index, ok := SplitMemberName(name); ok && index < counts[set] {
			at := docs.origins[identity{KindPipeline, name}].name

			return at.Errorf("duplicate name: Pipeline %q clashes with a member of PipelineSet %q; rename one", name, set)
		}
	}

	return nil
}

// Resize gives every set the same count, unless a Pipeline would then clash with a member.
func (docs *Documents) Resize(count int) error {
	for i := range docs.Sets {
		docs.Sets[i].Spec.Count = count
	}

	return docs.checkMemberNames()
}

// CheckRulesets refuses a pipeline or set whose ruleset is neither one of the documents nor in others.
func (docs *Documents) CheckRulesets(others []string) error {
	known := slices.Clone(others)
	for _, ruleset := range docs.Rulesets {
		known = append(known, ruleset.Metadata.Name)
	}

	slices.Sort(known)
	known = slices.Compact(known)

	check := func(h Header, ruleset string, at position) error {
		if _, found := slices.BinarySearch(known, ruleset); found {
			return nil
		}

		return at.Errorf("%s %q: unknown ruleset %q%s", h.Kind, h.Metadata.Name, ruleset, hint.For(ruleset, known))
	}

	for _, pipeline := range docs.Pipelines {
		origin := docs.origins[identity{KindPipeline, pipeline.Metadata.Name}]
		if err := check(pipeline.Header, pipeline.Spec.Ruleset, origin.ruleset); err != nil {
			return err
		}
	}

	for _, set := range docs.Sets {
		origin := docs.origins[identity{KindPipelineSet, set.Metadata.Name}]
		if err := check(set.Header, set.Spec.Template.Spec.Ruleset, origin.ruleset); err != nil {
			return err
		}

		if set.Spec.Canary == nil {
			continue
		}

		if err := check(set.Header, set.Spec.Canary.Ruleset, origin.canary); err != nil {
			return err
		}
	}

	return nil
}
