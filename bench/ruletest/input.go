package ruletest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
)

// A given is an input: a value for a field of [spec.Schema], or the zero Value to make it missing.
type given struct {
	field int
	value controller.Value
}

func (m Metric) parse(text string) (controller.Value, error) {
	quantity, err := resource.ParseQuantity(strings.ReplaceAll(text, "_", ""))
	held := math.Round(quantity.AsApproximateFloat64() * m.Scale)

	if err != nil || held < 0 || held > 1e15 {
		return controller.Value{}, fmt.Errorf("%q is not a quantity such as 10, 500m or 2Gi; give the total over all pods", text)
	}

	return controller.Int(int64(held)), nil
}

func (b *builder) addInputs(s *step, at path, written literals) error {
	if b.test.study != nil && len(written) > 0 {
		return b.Errorf(at, "the pipeline gives the inputs; remove one or the other")
	}

	for _, name := range written.names() {
		in, err := b.parseInput(name, written[name])
		if err != nil {
			return b.Find(at.To(name)).Errorf("input %w", err)
		}

		s.inputs = append(s.inputs, in)
	}

	return nil
}

func (b *builder) parseInput(name string, written literal) (in given, err error) {
	fields := spec.Schema().Fields
	in.field = slices.IndexFunc(fields, func(f controller.Field) bool { return f.Name == name })

	m, isMetric := b.test.metrics[name]
	if isMetric {
		in.field = m.Field
	}

	switch {
	case in.field < 0:
		known := slices.Sorted(maps.Keys(b.test.metrics))

		for i, field := range fields {
			if b.test.ruleset.Names(i) {
				known = append(known, field.Name)
			}
		}

		err = fmt.Errorf("there is no such field%s", hint.For(name, known))
	case written.text() == missing && !isMeasured(in.field):
		err = fmt.Errorf("a controller always knows this field; only a measurement can be %s", missing)
	case written.text() == missing:
	case isMetric:
		in.value, err = m.parse(written.text())
	default:
		in.value, err = parseField(in.field, written)
	}

	if err != nil {
		return given{}, fmt.Errorf("%s: %w", name, err)
	}

	return in, nil
}

func parseField(index int, written literal) (controller.Value, error) {
	field := spec.Schema().Fields[index]
	if len(field.OneOf) > 0 && !slices.Contains(field.OneOf, written.text()) {
		return controller.Value{}, fmt.Errorf("unknown value %q%s", written.text(), hint.For(written.text(), field.OneOf))
	}

	value, err := written.as(field.Type)

	// These two are in seconds, which may be written as documents write them.
	if err != nil && (index == spec.FieldLatency || index == spec.FieldSpecLatencyLimit) {
		var length spec.Duration

		err = length.UnmarshalJSON([]byte(written.text()))
		value = controller.Int(length.Seconds())
	}

	negative := value.Type() == controller.IntType && value.Int() < 0 || value.Type() == controller.DoubleType && value.Double() < 0
	if err == nil && !spec.IsSignal(index) && negative {
		err = fmt.Errorf("%s is below 0", written.text())
	}

	return value, err
}

// isMeasured reports whether the field comes from monitoring. It can then be missing, and has no default.
func isMeasured(field int) bool {
	return spec.IsSignal(field) || slices.Contains([]int{
		spec.FieldLatency, spec.FieldQueue, spec.FieldArrivals, spec.FieldProcessed, spec.FieldUtilization, spec.FieldDropped,
		spec.FieldTargetLoad, spec.FieldTargetConnections,
	}, field)
}

// checkFirstInputs refuses a test that forgets a measurement, since no rule that needs it would fire.
func (b *builder) checkFirstInputs() error {
	if b.test.study != nil {
		return nil
	}

	first, at := b.test.steps[0], b.at.To("rounds").Item(0)
	if first.first != 0 {
		return b.Errorf(at.To("at"), "the inputs must begin in round 0")
	}

	names := make(map[int]string, len(b.test.metrics))
	for name, m := range b.test.metrics {
		names[m.Field] = name
	}

	for _, field := range b.test.ruleset.Fields() {
		if isMeasured(field) && !slices.ContainsFunc(first.inputs, func(in given) bool { return in.field == field }) {
			return b.Errorf(at, "the ruleset reads %s; give it under input, as a number or as %s",
				cmp.Or(names[field], spec.Schema().Fields[field].Name), missing)
		}
	}

	return nil
}
