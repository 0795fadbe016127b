package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
)

// Changes is how a run differs from its baseline.
type Changes struct {
	Command  string `json:"command"`
	Baseline string `json:"baseline"`
	// Passed says that no limit is exceeded.
	Passed bool `json:"passed"`
	// Exceeded says in words which are.
	Exceeded []string `json:"exceeded"`
	Results  []Change `json:"results"`
	Warnings []string `json:"warnings"`

	// Notes qualify the figures.
	Notes []string `json:"notes,omitempty"`
	// By, if the command sets it, breaks the figures of this run down.
	By any `json:"by,omitempty"`

	study *Study
}

// A Status says what became of a subject.
type Status string

// The statuses. A [pareto.Standing] takes the place of Changed where a study weighs some figures and those have moved.
const (
	Added     Status = "added"
	Removed   Status = "removed"
	Unchanged Status = "unchanged"
	Changed   Status = "changed"
)

// A Change is how one subject differs.
type Change struct {
	Name string `json:"name"`
	// Was is its name in the baseline, if that is another.
	Was    string  `json:"was,omitempty"`
	Status Status  `json:"status"`
	Before Figures `json:"before"`
	After  Figures `json:"after"`
	// Causes are the largest first. They can overlap, as a rule does with the metrics that it adds to.
	Causes []Cause   `json:"causes"`
	Budget []Verdict `json:"budget"`

	pair pair
}

// Compare sets the JSON of a result against the baseline. An error is a fault in the limits, unless ctx has ended.
func (s *Study) Compare(ctx context.Context, baseline *Baseline, result []byte, limits Budget) (*Changes, error) {
	subjects, err := s.Subjects(result, s.Documents)
	if err != nil {
		return nil, err
	}

	if before, after := baseline.subjects[0].Basis, subjects[0].Basis; before != after {
		return nil, fmt.Errorf("%s was made from %s, and this run from %s. Use the same kind of source for both", baseline.path, before, after)
	}

	changes := &Changes{Command: s.Command, Baseline: baseline.path, Exceeded: []string{}, Warnings: warningsOf(result), study: s}
	if baseline.version != s.Version {
		changes.Notes = append(changes.Notes,
			fmt.Sprintf("The baseline is from watchbill %s and this is %s, which may be a cause too.", baseline.version, s.Version))
	}

	for _, e := range baseline.edits {
		if note := s.Place(e.path).Note; note != "" && !slices.Contains(changes.Notes, note) {
			changes.Notes = append(changes.Notes, note)
		}
	}

	shown := func(all []Subject) []Subject { return only(all, false) }

	if moved := regrouped(baseline.subjects, subjects); len(moved) > 0 {
		changes.Notes = append(changes.Notes, "The rulesets run other pipelines than in the baseline, so the whole fleet is compared.")

		// A ruleset that kept its pipelines is judged too, or a large fleet would hide what became of it.
		shown = func(all []Subject) []Subject {
			steady := slices.DeleteFunc(only(all, false), func(s Subject) bool { return slices.Contains(moved, s.Name) })

			return append(only(all, true), steady...)
		}

		// An absolute limit is on each ruleset, as it is with no baseline.
		absolute := slices.DeleteFunc(slices.Clone(limits), func(l Limit) bool { return l.Relative })
		if changes.Exceeded, err = s.overLimits(subjects, absolute); err != nil {
			return nil, err
		}

		limits = slices.DeleteFunc(slices.Clone(limits), func(l Limit) bool { return !l.Relative })
	}

	trials, err := s.undoEach(ctx, baseline, subjects)
	if err != nil {
		return nil, err
	}

	subjects = shown(subjects)

	for i := range trials {
		trials[i].without = shown(trials[i].without)
		trials[i].pairs = pairsOf(trials[i].without, subjects)
	}

	for _, p := range pairsOf(shown(baseline.subjects), subjects) {
		change := Change{
			Name: p.after.Name, Status: s.statusOf(p), Before: p.before.Figures, After: p.after.Figures, Budget: []Verdict{},
			pair: p,
		}

		if change.Status == Removed {
			change.Name = p.before.Name
		} else if change.Budget, err = s.judge(limits, p.before, p.after); err != nil {
			return nil, err
		}

		if p.before.Name != change.Name {
			change.Was = p.before.Name
		}

		change.Causes = s.causesOf(p, trials, subjects)
		changes.Results = append(changes.Results, change)
		changes.Exceeded = append(changes.Exceeded, p.exceeded(change.Budget)...)

		for _, note := range p.after.Notes {
			if change.Status != Unchanged && !slices.Contains(changes.Notes, note) {
				changes.Notes = append(changes.Notes, note)
			}
		}
	}

	changes.Passed = len(changes.Exceeded) == 0

	return changes, nil
}

// only returns either the total or the other subjects. Nil stays nil.
func only(subjects []Subject, total bool) []Subject {
	return slices.DeleteFunc(slices.Clone(subjects), func(s Subject) bool { return s.Total != total })
}

// regrouped names the rulesets whose pipelines changed in number, if some may have moved between them, as in a canary,
// or one is new. Their own figures then say little: what one gained may be what another lost, and a new one has no baseline.
func regrouped(before, after []Subject) (names []string) {
	var gained, lost, added bool

	for _, p := range pairsOf(only(before, false), only(after, false)) {
		if p.before.Pipelines != p.after.Pipelines {
			names = append(names, p.before.Name, p.after.Name)
		}

		gained, lost = gained || p.after.Pipelines > p.before.Pipelines, lost || p.after.Pipelines < p.before.Pipelines
		added = added || p.before.Figures == nil
	}

	if (gained && lost || added) && len(only(before, true)) > 0 && len(only(after, true)) > 0 {
		return names
	}

	return nil
}

func warningsOf(result []byte) []string {
	var own struct{ Warnings []string }

	_ = json.Unmarshal(result, &own) // the study has read the same text

	return append([]string{}, own.Warnings...)
}

// A pair is one subject in two runs. It is the zero Subject in a run that lacks it.
type pair struct{ before, after Subject }

func (p pair) knows(key string) bool {
	_, before := p.before.Figures[key]
	_, after := p.after.Figures[key]

	return before && after
}

// label names a measure, with the period of dollars that are spent in a run.
func (p pair) label(m Measure) string {
	before, after := p.before.Rate.Seconds, p.after.Rate.Seconds

	switch {
	case !m.Spent:
		return m.Label
	case p.knows(m.Key) && before != after:
		return m.Label + " " + report.Period(0)
	case p.after.Figures[m.Key] == 0:
		return m.Label + " " + report.Period(cmp.Or(before, after))
	default:
		return m.Label + " " + report.Period(after)
	}
}

// perMonth says "+$267 per month" of dollars that are spent in a run or, if the baseline does not tell, "now $1,825 per month".
// It is empty for other measures.
func (p pair) perMonth(m Measure) string {
	if !m.Spent || m.isUnknownIn(p.after.Figures) {
		return ""
	}

	before, known := p.before.Rate.monthly(p.before.Figures[m.Key])
	after, _ := p.after.Rate.monthly(p.after.Figures[m.Key])

	if !known || m.isUnknownIn(p.before.Figures) {
		return "now " + report.Money(after).String() + " per month"
	}

	if report.Money(after).String() == report.Money(before).String() {
		return "still " + report.Money(after).String() + " per month"
	}

	return report.Money(after-before).Signed().String() + " per month"
}

// pairsOf matches subjects by name. If that leaves one in each run, it was renamed or replaced, and they are a pair too.
func pairsOf(before, after []Subject) []pair {
	var (
		pairs []pair
		added []int
	)

	gone := slices.Clone(before)

	for i, subject := range after {
		pairs = append(pairs, pair{after: subject})

		if j := slices.IndexFunc(gone, func(s Subject) bool { return s.Name == subject.Name }); j >= 0 {
			pairs[i].before = gone[j]
			gone = slices.Delete(gone, j, j+1)
		} else {
			added = append(added, i)
		}
	}

	if len(added) == 1 && len(gone) == 1 {
		pairs[added[0]].before, gone = gone[0], nil
	}

	for _, subject := range gone {
		pairs = append(pairs, pair{before: subject})
	}

	return pairs
}

func (s *Study) statusOf(p pair) Status {
	var (
		moved         bool
		before, after []float64
	)

	for _, m := range s.Measures {
		moved = moved || p.after.Figures[m.Key] != p.before.Figures[m.Key]

		if m.Weighed && p.knows(m.Key) && !p.knows(m.Unless) {
			before, after = append(before, p.before.Figures[m.Key]), append(after, p.after.Figures[m.Key])
		}
	}

	switch standing := pareto.Compare(after, before); {
	case p.before.Figures == nil:
		return Added
	case p.after.Figures == nil:
		return Removed
	case standing != pareto.Same:
		return Status(standing)
	case moved:
		return Changed
	default:
		return Unchanged
	}
}
