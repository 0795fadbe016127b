package hint_test

import (
	"slices"
	"testing"

	"github.com/watchbill/watchbill/internal/hint"
)

func TestAHintIsTheLikelyNameOrElseAShortList(t *testing.T) {
	fields := []string{"pipeline.queue", "pipeline.latency"}

	for _, test := range []struct {
		name  string
		known []string
		want  string
	}{
		{"pipeline.latancy", fields, "; did you mean pipeline.latency?"},
		{"PIPELINE.QUEUE", fields, "; did you mean pipeline.queue?"},
		{"latency", fields, "; did you mean pipeline.latency?"},
		{"ten", []string{"five", "six"}, "; choose from five, six"},
		{"ten", slices.Repeat(fields, 9), ""},
		{"ten", nil, ""},
	} {
		if got := hint.For(test.name, test.known); got != test.want {
			t.Errorf("%s among %v: got %q, want %q", test.name, test.known, got, test.want)
		}
	}
}
