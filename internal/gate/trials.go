package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mostReruns bounds the time that finding causes takes, at so many times the study's own.
const mostReruns = 20

// A trial is an edit, with the subjects as they are without it. They are nil if that is not known.
type trial struct {
	cause   Cause
	without []Subject
	// pairs sets each of those against the same subject with the edit.
	pairs []pair
}

// undoEach runs the study without each edit in turn. Now are its subjects with them all.
func (s *Study) undoEach(ctx context.Context, baseline *Baseline, now []Subject) ([]trial, error) {
	trials := make([]trial, len(baseline.edits))

	for i, e := range baseline.edits {
		place := s.Place(e.path)
		trials[i].cause = Cause{Kind: place.Kind, Name: place.Name, Change: e.String()}

		if place.Show != nil && e.before.isLeaf() && e.after.isLeaf() {
			trials[i].cause.Change = place.Show(string(e.before.leaf)) + " → " + place.Show(string(e.after.leaf))
		}

		if i < mostReruns {
			trials[i].without = s.without(ctx, baseline, []edit{e}, slices.Concat(baseline.edits[:i], baseline.edits[i+1:]), now)
		}

		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}

	forgetReplaced(baseline.edits, trials)

	return append(trials, s.undoTogether(ctx, baseline, trials, now)...), ctx.Err()
}

// forgetReplaced makes the effect of a removal unknown if that of an addition to the same list is. The one has then
// replaced the other, as when a fleet's only set is renamed, and putting it back measures the two side by side.
func forgetReplaced(edits []edit, trials []trial) {
	list := func(e edit) []string { return e.path[:max(0, len(e.path)-1)] }

	for i, added := range edits[:min(len(edits), mostReruns)] {
		if added.before != nil || trials[i].without != nil {
			continue
		}

		for j, removed := range edits {
			if removed.after == nil && slices.Equal(list(added), list(removed)) {
				trials[j].without = nil
			}
		}
	}
}

// undoTogether runs the study without all the edits whose effect is unknown. What they replaced goes back with them,
// such as the old param of a rule that now has a new one. It returns no trial if that does not work either.
func (s *Study) undoTogether(ctx context.Context, baseline *Baseline, trials []trial, now []Subject) []trial {
	const mostNamed = 3

	if !slices.ContainsFunc(trials, func(t trial) bool { return t.without == nil }) {
		return nil
	}

	var (
		names        []string
		undone, kept []edit
	)

	equal := func(a, b Subject) bool { return maps.Equal(a.Figures, b.Figures) }

	for i, e := range baseline.edits {
		if t := trials[i]; t.without == nil || e.after == nil && slices.EqualFunc(t.without, now, equal) {
			names, undone = append(names, t.cause.Kind+" "+t.cause.Name), append(undone, e)
		} else {
			kept = append(kept, e)
		}
	}

	if len(names) < 2 {
		return nil
	}

	without := s.without(ctx, baseline, undone, kept, now)
	if len(without) == 0 {
		return nil
	}

	if len(names) > mostNamed+1 {
		names = append(names[:mostNamed], fmt.Sprint(len(names)-mostNamed, " more"))
	}

	return []trial{{cause: Cause{Kind: "combination", Name: strings.Join(names, " + "), Change: "edited together"}, without: without}}
}

// without returns the subjects as they are with some edits undone and the rest kept, or nil if the documents do not work that way.
func (s *Study) without(ctx context.Context, baseline *Baseline, undone, kept []edit, now []Subject) []Subject {
	switch {
	case baseline.version != s.Version: // its figures differ by more than the edits
	case len(kept) == 0:
		return baseline.subjects
	case slices.ContainsFunc(undone, func(e edit) bool { return e.before.hasChecksum() }):
		// What is known only by its checksum cannot be put back. So the edits' effect is what they alone do to the baseline.
		return lessEffect(now, baseline.subjects, s.rerunWithout(ctx, baseline, kept))
	}

	return s.rerunWithout(ctx, baseline, undone)
}

func (s *Study) rerunWithout(ctx context.Context, baseline *Baseline, edits []edit) []Subject {
	documents := parse(s.Documents)
	for _, e := range edits {
		documents = e.undo(baseline.documents, documents, e.path)
	}

	subjects, err := s.Rerun(ctx, documents.encode(false))
	if err != nil {
		return nil
	}

	return subjects
}

// lessEffect takes from each of the subjects what it gained between two other runs. It leaves out one that either run lacks.
func lessEffect(subjects, before, after []Subject) (less []Subject) {
	for _, p := range pairsOf(before, after) {
		i := slices.IndexFunc(subjects, func(s Subject) bool { return s.Name == p.after.Name })
		if i < 0 || p.before.Figures == nil {
			continue
		}

		subject := subjects[i]
		subject.Figures = Figures{}

		for key, value := range subjects[i].Figures {
			if p.knows(key) {
				subject.Figures[key] = value - (p.after.Figures[key] - p.before.Figures[key])
			}
		}

		less = append(less, subject)
	}

	return less
}
