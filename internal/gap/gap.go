// Package gap holds back advice for which evidence is missing.
//
// A gap is a named reason why advice may be wrong. While one is open, a command shows what it measured and
// writes nothing. The user closes a gap by giving the evidence, or takes it on by waiving it.
package gap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Gap is a reason why advice may be wrong.
type Gap struct {
	// ID is the kind of gap. Where advice has several subjects, a colon and the subject follow.
	ID string `json:"id"`
	// Reason and Fix are whole sentences: what is not known, and how to close the gap.
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
	Waived bool   `json:"waived"`
}

func kindOf(id string) string {
	kind, _, _ := strings.Cut(id, ":")

	return kind
}

// CheckWaivers refuses a waiver of a kind of gap that does not exist. One whose gap is closed is harmless.
func CheckWaivers(waivers, kinds []string) error {
	for _, id := range waivers {
		if !slices.Contains(kinds, kindOf(id)) {
			return setting.Errorf("{waive}: no gap is named %q%s", kindOf(id), hint.For(kindOf(id), kinds))
		}
	}

	return nil
}

// A List is the gaps of some advice.
type List []Gap

// About returns the gaps with a subject in their IDs.
func (l List) About(subject string) List {
	named := slices.Clone(l)
	for i := range named {
		named[i].ID += ":" + subject
	}

	return named
}

// Waive marks the gaps that a waiver names. One of a kind holds for every subject.
func (l List) Waive(id string) {
	for i, g := range l {
		l[i].Waived = g.Waived || id == g.ID || id == kindOf(g.ID)
	}
}

// Open returns the IDs of the gaps that are not waived.
func (l List) Open() []string { return l.ids(false) }

// Waived returns the IDs of the gaps that are waived.
func (l List) Waived() []string { return l.ids(true) }

func (l List) ids(waived bool) (ids []string) {
	for _, g := range l {
		if g.Waived == waived && !slices.Contains(ids, g.ID) {
			ids = append(ids, g.ID)
		}
	}

	return ids
}

// Err is for a command that was asked to write. It is nil unless a gap is open.
func (l List) Err() error {
	open := l.Open()
	if len(open) == 0 {
		return nil
	}

	return setting.Errorf("nothing was written, because %s open: %s; give the missing evidence, or take a gap on with {waive} %s",
		report.Quantity(len(open), "gap is", "gaps are"), report.SomeOf(open, 5), open[0])
}

// Paragraphs has one for each gap, to stand first in an answer. Of a kind with many subjects, it shows the first few.
func (l List) Paragraphs() (paragraphs []string) {
	const shown = 3

	for _, alike := range l.grouped() {
		listed := len(alike)
		if listed > shown+1 {
			listed = shown
		}

		for _, g := range alike[:listed] {
			if g.Waived {
				paragraphs = append(paragraphs, fmt.Sprintf("Waived gap %s: %s", g.ID, g.Reason))
			} else {
				paragraphs = append(paragraphs, fmt.Sprintf("Gap %s: %s %s", g.ID, g.Reason, g.Fix))
			}
		}

		if rest := alike[listed:]; len(rest) > 0 {
			state := "open"
			if rest[0].Waived {
				state = "waived"
			}

			paragraphs = append(paragraphs, fmt.Sprintf("%d more gaps of the kind %s are %s. The JSON lists them.", len(rest), kindOf(rest[0].ID), state))
		}
	}

	return paragraphs
}

// grouped puts the gaps of one kind together, the open ones apart from the waived.
func (l List) grouped() (groups []List) {
	for _, g := range l {
		at := slices.IndexFunc(groups, func(alike List) bool { return kindOf(alike[0].ID) == kindOf(g.ID) && alike[0].Waived == g.Waived })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}

		groups[at] = append(groups[at], g)
	}

	return groups
}
