package chance

import "testing"

// Stored pipelines are replayed with these draws, so a change to them changes users' data.
func TestDrawsNeverChange(t *testing.T) {
	// The first output of the reference SplitMix64 from state 0.
	if got := mix(0); got != 0xe220a8397b1dcdaf {
		t.Errorf("mix(0) is %#x", got)
	}

	dice := New(1, "regions-0")

	var got [5]int64
	for i, purpose := range []Purpose{Arrivals, MaintenanceShift, Noise, Migration, Incident} {
		got[i] = dice.Between(purpose, int64(i), 0, 999_999)
	}

	if want := [5]int64{155014, 503311, 764466, 307323, 413472}; got != want {
		t.Errorf("draws are %v, want %v", got, want)
	}
}
