package inspect

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Gate describes an inspection to a gate. It has no documents: its causes are the metrics, labels and jobs that differ.
func Gate(prices cost.Prices) *gate.Study {
	return &gate.Study{
		Noun: "source", Measures: cost.Measures(), Settings: prices.GateSettings(),
		Subjects: gate.Decoding(func(result *Result) []gate.Subject {
			if len(result.Sources) == 0 {
				return nil
			}

			return []gate.Subject{inspected(result, prices)}
		}),
	}
}

// inspected gives the figures at the projected scale, which is what a budget holds.
func inspected(result *Result, prices cost.Prices) gate.Subject {
	name, at := result.Sources[0].Name, result.Projected
	if result.Sources[0].Kind == kindDump {
		name = filepath.Base(name)
	}

	if others := len(result.Sources) - 1; others > 0 {
		name += fmt.Sprintf(" and %d more", others)
	}

	load := cost.Load{Series: at.ActiveSeries, SamplesPerSecond: at.SamplesPerSecond}
	subject := prices.Subject(name, load, at.Bytes.High.Total, []cost.Bill{at.Bill()})
	subject.Basis = "a server's stored samples"
	subject.Notes = append(subject.Notes, at.Explanation()...)

	if sent := at.Forwarded; sent != nil {
		subject.Figures["usageUSD"] = prices.Metered(cost.Load{Series: sent.ActiveSeries, SamplesPerSecond: sent.SamplesPerSecond}, sent.Bytes)
	}

	if result.Match != "" {
		subject.Shared = []string{"usd"}
		subject.Notes = append(subject.Notes, "A part of a bill moves with the other series, so a relative limit holds only the cost of usage.")
	}

	if slices.Contains([]string{kindDump, kindURL}, result.Sources[0].Kind) {
		subject.Basis = "scrapes of /metrics"
		subject.Notes = append(subject.Notes, "Block bytes are an upper bound, since a scrape does not show how values change.")
	}

	// A fit is priced at its largest size, so smaller dumps would hide any growth.
	if result.Growth != nil {
		subject.Basis = fmt.Sprint("dumps of up to ", report.Quantity(slices.Max(append(result.Growth.Sizes, 0)), "resource", "resources"))
	}

	for _, m := range result.Metrics {
		if m.ActiveSeries > 0 {
			grown := 1 + (at.Scale-1)*float64(m.ResourceSeries)/float64(m.ActiveSeries)
			figures := shareOf(m.ActiveSeries, m.Cost, grown)
			subject.Parts = append(subject.Parts, gate.Part{Kind: "metric", Name: m.Name, Labels: m.Labels, Figures: figures})
		}
	}

	// How a label's or a job's series grow is not known, so they are no causes of a projection.
	if at.Scale != 1 {
		subject.Notes = append(subject.Notes, fmt.Sprintf("The figures are projected to %g times the resources. There are %s to %s series.",
			at.Scale, report.Count(at.ActiveSeriesLow), report.Count(at.ActiveSeriesHigh)))

		return subject
	}

	for _, label := range result.Labels {
		if len(label.Names) == 1 {
			figures := gate.Figures{"series": float64(label.SeriesSaved)}
			subject.Parts = append(subject.Parts, gate.Part{Kind: "label", Name: label.Names[0], Values: label.Values, Figures: figures})
		}
	}

	for _, job := range result.Jobs {
		if job.Labels["job"] != "" {
			subject.Parts = append(subject.Parts, gate.Part{Kind: "job", Name: job.Labels["job"], Figures: shareOf(job.Series, job.Cost, 1)})
		}
	}

	return subject
}

// shareOf leaves out dollars: a part's share of a fee falls when any other part grows.
func shareOf(series int, share Cost, grown float64) gate.Figures {
	return gate.Figures{
		"series": math.Round(float64(series) * grown), "bytes": math.Round(float64(share.Bytes) * grown),
		"samplesPerSecond": share.SamplesPerSecond * grown,
	}
}
