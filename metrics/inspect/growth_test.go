package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// operator is a dump with 43 fixed series and 3 per resource. Its work queues share the label that names resources.
func operator(resources int) string {
	return perPod(40, "fixed{k=\"N\"} 1\n") + perPod(3, "queue_depth{name=\"queue-N\"} 0\n") +
		perPod(resources, "ready{name=\"wN\"} 1\nphase{name=\"wN\",phase=\"a\"} 1\nphase{name=\"wN\",phase=\"b\"} 0\n")
}

// mesh is a dump with a series for each pair of resources.
func mesh(resources int) (text string) {
	for peer := range resources {
		text += perPod(resources, fmt.Sprintf("calls{name=\"wN\",peer=\"w%d\"} 1\n", peer))
	}

	return text
}

func checkProjection(t *testing.T, result *inspect.Result, low, series, high int64, warning string) {
	t.Helper()

	if got := result.Projected; got.ActiveSeriesLow != low || got.ActiveSeries != series || got.ActiveSeriesHigh != high {
		t.Errorf("projected %d series, from %d to %d; want %d, from %d to %d",
			got.ActiveSeries, got.ActiveSeriesLow, got.ActiveSeriesHigh, series, low, high)
	}
	if got := strings.Join(result.Warnings, "\n"); !strings.Contains(got, warning) {
		t.Errorf("the warnings are %q, want %q", got, warning)
	}
}

func TestFitFindsFixedAndGrowingSeries(t *testing.T) {
	dumps := []string{tempFile(t, operator(100)), tempFile(t, operator(10))}

	for _, options := range []inspect.Options{{Fit: true, ResourceLabels: []string{"name"}}, {Sizes: []int{100, 10}}} {
		options.Paths, options.Scale, options.SampleLimit = dumps, 10, 2000
		options.Budget = gate.Budget{{Figure: "series", Most: 1000}}

		result := run(t, options)
		if g := result.Growth; g.Fixed != 43 || g.PerResource != 3 || g.Metrics[0].Name != "phase" || g.Metrics[0].PerResource != 2 {
			t.Errorf("fitted %+v", g)
		}

		// 43 + 3n is over 1,000 from 320, and over 2,000 from 653.
		if result.Budget[0].ExceededAtResources != 320 || result.Targets[0].ExceededAtResources != 653 {
			t.Errorf("the limits are %+v and %+v", result.Budget, result.Targets)
		}

		if options.Fit {
			checkProjection(t, result, 3043, 3043, 3043, "in queue_depth, the resource label is shared")
		}
	}
}

func TestTheRangeHoldsGrowthThatIsNotLinear(t *testing.T) {
	options := inspect.Options{Inputs: from(tempFile(t, mesh(5)), tempFile(t, mesh(10))), Fit: true, ResourceLabels: []string{"name"}, Scale: 3}
	checkProjection(t, run(t, options), 400, 400, 900, "grow faster than the resources")

	options = piped(mesh(10))
	options.ResourceLabels, options.Scale = []string{"name", "peer"}, 3
	checkProjection(t, run(t, options), 300, 300, 900, "name and peer multiply in calls")
}

func TestABudgetSaysWhenMultiplyingSeriesExceedIt(t *testing.T) {
	fitted, single := inspect.Options{Inputs: from(tempFile(t, mesh(5)), tempFile(t, mesh(10))), Fit: true, ResourceLabels: []string{"name"}}, piped(mesh(10))
	single.ResourceLabels = []string{"name", "peer"}

	for _, options := range []inspect.Options{fitted, single} {
		options.Budget = gate.Budget{{Figure: "series", Most: 1000}}

		// 31² is 961, and 32² is 1,024.
		checkProjection(t, run(t, options), 100, 100, 100, "it is exceeded from 32 resources")
	}
}

func TestOneDumpShowsASharedLabel(t *testing.T) {
	options := piped(operator(10))
	options.ResourceLabels, options.Scale = []string{"name"}, 10

	checkProjection(t, run(t, options), 343, 370, 370, "in queue_depth, the label name has none of the resources' values")
}

func TestScrapeSize(t *testing.T) {
	options := piped("# HELP a Some help.\na 1\n" + perPod(10, "b{url=\"/N\"} 1\n"))
	options.ResourceLabels, options.Scale = []string{"url"}, 100

	if result := run(t, options); result.Current.ScrapeBytes != 24+140 || result.Projected.ScrapeBytes != 24+14000 {
		t.Errorf("a scrape is %d bytes, and %d at scale", result.Current.ScrapeBytes, result.Projected.ScrapeBytes)
	}
}

func TestBadOptions(t *testing.T) {
	one, other := tempFile(t, operator(1)), tempFile(t, operator(1))

	for want, options := range map[string]inspect.Options{
		"two or more sizes":            {Inputs: from(one), Fit: true},
		"to count the resources":       {Inputs: from(one, other), Fit: true},
		"for each of the 2 dumps":      {Inputs: from(one, other), Sizes: []int{1}},
		"the same number of resources": {Inputs: from(one, other), Fit: true, ResourceLabels: []string{"name"}},
		"is not a selector":            {Inputs: audit.Inputs{Paths: []string{one}, Match: "job=a"}},
		"selects no series":            {Inputs: audit.Inputs{Paths: []string{one}, Match: `{job="a"}`}},
		"nothing to inspect":           {},
	} {
		if _, err := inspect.Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
