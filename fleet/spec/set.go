package spec

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/fleet/internal/chance"
)

// A PipelineSet stands for many pipelines, NAME-0 to NAME-(count-1), made from one template.
type PipelineSet struct {
	Header

	Spec PipelineSetSpec `json:"spec" required:"true"`
}

// A PipelineSetSpec says how many members a set has, and how they differ.
type PipelineSetSpec struct {
	// Count is the number of members.
	Count int `json:"count" range:"0,10000000" required:"true"`
	// Seed decides what vary draws, and is the members' simulation.seed unless the template has one.
	Seed int64 `json:"seed,omitempty"`
	// Spread gives the members labels, whose values are dealt out in turn.
	Spread map[string][]string `json:"spread,omitempty"`
	// Vary holds ranges from which each member draws once, by the seed and its name.
	Vary Vary `json:"vary,omitzero"`
	// Canary moves a share of the members to another ruleset, with their state.
	Canary *Canary `json:"canary,omitempty"`
	// Template is what the members have in common.
	Template Template `json:"template" required:"true"`
}

// A Canary is a ruleset on trial. Which members run it depends only on their
// indexes and the set's name, and a greater percent keeps those of a smaller one.
type Canary struct {
	// Ruleset names the ruleset that the share runs.
	Ruleset string `json:"ruleset" required:"true"`
	// Percent is the share of the members.
	Percent float64 `json:"percent" range:"0,100" required:"true"`
}

// Vary lists what differs from member to member.
type Vary struct {
	// Arrivals replaces simulation.arrivals.
	Arrivals *Range `json:"arrivals,omitempty"`
	// MaintenanceShift is the number of rounds by which every maintenance window comes later.
	MaintenanceShift *Range `json:"maintenanceShift,omitempty"`
	// TraceShift is the number of rounds that is added to the shift of the trace and the signals.
	TraceShift *Range `json:"traceShift,omitempty"`
	// TracePercent replaces the percent of the trace and the signals: 200 doubles their values.
	TracePercent *Range `json:"tracePercent,omitempty"`
}

// A Range of whole numbers includes both its ends.
type Range struct {
	// Min is the least value.
	Min int64 `json:"min" range:"0,1000000000" required:"true"`
	// Max is the greatest value.
	Max int64 `json:"max" range:"0,1000000000" required:"true"`
}

// A Template is the pattern of a set's members.
type Template struct {
	// Metadata holds the members' labels, beside those of the set.
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// Spec is the members' spec, before vary.
	Spec PipelineSpec `json:"spec" required:"true"`
}

// TemplateMetadata is the metadata that a template may give.
type TemplateMetadata struct {
	// Labels are given to every member.
	Labels map[string]string `json:"labels,omitempty"`
}

// MemberName returns the name of member i.
func (s *PipelineSet) MemberName(i int) string { return s.Metadata.Name + "-" + strconv.Itoa(i) }

// SplitMemberName undoes [PipelineSet.MemberName]. It reports false for a name that no set's member could have.
func SplitMemberName(name string) (set string, index int, ok bool) {
	cut := strings.LastIndexByte(name, '-')

	index, err := strconv.Atoi(name[cut+1:])
	if cut < 1 || err != nil || strconv.Itoa(index) != name[cut+1:] {
		return "", 0, false
	}

	return name[:cut], index, true
}

// Member returns member i, which does not depend on the set's count. It has the
// set's generation, and shares storage with the template: change neither.
func (s *PipelineSet) Member(i int) Pipeline {
	name := s.MemberName(i)
	member := Pipeline{
		Header: Header{
			APIVersion: APIVersion,
			Kind:       KindPipeline,
			Metadata:   Metadata{Name: name, Labels: s.memberLabels(i), Generation: s.Metadata.Generation},
		},
		Spec: s.Spec.Template.Spec,
	}

	simulation, dice := &member.Spec.Simulation, chance.New(s.Spec.Seed, name)
	if simulation.Seed == 0 {
		simulation.Seed = s.Spec.Seed
	}

	if r := s.Spec.Vary.Arrivals; r != nil {
		simulation.Arrivals = dice.Between(chance.Arrivals, 0, r.Min, r.Max)
	}

	if r := s.Spec.Vary.MaintenanceShift; r != nil {
		shift := dice.Between(chance.MaintenanceShift, 0, r.Min, r.Max)

		simulation.Maintenance = slices.Clone(simulation.Maintenance)
		for j := range simulation.Maintenance {
			simulation.Maintenance[j].From += shift
			simulation.Maintenance[j].To += shift
		}
	}

	if simulation.Load.Trace != nil && (s.Spec.Vary.TraceShift != nil || s.Spec.Vary.TracePercent != nil) {
		s.Spec.Vary.applyToTraces(simulation, dice)
	}

	member.Spec.Ruleset = s.MemberRuleset(i)

	return member
}

// applyToTraces gives the simulation traces of its own, which share their values with the template's.
func (v *Vary) applyToTraces(simulation *Simulation, dice chance.Dice) {
	apply := func(trace *Trace) {
		if r := v.TraceShift; r != nil {
			trace.Shift += dice.Between(chance.TraceShift, 0, r.Min, r.Max)
		}

		if r := v.TracePercent; r != nil {
			trace.Percent = dice.Between(chance.TracePercent, 0, r.Min, r.Max)
		}
	}

	simulation.Load.Trace, simulation.Signals = new(*simulation.Load.Trace), slices.Clone(simulation.Signals)
	apply(simulation.Load.Trace)

	for i := range simulation.Signals {
		apply(&simulation.Signals[i])
	}
}

// Rulesets returns the name of the template's ruleset and, if there is a canary, of that too.
func (s *PipelineSet) Rulesets() []string {
	if s.Spec.Canary == nil {
		return []string{s.Spec.Template.Spec.Ruleset}
	}

	return []string{s.Spec.Template.Spec.Ruleset, s.Spec.Canary.Ruleset}
}

// MemberRuleset returns the name of the ruleset that member i runs.
func (s *PipelineSet) MemberRuleset(i int) string {
	if s.InCanary(i) {
		return s.Spec.Canary.Ruleset
	}

	return s.Spec.Template.Spec.Ruleset
}

// InCanary reports whether member i is in the set's canary.
//
// Member i has the place (start + i × φ) mod 1, where φ is the golden ratio, and is in the canary if that lies below the
// share. Such places fill the interval evenly, so the share is close for any count, and for each label that spread deals out.
func (s *PipelineSet) InCanary(i int) bool {
	const (
		goldenRatio = 0x9e3779b97f4a7c15 // its fraction, in units of 2⁻⁶⁴
		places      = 1_000_000
	)

	if s.Spec.Canary == nil {
		return false
	}

	place, _ := bits.Mul64(uint64(chance.New(0, s.Metadata.Name))+uint64(i)*goldenRatio, places)

	return place < uint64(math.Round(s.Spec.Canary.Percent*(places/100)))
}

func (s *PipelineSet) memberLabels(i int) map[string]string {
	size := len(s.Metadata.Labels) + len(s.Spec.Template.Metadata.Labels) + len(s.Spec.Spread)
	if size == 0 {
		return nil
	}

	labels := make(map[string]string, size)
	maps.Copy(labels, s.Metadata.Labels)
	maps.Copy(labels, s.Spec.Template.Metadata.Labels)

	for name, values := range s.Spec.Spread {
		labels[name] = values[i%len(values)]
	}

	return labels
}
