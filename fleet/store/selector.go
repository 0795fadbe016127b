package store

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Selector chooses documents by their labels. The zero Selector chooses all.
type Selector struct{ requirements []requirement }

// A requirement holds if the label is there, with one of the values if any are given; negated, if not.
type requirement struct {
	label   string
	values  []string
	negated bool
}

// ParseSelector reads kubectl's syntax: requirements with commas between, each one of a=x, a==x, a!=x, a, !a,
// a in (x,y) and a notin (x,y). Unlike Kubernetes, it takes any value that has no comma.
func ParseSelector(text string) (Selector, error) {
	const (
		label  = `([\w./-]+)`
		exists = `(!?)\s*` + label
		equals = label + `\s*(==|=|!=)([^,]*)`
		among  = label + `\s+(in|notin)\s*\(([^()]*)\)`
	)

	next := regexp.MustCompile(`^\s*(?:` + exists + `|` + equals + `|` + among + `)\s*(?:,|$)`)

	var selector Selector

	for rest := strings.TrimSpace(text); rest != ""; {
		parts := next.FindStringSubmatch(rest)

		// PromQL's =~ and quotes would otherwise be part of the value, and match nothing without a word.
		if parts == nil || strings.IndexAny(parts[5], `~"`) == 0 {
			return Selector{}, fmt.Errorf("cannot read %q as a selector; "+
				"write one like region=north, region!=north, 'region in (north,east)', region or '!region'", rest)
		}

		rest = rest[len(parts[0]):]

		r := requirement{label: parts[2] + parts[3] + parts[6], negated: parts[1] == "!" || parts[4] == "!=" || parts[7] == "notin"}
		if parts[2] == "" {
			for value := range strings.SplitSeq(parts[5]+parts[8], ",") {
				r.values = append(r.values, strings.TrimSpace(value))
			}
		}

		selector.requirements = append(selector.requirements, r)
	}

	return selector, nil
}

// Match reports whether the labels meet every requirement.
func (s Selector) Match(labels map[string]string) bool {
	for _, r := range s.requirements {
		value, present := labels[r.label]
		if holds := present && (r.values == nil || slices.Contains(r.values, value)); holds == r.negated {
			return false
		}
	}

	return true
}
