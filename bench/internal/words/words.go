// Package words has the phrases that the pages of more than one study use.
package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

const (
	// OwnPipelines is the subject of a study in which the rulesets ran different pipelines.
	OwnPipelines = "each over the pipelines that name it"
	// OverLimit explains a column of time over the limit.
	OverLimit = "A round is over the limit if it ends with latency above spec.latencyLimit, or drops items."
)

// Pipelines says "1 pipeline" or "1,200 pipelines".
func Pipelines[N report.Number](count N) string {
	return report.Quantity(count, "pipeline", "pipelines")
}

// Rounds says "1 round" or "80 rounds".
func Rounds[N report.Number](count N) string { return report.Quantity(count, "round", "rounds") }

// Series says "1,200 series".
func Series[N report.Number](count N) string { return report.Quantity(count, "series", "series") }

// Telemetry says "300 pipelines make 4,200 series and 1.2 GB of blocks".
func Telemetry(pipelines int, series, bytes int64) string {
	makers := report.Quantity(pipelines, "pipeline makes", "pipelines make")

	return fmt.Sprintf("%s %s and %s of blocks", makers, Series(series), report.Bytes(bytes))
}

// Bills gives the range of the services' monthly bills.
func Bills(bills []cost.Bill) string {
	if len(bills) == 0 {
		return "an unknown amount"
	}

	lowest, highest := slices.MinFunc(bills, func(a, b cost.Bill) int { return cmp.Compare(a.USD, b.USD) }), cost.MostExpensive(bills)
	if len(bills) == 1 {
		return fmt.Sprintf("%s per month at %s", report.Money(highest.USD), highest.Service)
	}

	return fmt.Sprintf("%s to %s per month", report.Money(lowest.USD), report.Money(highest.USD))
}

// LabelFlag writes labels as --labels takes them.
func LabelFlag(names []string) string { return cmp.Or(strings.Join(names, ","), "none") }

// Labelled names labels in a sentence.
func Labelled(names []string) string {
	if len(names) == 0 {
		return "without labels"
	}

	return "labelled by " + report.List(names...)
}
