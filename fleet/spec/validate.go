package spec

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/watchbill/watchbill/controller"
)

// Limits that keep a round short and a document well within one etcd request.
const (
	maxNameBytes       = 200
	maxLabels          = 64
	maxLabelValueBytes = 256
	maxListEntries     = 1000
	minInterval        = Duration(time.Millisecond)
	maxInterval        = Duration(24 * time.Hour)
	maxRoundLength     = Duration(24 * time.Hour)
	// maxDelayRounds bounds the starting workers and past measurements that a pipeline's state holds.
	maxDelayRounds = 3600
)

const nameRule = "up to 200 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"

// isName reports whether name follows nameRule, and so can stand as it is in an etcd key, a file name or a URL.
func isName(name string) bool {
	const marks = "-_."

	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	}

	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, foreign) && strings.Trim(name, marks) == name
}

func (h *Header) validateHeader(l locator) error {
	if h.APIVersion != APIVersion {
		return l.Errorf("apiVersion", "unknown version %q; this release reads %s", h.APIVersion, APIVersion)
	}

	if !isName(h.Metadata.Name) {
		return l.Errorf("metadata.name", "%.220q is not a name: use %s", h.Metadata.Name, nameRule)
	}

	return validateLabels(l, "metadata.labels", h.Metadata.Labels)
}

func validateLabels(l locator, at path, labels map[string]string) error {
	if len(labels) > maxLabels {
		return l.Errorf(at, "%d labels are past the limit of %d", len(labels), maxLabels)
	}

	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if err := validateLabel(l, at, name, labels[name]); err != nil {
			return err
		}
	}

	return nil
}

func validateLabel(l locator, in path, name string, values ...string) error {
	at := l.Find(in.To(name))

	// Kubernetes's labels may have a prefix, as in app.kubernetes.io/name.
	if !isName(strings.Replace(name, "/", ".", 1)) {
		return at.Errorf("%s: %.220q is not a label name: use %s", in, name, nameRule)
	}

	if slices.Contains([]string{"pipeline", "ruleset", "field", "rule", "action", "round", "instance", "job"}, name) {
		return at.Errorf("%s: the label %q is reserved, as series have one of that name already; rename it", in, name)
	}

	for _, value := range values {
		if len(value) > maxLabelValueBytes || !utf8.ValidString(value) {
			return at.Errorf("%s: a value of label %s is not text within the limit of %d bytes", in, name, maxLabelValueBytes)
		}
	}

	return nil
}

func (r *Ruleset) validate(l locator, _ *source) error {
	_, err := r.Compile()
	if fault, ok := errors.AsType[*controller.DefinitionError](err); ok {
		return l.Find(path("spec."+strings.Join(fault.Path, "."))).Errorf("%w", err)
	}

	return err
}

func (p *Pipeline) validate(l locator, from *source) error { return p.Spec.validate(l, "spec", from) }

func (s *PipelineSet) validate(l locator, from *source) error {
	if len(s.Spec.Spread) > maxLabels {
		return l.Errorf("spec.spread", "%d labels are past the limit of %d", len(s.Spec.Spread), maxLabels)
	}

	for _, name := range slices.Sorted(maps.Keys(s.Spec.Spread)) {
		if len(s.Spec.Spread[name]) == 0 {
			return l.Errorf(path("spec.spread").To(name), "the list is empty; give it a value or more")
		}

		if err := validateLabel(l, "spec.spread", name, s.Spec.Spread[name]...); err != nil {
			return err
		}
	}

	if err := s.Spec.Vary.Arrivals.validate(l, "spec.vary.arrivals", 1); err != nil {
		return err
	}

	if err := s.Spec.Vary.MaintenanceShift.validate(l, "spec.vary.maintenanceShift", 0); err != nil {
		return err
	}

	if err := s.validateTraceVary(l); err != nil {
		return err
	}

	if canary := s.Spec.Canary; canary != nil && !isName(canary.Ruleset) {
		return l.Errorf("spec.canary.ruleset", "%.220q is not a name: use %s", canary.Ruleset, nameRule)
	}

	if err := validateLabels(l, "spec.template.metadata.labels", s.Spec.Template.Metadata.Labels); err != nil {
		return err
	}

	if err := s.Spec.Template.Spec.validate(l, "spec.template.spec", from); err != nil {
		return err
	}

	s.warn(l, from)

	return nil
}

func (s *PipelineSet) validateTraceVary(l locator) error {
	const mostPercent = 100_000

	vary := s.Spec.Vary

	switch {
	case vary.TraceShift == nil && vary.TracePercent == nil:
		return nil
	case s.Spec.Template.Spec.Simulation.Load.Trace == nil:
		return l.Errorf("spec.vary", "traceShift and tracePercent need a trace; give the template a simulation.load.trace")
	case vary.TracePercent != nil && vary.TracePercent.Max > mostPercent:
		return l.Errorf("spec.vary.tracePercent.max", "%d is past the limit of %d", vary.TracePercent.Max, mostPercent)
	default:
		return errors.Join(vary.TraceShift.validate(l, "spec.vary.traceShift", 0), vary.TracePercent.validate(l, "spec.vary.tracePercent", 1))
	}
}

func (r *Range) validate(l locator, at path, least int64) error {
	switch {
	case r == nil:
		return nil
	case r.Min < least:
		return l.Errorf(at.To("min"), "%d is out of range; it must be at least %d", r.Min, least)
	case r.Max < r.Min:
		return l.Errorf(at, "max %d is below min %d; swap them", r.Max, r.Min)
	default:
		return nil
	}
}

func (s *PipelineSpec) validate(l locator, at path, from *source) error {
	const second = Duration(time.Second)

	switch {
	case !isName(s.Ruleset):
		return l.Errorf(at.To("ruleset"), "%.220q is not a name: use %s", s.Ruleset, nameRule)
	case s.Interval < minInterval || s.Interval > maxInterval:
		return l.Errorf(at.To("interval"), "%s is out of range; it must be from %s to %s", s.Interval, minInterval, maxInterval)
	case s.LatencyLimit%second != 0:
		return l.Errorf(at.To("latencyLimit"), "%s is not a whole number of seconds", s.LatencyLimit)
	case s.Simulation.Initial.Latency%second != 0:
		return l.Errorf(at.To("simulation.initial.latency"), "%s is not a whole number of seconds", s.Simulation.Initial.Latency)
	default:
		return cmp.Or(s.validateSharing(l, at), s.Simulation.validate(l, at.To("simulation"), from))
	}
}

func (s *Simulation) validate(l locator, at path, from *source) error {
	if sum := s.Migration.FailPercent + s.Migration.HangPercent; sum > 100 {
		return l.Errorf(at.To("migration"), "failPercent and hangPercent add up to %d, which is more than 100", sum)
	}

	if err := s.validateTimes(l, at); err != nil {
		return err
	}

	if err := s.resolveTraces(l, at, from); err != nil {
		return err
	}

	s.DefaultLatency()
	s.warn(l, at, from)

	return errors.Join(
		validateEach(l, at.To("maintenance"), s.Maintenance),
		validateEach(l, at.To("load.bursts"), s.Load.Bursts),
		validateEach(l, at.To("incidents"), s.Incidents),
		validateEach(l, at.To("migration.schedule"), s.Migration.Schedule),
	)
}

func (s *Simulation) resolveTraces(l locator, at path, from *source) error {
	if len(s.Signals) > MaxSignals {
		return l.Errorf(at.To("signals"), "%d signals are past the limit of %d", len(s.Signals), MaxSignals)
	}

	resolve := func(trace *Trace, at path) error {
		if l.Has(at.To("per")) && trace.Per == 0 {
			return l.Errorf(at.To("per"), "a rate must be over some time, such as 1s")
		}

		warnings, err := trace.resolve(from, time.Duration(s.RoundSeconds())*time.Second)
		if err != nil {
			return l.Errorf(at, "%w", err)
		}

		from.warnings = append(from.warnings, warnings...)

		return nil
	}

	for i := range s.Signals {
		signal, at := &s.Signals[i], at.To("signals").Item(i)
		if signal.Per != 0 || signal.Nominal != 0 {
			return l.Errorf(at, "a signal is read as it was recorded; remove per and nominal, and scale it with percent if need be")
		}

		if err := resolve(signal, at); err != nil {
			return err
		}
	}

	if s.Load.Trace == nil {
		return nil
	}

	return resolve(s.Load.Trace, at.To("load.trace"))
}

func (s *Simulation) validateTimes(l locator, at path) error {
	const second = Duration(time.Second)

	// A length of 0 cannot be told from none by its value.
	written := l.Has(at.To("roundLength"))

	switch {
	case s.RoundLength%second != 0, s.RoundLength > maxRoundLength, written && s.RoundLength == 0:
		return l.Errorf(at.To("roundLength"), "%s is out of range; it must be a whole number of seconds from 1s to %s",
			s.RoundLength, maxRoundLength)
	case s.RoundsIn(s.Startup) > maxDelayRounds:
		return l.Errorf(at.To("startup"), "%s is %d rounds, which is past the limit of %d; use a longer roundLength",
			s.Startup, s.RoundsIn(s.Startup), maxDelayRounds)
	case s.RoundsIn(s.MetricDelay) > maxDelayRounds:
		return l.Errorf(at.To("metricDelay"), "%s is %d rounds, which is past the limit of %d; use a longer roundLength",
			s.MetricDelay, s.RoundsIn(s.MetricDelay), maxDelayRounds)
	default:
		return nil
	}
}

func validateEach[T interface{ validate(locator, path) error }](l locator, at path, list []T) error {
	if len(list) > maxListEntries {
		return l.Errorf(at, "%d entries are past the limit of %d; every makes one repeat", len(list), maxListEntries)
	}

	for i, item := range list {
		if err := item.validate(l, at.Item(i)); err != nil {
			return err
		}
	}

	return nil
}

func (w Window) validate(l locator, at path) error {
	if w.To < w.From {
		return l.Errorf(at, "the window ends (to: %d) before it starts (from: %d)", w.To, w.From)
	}

	if length := w.To - w.From + 1; w.Every != 0 && w.Every < length {
		return l.Errorf(at, "the window lasts %d rounds, so it cannot repeat every %d", length, w.Every)
	}

	return nil
}

func (i Incident) validate(l locator, at path) error {
	switch {
	case (i.At != nil) == (i.PerDay > 0):
		return l.Errorf(at, "give either at, a round, or perDay, a rate above 0")
	case i.At == nil && i.Every != 0:
		return l.Errorf(at.To("every"), "it repeats an incident that has at; remove it, or perDay")
	case i.Rounds != 0 && i.Kind != Maintenance && i.Kind != MetricOutage:
		return l.Errorf(at.To("rounds"), "only maintenance has a length, and so does metricOutage; a %s lasts until a rule fixes it", i.Kind)
	case i.Workers != 0 && i.Kind != LostWorkers:
		return l.Errorf(at.To("workers"), "only an incident of kind lostWorkers takes workers away")
	default:
		return nil
	}
}

func (o ScheduledOutcome) validate(l locator, at path) error {
	if o.During == nil {
		return nil
	}

	return o.During.validate(l, at.To("during"))
}
