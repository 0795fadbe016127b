package timeline_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/internal/report"
)

func document() *spec.Pipeline { return &spec.Pipeline{Spec: spec.DefaultPipelineSpec()} }

// queued returns the timeline of a run in which the queue is as given.
func queued(name string, rounds int64, queue func(round int64) int64) *timeline.Timeline {
	line := timeline.NewInModelTime(name, document(), rounds)
	for round := range rounds {
		line.Observe(round, nil, &pipeline.World{Arrivals: 10, Queue: queue(round)})
	}

	return line
}

func queueChart(t *testing.T, lines ...*timeline.Timeline) report.Lines {
	t.Helper()

	for _, chart := range timeline.Draw(document(), lines...) {
		if chart, ok := chart.(report.Lines); ok && strings.HasPrefix(chart.Title, "Queue") {
			return chart
		}
	}

	t.Fatal("there is no chart of the queue")

	return report.Lines{}
}

func TestALongRunKeepsFewPointsAndEveryPeak(t *testing.T) {
	chart := queueChart(t, queued("five", 100_000, func(round int64) int64 {
		return map[int64]int64{12_345: 70, 99_999: 90}[round]
	}))

	points := chart.Series[0].Points
	if len(points) > 4000 || !chart.Wide || chart.X.Unit != report.UnitSeconds {
		t.Errorf("%d points, wide is %t, and the X axis is %+v", len(points), chart.Wide, chart.X)
	}

	// An interval is 50 rounds, and a round is a minute.
	peaks := slices.DeleteFunc(points, func(p report.Point) bool { return p.Y == 0 })
	if diff := cmp.Diff([]report.Point{{X: 12_300 * 60, Y: 70}, {X: 99_950 * 60, Y: 90}}, peaks); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRoundsOfMaintenanceInARowAreOneBand(t *testing.T) {
	line := timeline.New(document(), 20)

	for round := range int64(20) {
		incidents := map[int64][]spec.IncidentKind{3: {spec.Maintenance}, 8: {spec.LostWorkers}}[round]
		line.Observe(round, incidents, &pipeline.World{TargetClosed: round >= 3 && round < 6 || round == 15})
	}

	want := []report.Band{
		{Name: "target in maintenance", From: 3, To: 6},
		{Name: string(spec.LostWorkers), From: 8, To: 9},
		{Name: "target in maintenance", From: 15, To: 16},
	}
	if diff := cmp.Diff(want, queueChart(t, line).Bands); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestALineThatRunsAwayIsCutOffAndItsPeakNoted(t *testing.T) {
	steady := queued("five", 3, func(int64) int64 { return 30 })
	runaway := queued("four", 3, func(round int64) int64 { return 5000 * round })

	// The second drawing shows that the first did not change the timeline.
	for range 2 {
		chart := queueChart(t, steady, runaway)

		want := []report.Point{{X: 0, Y: 0}, {X: 60, Y: 300}, {X: 120, Y: math.NaN()}}
		if diff := cmp.Diff(want, chart.Series[1].Points, cmpopts.EquateNaNs()); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}

		if want := " The line of four is cut off, and peaks at 10,000."; chart.Note != want {
			t.Errorf("the note is %q, want %q", chart.Note, want)
		}
	}
}

func TestACapacityFarAboveTheDemandIsDrawnWhole(t *testing.T) {
	doc := document()
	doc.Spec.Simulation.PerWorker = 100

	line := timeline.NewInModelTime("five", doc, 2)
	for round := range int64(2) {
		line.Observe(round, nil, &pipeline.World{Arrivals: 1, Workers: 4})
	}

	chart, _ := timeline.Draw(doc, line)[0].(report.Lines)
	if diff := cmp.Diff([]report.Point{{X: 0, Y: 400}, {X: 60, Y: 400}}, chart.Series[0].Points); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
