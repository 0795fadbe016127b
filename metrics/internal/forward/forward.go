// Package forward says which series a remote write sends on.
package forward

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/relabel"
)

// A Write is one remote write of a server. It is safe for concurrent use.
type Write struct {
	// Name is the write's own, or else its receiver's host.
	Name string

	external labels.Labels
	rules    []rule
}

type rule struct {
	*relabel.Config

	// reads are the labels that it looks at.
	reads []string

	// program is the regex of a keep.
	program *syntax.Prog
}

// New returns a write with its server's external labels and its write_relabel_configs.
func New(name string, external labels.Labels, configs []*relabel.Config) Write {
	w := Write{Name: name, external: external}

	for _, config := range configs {
		config.NameValidationScheme = model.UTF8Validation
		r := rule{Config: config, program: compile(config.Regex.String())}

		for _, name := range config.SourceLabels {
			r.reads = append(r.reads, string(name))
		}
		if r.compares() {
			r.reads = append(r.reads, config.TargetLabel)
		}

		w.rules = append(w.rules, r)
	}

	return w
}

// compares reports whether the rule reads its target label, where others write it.
func (r rule) compares() bool {
	return r.Action == relabel.KeepEqual || r.Action == relabel.DropEqual
}

// Selective reports whether the write chooses what to send by a keep, as opposed to sending whatever it does not drop.
func (w Write) Selective() bool {
	return slices.ContainsFunc(w.rules, func(r rule) bool { return r.Action == relabel.Keep })
}

// Filters reports whether the write may leave series out.
func (w Write) Filters() bool {
	return w.Selective() || slices.ContainsFunc(w.rules, func(r rule) bool { return r.Action == relabel.Drop || r.compares() })
}

// Reads lists the labels that the write's rules look at.
func (w Write) Reads() (names []string) {
	for _, r := range w.rules {
		names = append(names, r.reads...)
	}

	return names
}

// Keeps describes the rules that choose.
func (w Write) Keeps() string {
	var keeps []string

	for _, r := range w.rules {
		if r.Action == relabel.Keep {
			keeps = append(keeps, fmt.Sprintf("keep [%s] %s", r.SourceLabels, r.Regex))
		}
	}

	return strings.Join(keeps, ", ")
}

// Forwards reports whether the write sends a series, as the server stores it.
func (w Write) Forwards(series labels.Labels) bool {
	return w.MayForward(series, func(string) bool { return false })
}

// MayForward is [Write.Forwards] for a series that may have more labels than it shows.
// Of a label that it lacks, hidden says whether it could have any value.
func (w Write) MayForward(series labels.Labels, hidden func(label string) bool) bool {
	if len(w.rules) == 0 {
		return true
	}

	builder := labels.NewBuilder(series)
	w.external.Range(func(label labels.Label) {
		if !series.Has(label.Name) {
			builder.Set(label.Name, label.Value)
		}
	})

	// written has the labels that earlier rules may have set, and whether their values are unknown.
	written := map[string]bool{}

	unknown := func(label string) bool {
		isUnknown, wasWritten := written[label]

		return isUnknown || !wasWritten && builder.Get(label) == "" && hidden(label)
	}

	for _, r := range w.rules {
		uncertain := slices.ContainsFunc(r.reads, unknown)

		switch {
		case uncertain && r.Action == relabel.Keep && !r.mayMatch(builder, unknown):
			return false
		case !uncertain && !relabel.ProcessBuilder(builder, r.Config):
			return false
		case r.TargetLabel != "" && !r.compares():
			written[r.TargetLabel] = uncertain || written[r.TargetLabel]
		}
	}

	return true
}

// mayMatch reports whether the regex matches the source labels for some values of the unknown ones.
func (r rule) mayMatch(series *labels.Builder, unknown func(string) bool) bool {
	m := newMachine(r.program)

	for i, label := range r.SourceLabels {
		if i > 0 {
			m.read(r.Separator)
		}

		if unknown(string(label)) {
			m.readAnyBut(r.Separator)
		} else {
			m.read(series.Get(string(label)))
		}
	}

	return m.matches()
}
