package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/strictyaml"
	"github.com/watchbill/watchbill/internal/tracecsv"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

type (
	locator  = strictyaml.Locator
	path     = strictyaml.Path
	position = input.Position
)

// Parse reads the documents in data, which messages call name. They may not name other files.
func Parse(name string, data []byte) (*Documents, error) {
	docs := &Documents{}
	if err := docs.read(input.File{Path: name}, "", bytes.NewReader(data)); err != nil {
		return nil, err
	}

	return docs, docs.checkWhole()
}

// read adds the documents of one file. The files that they name are relative to dir.
func (docs *Documents) read(file input.File, dir string, r io.Reader) error {
	var text bytes.Buffer
	if docs.others != nil || file.InFolder {
		r = io.TeeReader(r, &text)
	}

	skippedBefore := docs.skipped

	switch allStrange, err := docs.addAll(file, dir, r); {
	case err == nil:
	case !file.InFolder:
		return err
	case file.Info.Size() == 0: // it may be what a failed command left
		return fmt.Errorf("%w; remove it, or put a comment in it", err)
	case allStrange || !mayHoldDocuments(&text):
		docs.strangers, docs.firstStranger = append(docs.strangers, file.Path), cmp.Or(docs.firstStranger, err)

		return nil
	default:
		return err
	}

	if docs.others != nil && docs.skipped > skippedBefore && docs.others(file.Path, text.Bytes()) {
		docs.amongOthers = true
	}

	return nil
}

// addAll returns the file's first error, and whether nothing in the file looks like a document.
func (docs *Documents) addAll(file input.File, dir string, r io.Reader) (allStrange bool, first error) {
	allStrange = true

	for doc, err := range strictyaml.Documents(file.Path, r, strictyaml.Options{Ignore: ignoredKeys(), Scalar: scalarReader}) {
		if errors.As(err, new(input.SizeError)) {
			err = fmt.Errorf("%w, or use a PipelineSet", err)
		}

		if err != nil {
			return false, cmp.Or(first, err)
		}

		version, _ := doc.Peek("apiVersion") // add reports the same error
		allStrange = allStrange && !strings.HasPrefix(version, "watchbill") && !doc.HasAny("kind", "spec", "tests")

		if first == nil {
			first = docs.add(doc, dir)
		}

		if first != nil && !allStrange {
			break
		}
	}

	if allStrange && first == nil {
		first = position{File: file.Path, Line: 1}.Errorf("the file is empty: it holds no Ruleset, Pipeline, PipelineSet or Environment")
	}

	return allStrange, first
}

// documentWords matches a word that every document and every autoscaler has, however else it may be broken.
var documentWords = regexp.MustCompile(`(?i)ruleset|scaleTargetRef|watchbill\.dev`)

func mayHoldDocuments(r io.Reader) bool {
	text, err := yamlfile.Read(r)

	return err != nil || documentWords.Match(text)
}

// ignoredKeys are those that a fleet or Kubernetes adds to a document, which are not the user's to set.
func ignoredKeys() []path {
	return []path{
		"status", "metadata.uid", "metadata.resourceVersion", "metadata.creationTimestamp", "metadata.deletionTimestamp",
		"metadata.deletionGracePeriodSeconds", "metadata.managedFields", "metadata.ownerReferences", "metadata.finalizers",
		"metadata.generateName", "metadata.selfLink", "spec.template.metadata.creationTimestamp", "spec.template.metadata.annotations",
	}
}

// scalarReader reads the types that a document writes as one value of its own form.
func scalarReader(target any) func(*yaml.Node) error {
	switch typed := target.(type) {
	case *Duration:
		return func(node *yaml.Node) error { return typed.parse(node.Value) }
	case *controller.Value:
		return func(node *yaml.Node) error { return readLiteral(node, typed) }
	case *controller.Expression:
		return func(node *yaml.Node) error {
			*typed = controller.Expression(node.Value)
			if node.Tag == "!!bool" { // YAML has True and TRUE too, and CEL does not
				*typed = controller.Expression(strings.ToLower(node.Value))
			}

			return nil
		}
	default:
		return nil
	}
}

func readLiteral(node *yaml.Node, value *controller.Value) error {
	switch {
	case node.Tag == "!!bool":
		*value = controller.Bool(strings.EqualFold(node.Value, "true"))
	case node.Tag == "!!float" && strings.ContainsAny(node.Value, ".eE"):
		number, err := strictyaml.ParseFloat(node)
		*value = controller.Double(number)

		return err
	case node.Tag == "!!int", node.Tag == "!!float": // YAML calls an integer that overflows a float
		whole, err := strictyaml.ParseInt(node)
		*value = controller.Int(whole)

		return err
	default:
		*value = controller.String(node.Value)
	}

	return nil
}

// add decodes one document by its kind. It skips a Kubernetes object that is not one of ours.
func (docs *Documents) add(doc *strictyaml.Document, dir string) error {
	kind, err := doc.Peek("kind")
	if err != nil {
		return err
	}

	switch Kind(kind) {
	case KindRuleset:
		return addDocument(docs, &docs.Rulesets, Ruleset{}, doc, dir)
	case KindPipeline:
		return addDocument(docs, &docs.Pipelines, Pipeline{Spec: DefaultPipelineSpec()}, doc, dir)
	case KindPipelineSet:
		return addDocument(docs, &docs.Sets, PipelineSet{Spec: PipelineSetSpec{Template: Template{Spec: DefaultPipelineSpec()}}}, doc, dir)
	case KindEnvironment:
		if version, _ := doc.Peek("apiVersion"); version == "" || strings.HasPrefix(version, "watchbill") { // other programs have this kind too
			return addDocument(docs, &docs.Environments, Environment{}, doc, dir)
		}
	}

	kinds := []string{string(KindRuleset), string(KindPipeline), string(KindPipelineSet), string(KindEnvironment)}
	if _, err := doc.Peek("tests"); err == nil && kind == "" && doc.Has("tests") {
		docs.firstStranger = cmp.Or(docs.firstStranger, doc.Find("tests").Errorf("the file holds tests; run them with watchbill test"))

		return nil
	}

	if kind == "" {
		return doc.Find("kind").Errorf("kind is missing; choose from %s", strings.Join(kinds, ", "))
	}

	unknown := doc.Find("kind").Errorf("unknown kind %q%s", kind, hint.For(kind, kinds))

	if version, err := doc.Peek("apiVersion"); err != nil || version == "" || strings.HasPrefix(version, "watchbill") {
		return unknown
	}

	docs.skipped++
	docs.firstSkipped = cmp.Or(docs.firstSkipped, unknown)

	if !slices.Contains(docs.skippedKinds, kind) {
		docs.skippedKinds = append(docs.skippedKinds, kind)
	}

	return nil
}

// A document is a pointer to one of the kinds.
type document[T any] interface {
	*T
	header() *Header
	// validate checks what the decoder cannot, and resolves the files named, from their source.
	validate(l locator, from *source) error
}

// A source is the folder that a document's files are read from, and what reading them has found.
type source struct {
	dir      string
	traces   *tracecsv.Reader
	files    []string
	warnings []string
}

func (h *Header) header() *Header { return h }

// addDocument decodes text over the defaults in doc, checks the result and appends it to list.
func addDocument[T any, P document[T]](docs *Documents, list *[]T, doc T, text *strictyaml.Document, dir string) error {
	if err := text.Decode(&doc); err != nil {
		return err
	}

	header := P(&doc).header()
	header.Metadata.Namespace, header.Metadata.Generation = "", 0

	if err := header.validateHeader(text.Locator); err != nil {
		return err
	}

	from := source{dir: dir, traces: docs.traces}
	if err := P(&doc).validate(text.Locator, &from); err != nil {
		return err
	}

	if docs.warned == nil {
		docs.warned = map[string]bool{}
	}

	for _, warning := range from.warnings {
		if !docs.warned[warning] {
			docs.warned[warning] = true
			docs.warnings = append(docs.warnings, warning)
		}
	}

	*list, docs.traceFiles = append(*list, doc), append(docs.traceFiles, from.files...)

	return docs.claimName(header, text.Locator)
}
