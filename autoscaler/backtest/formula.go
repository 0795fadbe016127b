package backtest

import "slices"

// usesFormula reports whether the value of the first autoscaler's formula is the demand, or a part of it.
//
// The formula's target says nothing of one trigger, so an assumed capacity suits only the formula's value.
// A given capacity is the first trigger's, but a formula such as a + b can add the demand of others to it.
func (m *Model) usesFormula() bool {
	a := m.current()

	return !a.HasTarget(a.LoadMetric()) && !a.OnlyCron() && a.QueueIndex() < 0 && (m.options.Capacity == 0 || len(a.Metrics) > 1)
}

// judged returns the demand of the first autoscaler's metrics as its pods are judged by it.
func (m *Model) judged(demand [][]float64) [][]float64 {
	if !m.usesFormula() {
		return demand
	}

	load, values := m.current().LoadIndex(), m.current().FormulaValues(demand)

	if m.options.Capacity > 0 {
		for step, first := range demand[load] {
			values[step] = max(values[step], first)
		}
	}

	demand = slices.Clone(demand)
	demand[load] = values

	return demand
}

// firstDemand returns what the pods are judged by in the first step.
func (m *Model) firstDemand() float64 {
	var first [][]float64
	for _, series := range m.History.Demand[0] {
		first = append(first, series.Values[:1])
	}

	return m.judged(first)[m.current().LoadIndex()][0]
}

// loadShare returns how much of the first autoscaler's load metric there is for one unit of what its pods are judged by.
func (m *Model) loadShare(w World) float64 {
	if !m.usesFormula() {
		return 1
	}

	load := m.current().LoadIndex()
	demand, _ := m.demand(0, w)

	if judged := sum(m.judged(demand)[load]); judged > 0 {
		return sum(demand[load]) / judged
	}

	return 1
}
