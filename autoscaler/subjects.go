package autoscaler

import (
	"errors"
	"fmt"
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

	for i, name := range Names(manifests.Autoscalers) {
		translate := func(roundLength time.Duration) (ruletest.Translation, error) {
			t, err := Convert(manifests.Autoscalers[i], name, roundLength)
			if err != nil {
				return ruletest.Translation{}, err
			}

			return ruletest.Translation{Ruleset: t.Ruleset, Metrics: t.testedMetrics(), Assumed: t.Assumed}, nil
		}

		subjects = append(subjects, ruletest.Subject{Name: name, RoundLength: DefaultSyncPeriod, Translate: translate})
	}

	return subjects, errors.Join(manifests.Refused...), nil
}

// testedMetrics names each metric as its manifest does. The second of one name is NAME2.
func (t *Translation) testedMetrics() map[string]ruletest.Metric {
	metrics := make(map[string]ruletest.Metric, len(t.Inputs))

	for i, input := range t.Inputs {
		name := t.a.Metrics[i].Name
		for n := 2; metrics[name].Scale != 0; n++ {
			name = fmt.Sprint(t.a.Metrics[i].Name, n)
		}

		// Beside a queue, the arrivals are the items of a round, and the metric is their rate.
		if t.a.QueueIndex() >= 0 && input.Field == spec.FieldArrivals {
			input.Scale *= t.options.syncPeriod().Seconds()
		}

		metrics[name] = ruletest.Metric{Field: input.Field, Scale: input.Scale}
	}

	return metrics
}
