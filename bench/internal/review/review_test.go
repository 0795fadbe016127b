package review

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

func TestFutility(t *testing.T) {
	type round struct {
		moves     []pipeline.Move
		processed int64
	}

	scale := func(from, to int64) []pipeline.Move {
		return []pipeline.Move{{Action: spec.ActionScale, WorkersBefore: from, WorkersAfter: to}}
	}
	restart := func(from int64, hung bool) []pipeline.Move {
		return []pipeline.Move{{Action: spec.ActionRestart, WorkersBefore: from, WorkersAfter: 4, WasHung: hung}}
	}

	desired := spec.DefaultPipelineSpec() // 4 workers, of 40 readings each

	for name, test := range map[string]struct {
		rounds []round
		want   int64
	}{
		"filling up to the spec":          {[]round{{scale(0, 4), 0}}, 0},
		"scaling to what is there":        {[]round{{scale(4, 4), 160}}, 1},
		"starting what runs":              {[]round{{[]pipeline.Move{{Action: spec.ActionStart, WasRunning: true}}, 0}}, 1},
		"a worker that works later":       {[]round{{scale(4, 5), 0}, {nil, 161}}, 0},
		"a worker that never works":       {[]round{{scale(4, 5), 160}, {nil, 160}}, 1},
		"workers lost to a restart":       {[]round{{scale(4, 5), 0}, {scale(5, 6), 0}, {restart(6, false), 0}, {scale(4, 6), 240}}, 3},
		"two rules that fight in a round": {[]round{{append(scale(3, 4), scale(4, 3)...), 120}, {append(scale(3, 4), scale(4, 3)...), 120}}, 3},
		"a restart that clears a hang":    {[]round{{restart(4, true), 160}}, 0},
		"a cut that is soon taken back":   {[]round{{scale(5, 4), 160}, {}, {}, {scale(4, 5), 200}}, 1},
		"a cut that lasts a round more":   {[]round{{scale(5, 4), 160}, {}, {}, {}, {scale(4, 5), 200}}, 0},
		"a restart that refills workers":  {[]round{{restart(1, false), 160}}, 0},
	} {
		var futility Futility
		for i, r := range test.rounds {
			futility.Observe(&desired, int64(i), r.moves, &pipeline.World{Processed: r.processed})
		}

		if got := futility.Count(); got != test.want {
			t.Errorf("%s: %d futile actions, want %d", name, got, test.want)
		}
	}
}

func TestPercentilesCountUnrecoveredIncidentsAsLongest(t *testing.T) {
	lengths := Lengths{1: 10, 7: 8, never: 2}

	for percent, want := range map[int64]int64{50: 1, 51: 7, 90: 7} {
		if got := lengths.Percentile(percent); !cmp.Equal(got, &want) {
			t.Errorf("percentile %d (-want +got):\n%s", percent, cmp.Diff(&want, got))
		}
	}

	if got := lengths.Percentile(95); got != nil {
		t.Errorf("percentile 95 is %d, though a tenth never recovered", *got)
	}
}
