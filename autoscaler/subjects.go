package autoscaler

import (
	"errors"
	"time"

	"github.com/watchbill/watchbill/bench/ruletest"
	"github.com/watchbill/watchbill/fleet/spec"
)

// ReadSubjects is the [ruletest.Reader] that lets a file of tests name autoscalers.
func ReadSubjects(files []string) (subjects []ruletest.Subject, refused, err error) {
	manifests, err := Load(nil, files...)
	if err != nil {
		return nil, nil, err
	}

	for i, name := range rulesetNames(manifests.Autoscalers) {
		translate := func(roundLength time.Duration) ruletest.Translation {
			t := Translate(manifests.Autoscalers[i], Options{SyncPeriod: roundLength, WholeItems: true, AllAreWorkers: true})
			t.Ruleset.Metadata.Name = name

			return ruletest.Translation{Ruleset: t.Ruleset, Metrics: t.testedMetrics(), Assumed: t.assumed}
		}

		subjects = append(subjects, ruletest.Subject{Name: name, RoundLength: DefaultSyncPeriod, Translate: translate})
	}

	return subjects, errors.Join(manifests.Refused...), nil
}

// testedMetrics names each metric as its manifest does. The second of one name is NAME2.
func (t *Translation) testedMetrics() map[string]ruletest.Metric {
	var names []string
	for _, m := range t.a.Metrics {
		names = append(names, m.Name)
	}

	metrics := make(map[string]ruletest.Metric, len(names))

	for i, name := range numberRepeats(names, "") {
		input := t.Inputs[i]

		// Beside a queue, the arrivals are the items of a round, and the metric is their rate.
		if t.a.QueueIndex() >= 0 && input.Field == spec.FieldArrivals {
			input.Scale *= t.options.syncPeriod().Seconds()
		}

		metrics[name] = ruletest.Metric{Field: input.Field, Scale: input.Scale}
	}

	return metrics
}
