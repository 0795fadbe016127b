package workload

import (
	"math"
	"slices"
)

// columns returns everything of which the series has a value at each step.
func (s *Series) columns() [][]float64 {
	columns := [][]float64{s.Values}
	if s.Pods != nil {
		columns = append(columns, s.Pods)
	}

	for _, part := range s.Parts {
		columns = append(columns, part.Values)
	}

	return columns
}

// beside returns a copy of a column that is recorded at just the steps at which the series is, with 0 for what it lacks.
func (s *Series) beside(column []float64) []float64 {
	aligned := unrecorded(len(column))

	for step, value := range s.Values {
		if isRecorded(value) {
			aligned[step] = orZero(column[step])
		}
	}

	return aligned
}

// A reach is the most steps by which the samples of pods can be behind what happened.
type reach struct {
	// added and removed are how long it takes until the count shows a pod that came, and one that went.
	added, removed int
	// shared is how long it takes after that until every sample shows its new share of the demand.
	shared int
	// none is how long no pod may count while all are being replaced.
	none int
}

// addUnsampled gives the mean sample to ready pods that have had none for longer than a change takes to show,
// as when their node is not scraped. The HPA still saw them. It returns their share of all the pods.
func (s *Series) addUnsampled(ready []float64, late reach) float64 {
	var added, all float64

	columns, counted, near := s.columns(), slices.Clone(s.Pods), late.added+late.shared
	lacking := make([]float64, len(counted))

	for step := range lacking {
		lacking[step] = orZero(ready[step] - counted[step])
	}

	for step, pods := range counted {
		if !(pods > 0) {
			continue
		}

		more := max(0, slices.Min(lacking[max(0, step-near):min(len(lacking), step+near+1)]))
		added, all = added+more, all+pods+more

		for _, column := range columns {
			column[step] += column[step] * more / pods
		}
	}

	return added / max(1, all)
}

// settle corrects a total of pods' samples around each change in their number.
//
// The samples do not add up there. A new pod takes its share of the demand before its own sample counts, and a pod that went
// has left a share which the others' samples do not show yet. The mean of the samples is still right, and the pods that shared
// the demand are between the fewest and the most that were counted nearby. Within those bounds, settle takes the total that is
// nearest to a line between the settled totals before and after. So one pod of fifty moves a total by 2% at most, and peaks stay.
//
// Where no pod counts for a moment, the line is all there is. A longer time stays a gap. ready may be nil.
func (s *Series) settle(ready []float64, late reach) {
	fewest, most := podBounds(s.Pods, ready, late)

	line := slices.Clone(s.Values)
	for step := range line {
		if fewest[step] != most[step] {
			line[step] = math.NaN()
		}
	}

	bridge(line, len(line))

	columns := s.columns()
	if settled := NewSeries(line); settled != nil {
		for step, total := range s.Values {
			if pods := s.Pods[step]; total > 0 && pods > 0 {
				factor := min(max(settled.Values[step]/total, fewest[step]/pods), most[step]/pods)

				for _, column := range columns {
					column[step] *= factor
				}
			}
		}
	}

	for _, column := range columns {
		bridge(column, late.none)
	}
}

// podBounds returns the fewest and the most pods that can have shared the demand which each step's samples show.
func podBounds(counted, ready []float64, late reach) (fewest, most []float64) {
	fewest, most = slices.Clone(counted), slices.Clone(counted)

	for step, pods := range counted {
		if !isRecorded(pods) {
			continue
		}

		for near := max(0, step-late.shared); near <= min(len(counted)-1, step+max(late.added, late.removed)); near++ {
			if near <= step+late.added && counted[near] > most[step] {
				most[step] = counted[near]
			}

			if near > step && near <= step+late.removed && counted[near] < fewest[step] {
				fewest[step] = counted[near]
			}
		}

		// Through a rollout the count can stay off for long, while as many pods are ready as before.
		if step > 0 && ready != nil && isRecorded(ready[step]) && isRecorded(counted[step-1]) {
			most[step] = max(most[step], min(most[step-1], ready[step]))
			fewest[step] = min(fewest[step], max(fewest[step-1], ready[step]))
		}
	}

	return fewest, most
}

// bridge draws a straight line across each run of up to longest steps that were not recorded, between two that were.
func bridge(values []float64, longest int) {
	before := -1

	for after, value := range values {
		if !isRecorded(value) {
			continue
		}

		if before >= 0 && after-before-1 <= longest {
			for step := before + 1; step < after; step++ {
				values[step] = values[before] + (value-values[before])*float64(step-before)/float64(after-before)
			}
		}

		before = after
	}
}
