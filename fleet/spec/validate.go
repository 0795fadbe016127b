package spec

import (
	"errors"
	"maps"
	"slices"
	"strconv"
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
		return l.errorf("apiVersion", "unknown version %q; this release reads %s", h.APIVersion, APIVersion)
	}

	if !isName(h.Metadata.Name) {
		return l.errorf("metadata.name", "%.220q is not a name: use %s", h.Metadata.Name, nameRule)
	}

	return validateLabels(l, "metadata.labels", h.Metadata.Labels)
}

func validateLabels(l locator, at path, labels map[string]string) error {
	if len(labels) > maxLabels {
		return l.errorf(at, "%d labels are past the limit of %d", len(labels), maxLabels)
	}

	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if err := validateLabel(l, at, name, labels[name]); err != nil {
			return err
		}
	}

	return nil
}

func validateLabel(l locator, in path, name string, values ...string) error {
	at := l.find(in.to(name))

	// Kubernetes's labels may have a prefix, as in app.kubernetes.io/name.
	if !isName(strings.Replace(name, "/", ".", 1)) {
		return at.errorf("%s: %.220q is not a label name: use %s", in, name, nameRule)
	}

	if slices.Contains([]string{"pipeline", "ruleset", "field", "rule", "action", "round", "instance", "job"}, name) {
		return at.errorf("%s: the label %q is reserved, as series have one of that name already; rename it", in, name)
	}

	for _, value := range values {
		if len(value) > maxLabelValueBytes || !utf8.ValidString(value) {
			return at.errorf("%s: a value of label %s is not text within the limit of %d bytes", in, name, maxLabelValueBytes)
		}
	}

	return nil
}

func (r *Ruleset) validate(l locator, _ string) error {
	_, err := r.Compile()
	if fault, ok := errors.AsType[*controller.DefinitionError](err); ok {
		return l.find(path("spec."+strings.Join(fault.Path, "."))).errorf("%w", err)
	}

	return err
}

func (p *Pipeline) validate(l locator, dir string) error { return p.Spec.validate(l, "spec", dir) }

func (s *PipelineSet) validate(l locator, dir string) error {
	if len(s.Spec.Spread) > maxLabels {
		return l.errorf("spec.spread", "%d labels are past the limit of %d", len(s.Spec.Spread), maxLabels)
	}

	for _, name := range slices.Sorted(maps.Keys(s.Spec.Spread)) {
		if len(s.Spec.Spread[name]) == 0 {
			return l.errorf(path("spec.spread").to(name), "the list is empty; give it a value or more")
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

	if err := validateLabels(l, "spec.template.metadata.labels", s.Spec.Template.Metadata.Labels); err != nil {
		return err
	}

	return s.Spec.Template.Spec.validate(l, "spec.template.spec", dir)
}

func (r *Range) validate(l locator, at path, least int64) error {
	switch {
	case r == nil:
		return nil
	case r.Min < least:
		return l.errorf(at.to("min"), "%d is out of range; it must be at least %d", r.Min, least)
	case r.Max < r.Min:
		return l.errorf(at, "max %d is below min %d; swap them", r.Max, r.Min)
	default:
		return nil
	}
}

func (s *PipelineSpec) validate(l locator, at path, dir string) error {
	const second = Duration(time.Second)

	switch {
	case !isName(s.Ruleset):
		return l.errorf(at.to("ruleset"), "%.220q is not a name: use %s", s.Ruleset, nameRule)
	case s.Interval < minInterval || s.Interval > maxInterval:
		return l.errorf(at.to("interval"), "%s is out of range; it must be from %s to %s", s.Interval, minInterval, maxInterval)
	case s.LatencyLimit%second != 0:
		return l.errorf(at.to("latencyLimit"), "%s is not a whole number of seconds", s.LatencyLimit)
	case s.Simulation.Initial.Latency%second != 0:
		return l.errorf(at.to("simulation.initial.latency"), "%s is not a whole number of seconds", s.Simulation.Initial.Latency)
	default:
		return s.Simulation.validate(l, at.to("simulation"), dir)
	}
}

func (s *Simulation) validate(l locator, at path, dir string) error {
	if sum := s.Migration.FailPercent + s.Migration.HangPercent; sum > 100 {
		return l.errorf(at.to("migration"), "failPercent and hangPercent add up to %d, which is more than 100", sum)
	}

	if trace := s.Load.Trace; trace != nil {
		if err := trace.resolve(dir); err != nil {
			return l.errorf(at.to("load.trace"), "%w", err)
		}
	}

	return errors.Join(
		validateEach(l, at.to("maintenance"), s.Maintenance),
		validateEach(l, at.to("load.bursts"), s.Load.Bursts),
		validateEach(l, at.to("incidents"), s.Incidents),
		validateEach(l, at.to("migration.schedule"), s.Migration.Schedule),
	)
}

func validateEach[T interface{ validate(locator, path) error }](l locator, at path, list []T) error {
	if len(list) > maxListEntries {
		return l.errorf(at, "%d entries are past the limit of %d; every makes one repeat", len(list), maxListEntries)
	}

	for i, item := range list {
		if err := item.validate(l, at.to(strconv.Itoa(i))); err != nil {
			return err
		}
	}

	return nil
}

func (w Window) validate(l locator, at path) error {
	if w.To < w.From {
		return l.errorf(at, "the window ends (to: %d) before it starts (from: %d)", w.To, w.From)
	}

	if length := w.To - w.From + 1; w.Every != 0 && w.Every < length {
		return l.errorf(at, "the window lasts %d rounds, so it cannot repeat every %d", length, w.Every)
	}

	return nil
}

func (i Incident) validate(l locator, at path) error {
	switch {
	case (i.At != nil) == (i.PerDay > 0):
		return l.errorf(at, "give either at, a round, or perDay, a rate above 0")
	case i.At == nil && i.Every != 0:
		return l.errorf(at.to("every"), "it repeats an incident that has at; remove it, or perDay")
	case i.Rounds != 0 && i.Kind != Maintenance:
		return l.errorf(at.to("rounds"), "only maintenance has a length; a %s lasts until a rule mends it", i.Kind)
	case i.Workers != 0 && i.Kind != LostWorkers:
		return l.errorf(at.to("workers"), "only an incident of kind lostWorkers takes workers away")
	default:
		return nil
	}
}

func (o ScheduledOutcome) validate(l locator, at path) error {
	if o.During == nil {
		return nil
	}

	return o.During.validate(l, at.to("during"))
}
