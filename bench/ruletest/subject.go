package ruletest

import (
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A Reader finds subjects in files that hold other things than documents, such as autoscalers.
// Refused says why some are left out, and fails only the tests that may be about those.
type Reader func(files []string) (subjects []Subject, refused, err error)

// A Subject is what a test is about: a ruleset, or something that becomes one.
type Subject struct {
	Name string
	// RoundLength is that of a test which gives neither a length nor a pipeline.
	RoundLength time.Duration
	// Translate returns the subject as a ruleset for rounds of a length.
	Translate func(roundLength time.Duration) Translation
}

// A Translation is a subject as a ruleset.
type Translation struct {
	Ruleset spec.Ruleset
	// Metrics are the inputs that a test may give by the subject's own names, and in its own units.
	Metrics map[string]Metric
	// Assumed has a warning for each request that was assumed. A test that sets a param named …Request gets none.
	Assumed []string
}

// A Metric is an input, and the field that carries it.
type Metric struct {
	// Field is an index into the fields of [spec.Schema].
	Field int
	// Scale is the field's value for one unit of the metric.
	Scale float64
}

func subjectsOf(rulesets []spec.Ruleset) (subjects []Subject) {
	for _, ruleset := range rulesets {
		itself := func(time.Duration) Translation { return Translation{Ruleset: ruleset} }
		subjects = append(subjects, Subject{Name: ruleset.Metadata.Name, RoundLength: time.Minute, Translate: itself})
	}

	return subjects
}
