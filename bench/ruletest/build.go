package ruletest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

// A builder checks one written test against its ruleset.
type builder struct {
	strictyaml.Locator

	at      path
	written *writtenTest
	library *library

	test test
	// ruleset is the test's as a document, and pipelines are what it runs over, if anything.
	ruleset   spec.Ruleset
	pipelines spec.Documents
	// simulated is the spec of one of those, or nil, and simulatedAt is the key that names them.
	simulated   *spec.PipelineSpec
	simulatedAt path
	warnings    []string
}

func (b *builder) build(fileRuleset string) (*test, error) {
	verdictAt := b.at.To("expect.verdict")
	b.test = test{name: b.written.Name, position: b.Find(b.at)}
	b.test.verdict, b.test.verdictLine = explain.Verdict(b.written.Expect.Verdict), b.Find(verdictAt).Line

	if b.Has(verdictAt) && b.test.verdict == "" {
		return nil, b.Errorf(verdictAt, "the value is missing")
	}

	if err := b.choosePipelines(); err != nil {
		return nil, err
	}

	if err := b.chooseRuleset(fileRuleset); err != nil {
		return nil, err
	}

	for _, stage := range []func() error{b.buildStudy, b.buildSteps, b.buildTotals} {
		if err := stage(); err != nil {
			return nil, err
		}
	}

	if !b.test.expectsAnything() {
		return nil, b.Find(b.at).Errorf("test %q expects nothing; give it, or one of its rounds, an expect", b.written.Name)
	}

	return &b.test, nil
}

// choosePipelines finds what the test runs over, if it names a pipeline or an environment.
func (b *builder) choosePipelines() (err error) {
	switch pipeline, environment := b.written.Pipeline, b.written.Environment; {
	case pipeline != "" && environment != "":
		return b.Errorf(b.at.To("environment"), "a pipeline runs in its own environment; name one or the other")
	case environment != "":
		b.simulatedAt = b.at.To("environment")
		b.pipelines, b.simulated, err = b.library.environment(environment)
	case pipeline != "":
		b.simulatedAt = b.at.To("pipeline")

		if b.pipelines, b.simulated = b.library.pipelines(pipeline); b.simulated == nil {
			err = b.library.unknownPipeline(pipeline)
		}
	}

	if err != nil {
		return b.Errorf(b.simulatedAt, "%w", err)
	}

	return nil
}

// chooseRuleset compiles the test's ruleset. It has none if it names none, and runs an environment whose members have several.
func (b *builder) chooseRuleset(fileRuleset string) error {
	name, at := cmp.Or(b.written.Ruleset, fileRuleset), b.at.To("ruleset")
	if b.written.Ruleset == "" && fileRuleset != "" {
		at = "ruleset"
	}

	if name == "" && b.written.Environment != "" && b.simulated.Ruleset == "" {
		if len(b.written.Params)+len(b.written.Memory) > 0 {
			return b.Errorf(b.simulatedAt, "params and memory are those of one ruleset, and the members run several; name a ruleset, or a pipeline")
		}

		return b.chooseWorld(Subject{})
	}

	subject, err := b.chooseSubject(name)
	if err != nil {
		return b.Errorf(at, "%w", err)
	}

	if err := b.chooseWorld(subject); err != nil {
		return err
	}

	return b.compile(subject)
}

// chooseSubject finds what the test is about. Unless it is named, it is the only one of the files, or else the pipeline's own.
func (b *builder) chooseSubject(name string) (Subject, error) {
	if b.simulated != nil && name == "" && len(b.library.subjects) != 1 && b.library.refused == nil {
		name = b.simulated.Ruleset
	}

	return b.library.subject(name)
}

// chooseWorld finds the length of the test's rounds.
func (b *builder) chooseWorld(s Subject) error {
	length, lengthAt := time.Duration(b.written.RoundLength), b.at.To("roundLength")

	if b.simulated != nil {
		if b.Has(lengthAt) {
			return b.Errorf(lengthAt, "the pipeline has its own; set its simulation.roundLength")
		}

		b.warnings = b.library.takeWarnings()
		b.test.roundLength = time.Duration(b.simulated.Simulation.RoundSeconds()) * time.Second

		return nil
	}

	switch {
	case b.test.verdict != "":
		return b.Errorf(b.at.To("expect.verdict"), "a verdict says how a pipeline ends up; give the test a pipeline")
	case len(b.written.Rounds) == 0:
		return b.Find(b.at).Errorf("test %q has nothing to run; give it rounds or a pipeline", b.written.Name)
	case !b.Has(lengthAt):
		length = s.RoundLength
	case length < time.Second || length > 24*time.Hour || length%time.Second != 0:
		return b.Errorf(lengthAt, "%s is not a whole number of seconds from 1s to 1d", b.written.RoundLength)
	}

	b.test.roundLength = length

	return nil
}

// compile makes the ruleset with the test's params and memory.
func (b *builder) compile(subject Subject) error {
	key := variantKey{subject: subject.Name, roundLength: b.test.roundLength}

	v, err := b.library.variant(key, func() Translation { return subject.Translate(key.roundLength) })
	if err != nil {
		return err
	}

	b.test.metrics = v.Metrics

	if !slices.ContainsFunc(b.written.Params.names(), func(name string) bool { return strings.HasSuffix(name, "Request") }) {
		b.warnings = slices.Concat(b.warnings, v.Assumed)
	}

	if v, err = b.withMemory(key, v); err != nil {
		return err
	}

	b.ruleset = v.Ruleset

	settings, err := b.setParams(&b.ruleset.Spec)
	if err != nil {
		return err
	}

	if b.test.ruleset, err = v.compiled.With(settings...); err == nil {
		err = b.test.ruleset.CheckRoundLength(b.test.roundLength)
	}

	if err != nil {
		return b.Errorf(b.at, "%w", err)
	}

	return nil
}

// setParams gives a definition the test's params, and returns them.
func (b *builder) setParams(definition *controller.Definition) (settings []controller.Setting, err error) {
	for _, name := range b.written.Params.names() {
		setting := controller.Setting{Name: name}

		if i := slices.IndexFunc(definition.Params, func(p controller.Param) bool { return p.Name == name }); i >= 0 {
			setting.Value, err = b.written.Params[name].as(definition.Params[i].Default.Type())
		}

		if err == nil {
			*definition, err = definition.With(setting)
		}

		if err != nil {
			return nil, b.Errorf(b.at.To("params").To(name), "%w", err)
		}

		settings = append(settings, setting)
	}

	return settings, nil
}

// withMemory returns the variant whose cells begin with the test's values.
func (b *builder) withMemory(key variantKey, plain variant) (variant, error) {
	cells, t := initialMemory(plain.compiled), plain.Translation
	definition := &t.Ruleset.Spec
	definition.Memory = slices.Clone(definition.Memory)

	for _, name := range b.written.Memory.names() {
		at := b.at.To("memory").To(name)

		i := slices.IndexFunc(definition.Memory, func(c controller.Cell) bool { return c.Name == name })
		if i < 0 {
			return variant{}, b.unknown(at, "memory cell", name, slices.Sorted(maps.Keys(cells)))
		}

		value, err := b.written.Memory[name].as(cells[name].Type())
		if err != nil {
			return variant{}, b.Errorf(at, "%w", err)
		}

		definition.Memory[i].Initial = value
		key.memory += name + "=" + value.String() + " "
	}

	v, err := b.library.variant(key, func() Translation { return t })
	if err != nil {
		return variant{}, b.Errorf(b.at, "%w", err)
	}

	return v, nil
}

func initialMemory(ruleset *controller.Ruleset) map[string]controller.Value {
	return ruleset.Save(new(ruleset.Resume(controller.Snapshot{}))).Memory
}

func (b *builder) buildStudy() (err error) {
	switch {
	case b.simulated == nil:
		return nil
	case b.test.ruleset == nil:
		b.test.study, err = b.studyAsWritten(&b.pipelines)
	case b.written.Pipeline != "" && b.simulated.Environment != "" && b.pipelines.Len() > 0:
		b.test.study, err = b.studyAmongNeighbours()
	default:
		b.test.study, err = bench.StudyOf(b.ruleset, b.test.ruleset, &b.pipelines)
	}

	if err != nil {
		return b.Errorf(b.simulatedAt, "%w", err)
	}

	if len(b.written.Rounds) > 0 && b.pipelines.Len() > 1 {
		whole := "set"
		if b.written.Environment != "" {
			whole = "environment"
		}

		return b.Errorf(b.at.To("rounds"), "rounds are those of one pipeline; name a member of the %s, such as pipeline: %s",
			whole, b.pipelines.Pipeline(0).Metadata.Name)
	}

	return nil
}

func (b *builder) unknown(at path, what, name string, known []string) error {
	if len(known) == 0 {
		return b.Find(at).Errorf("unknown %s %q; the ruleset has none", what, name)
	}

	return b.Find(at).Errorf("unknown %s %q%s", what, name, hint.For(name, known))
}
