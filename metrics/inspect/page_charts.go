package inspect

import (
	"cmp"

	"github.com/watchbill/watchbill/internal/report"
)

// bars is how many a chart has at most.
const bars = 12

func (p page) charts() []report.Chart {
	if len(p.Jobs) > 1 {
		return []report.Chart{p.jobChart(), p.metricChart()}
	}

	return []report.Chart{p.metricChart(), p.labelChart()}
}

// splitBars draws each total with a part of it in another colour, if any has one.
type splitBars struct {
	title, rest, part string

	names        []string
	rests, parts []float64
	split        bool
}

func (s *splitBars) add(name string, total, part int) {
	if len(s.names) < bars {
		s.names, s.rests, s.parts = append(s.names, name), append(s.rests, float64(total-part)), append(s.parts, float64(part))
		s.split = s.split || part > 0
	}
}

func (s *splitBars) chart() report.Bars {
	chart := report.Bars{Title: s.title, Categories: s.names, Stacked: true, Series: []report.BarSeries{{Name: "series", Values: s.rests}}}
	if s.split {
		chart.Series = []report.BarSeries{{Name: s.rest, Values: s.rests}, {Name: s.part, Values: s.parts}}
	}

	return chart
}

func (p page) jobChart() report.Bars {
	chart := splitBars{title: "Series in the most expensive jobs", rest: "kept", part: "read by nothing"}
	for _, job := range p.Jobs {
		chart.add(cmp.Or(job.Labels["job"], "(none)"), job.Series, job.UnusedSeries)
	}

	return chart.chart()
}

func (p page) metricChart() report.Bars {
	chart := splitBars{title: "Series in the largest metrics", rest: "kept", part: "read by nothing"}
	if p.Unused == nil {
		chart.rest, chart.part = "fixed", "grow with the resources"
	}

	for _, metric := range p.activeMetrics() {
		switch {
		case p.Unused == nil:
			chart.add(metric.Name, metric.ActiveSeries, metric.ResourceSeries)
		case p.unread[metric.Name]:
			chart.add(metric.Name, metric.ActiveSeries, metric.ActiveSeries)
		default:
			chart.add(metric.Name, metric.ActiveSeries, 0)
		}
	}

	return chart.chart()
}

func (p page) labelChart() report.Bars {
	chart := splitBars{title: "Series saved by aggregating labels away"}

	for _, label := range p.Labels {
		if !label.Structural && label.SeriesSaved > 0 {
			chart.add(label.String(), label.SeriesSaved, 0)
		}
	}

	return chart.chart()
}
