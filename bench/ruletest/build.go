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
	// docs are what the test runs: its ruleset, and its pipeline if it has one.
	docs     spec.Documents
	warnings []string
}

func (b *builder) build(fileRuleset string) (*test, error) {
	verdictAt := b.at.To("expect.verdict")
	b.test = test{name: b.written.Name, position: b.Find(b.at)}
	b.test.verdict, b.test.verdictLine = explain.Verdict(b.written.Expect.Verdict), b.Find(verdictAt).Line

	if b.Has(verdictAt) && b.test.verdict == "" {
		return nil, b.Errorf(verdictAt, "the value is missing")
	}

	at := b.at.To("ruleset")
	if b.written.Ruleset == "" && fileRuleset != "" {
		at = "ruleset"
	}

	subject, err := b.chooseSubject(cmp.Or(b.written.Ruleset, fileRuleset))
	if err != nil {
		return nil, b.Errorf(at, "%w", err)
	}

	if err := b.chooseWorld(subject); err != nil {
		return nil, err
	}

	if err := b.compile(subject); err != nil {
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

// chooseSubject finds what the test is about. Unless it is named, it is the only one of the files, or else the pipeline's own.
func (b *builder) chooseSubject(name string) (Subject, error) {
	_, pipeline, err := b.library.pipelines(b.written.Pipeline)
	if err == nil && name == "" && len(b.library.subjects) != 1 && b.library.refused == nil {
		name = pipeline.Ruleset
	}

	return b.library.subject(name)
}

// chooseWorld finds the test's pipeline, if it has one, and the length of its rounds.
func (b *builder) chooseWorld(s Subject) error {
	length, lengthAt := time.Duration(b.written.RoundLength), b.at.To("roundLength")

	if b.written.Pipeline != "" {
		docs, pipeline, err := b.library.pipelines(b.written.Pipeline)

		switch {
		case err != nil:
			return b.Errorf(b.at.To("pipeline"), "%w", err)
		case b.Has(lengthAt):
			return b.Errorf(lengthAt, "the pipeline has its own; set its simulation.roundLength")
		}

		b.warnings = b.library.docs.Warnings() // which are all about pipelines
		b.docs, b.test.roundLength = docs, time.Duration(pipeline.Simulation.RoundSeconds())*time.Second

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
	t := subject.Translate(b.test.roundLength)
	b.test.metrics = t.Metrics

	if !slices.ContainsFunc(b.written.Params.names(), func(name string) bool { return strings.HasSuffix(name, "Request") }) {
		b.warnings = slices.Concat(b.warnings, t.Assumed)
	}

	compiled, err := t.Ruleset.Compile()
	if err != nil {
		return err
	}

	if err := cmp.Or(b.setParams(&t.Ruleset.Spec, compiled), b.setMemory(&t.Ruleset.Spec, compiled)); err != nil {
		return err
	}

	if len(b.written.Params)+len(b.written.Memory) > 0 {
		compiled, err = t.Ruleset.Compile()
	}

	if err == nil {
		err = compiled.CheckRoundLength(b.test.roundLength)
	}

	if err != nil {
		return b.Errorf(b.at, "%w", err)
	}

	b.docs.Rulesets, b.test.ruleset = []spec.Ruleset{t.Ruleset}, compiled

	return nil
}

func (b *builder) setParams(definition *controller.Definition, compiled *controller.Ruleset) error {
	definition.Params = compiled.Params()

	for _, name := range b.written.Params.names() {
		var (
			setting = controller.Setting{Name: name}
			err     error
		)

		if i := slices.IndexFunc(definition.Params, func(p controller.Param) bool { return p.Name == name }); i >= 0 {
			setting.Value, err = b.written.Params[name].as(definition.Params[i].Default.Type())
		}

		if err == nil {
			*definition, err = definition.With(setting)
		}

		if err != nil {
			return b.Errorf(b.at.To("params").To(name), "%w", err)
		}
	}

	return nil
}

func (b *builder) setMemory(definition *controller.Definition, compiled *controller.Ruleset) error {
	cells := initialMemory(compiled)
	definition.Memory = slices.Clone(definition.Memory)

	for _, name := range b.written.Memory.names() {
		at := b.at.To("memory").To(name)

		i := slices.IndexFunc(definition.Memory, func(c controller.Cell) bool { return c.Name == name })
		if i < 0 {
			return b.unknown(at, "memory cell", name, slices.Sorted(maps.Keys(cells)))
		}

		value, err := b.written.Memory[name].as(cells[name].Type())
		if err != nil {
			return b.Errorf(at, "%w", err)
		}

		definition.Memory[i].Initial = value
	}

	return nil
}

func initialMemory(ruleset *controller.Ruleset) map[string]controller.Value {
	return ruleset.Save(new(ruleset.Resume(controller.Snapshot{}))).Memory
}

func (b *builder) buildStudy() (err error) {
	if b.written.Pipeline == "" {
		return nil
	}

	b.test.study, err = bench.NewStudy(&b.docs, bench.Options{Rulesets: []string{b.docs.Rulesets[0].Metadata.Name}})
	if err != nil {
		return b.Errorf(b.at.To("pipeline"), "%w", err)
	}

	if trial := b.test.study.Trials[0]; len(b.written.Rounds) > 0 && trial.Len() > 1 {
		return b.Errorf(b.at.To("rounds"), "rounds are those of one pipeline; name a member of the set, such as %s",
			trial.Pipeline(0).Metadata.Name)
	}

	return nil
}

func (b *builder) unknown(at path, what, name string, known []string) error {
	if len(known) == 0 {
		return b.Find(at).Errorf("unknown %s %q; the ruleset has none", what, name)
	}

	return b.Find(at).Errorf("unknown %s %q%s", what, name, hint.For(name, known))
}
