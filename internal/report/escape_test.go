package report_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/report"
)

func TestEscapingDoesNotDependOnWhereWritesEnd(t *testing.T) {
	const (
		text = "é😀\x1b[2J\ta\r\n\x7f\u009b\u202e\x9b\ufffd."
		want = "é😀\\u001b[2J\ta\\u000d\n\\u007f\\u009b\\u202e\\ufffd\ufffd."
	)

	for size := 1; size <= len(text); size++ {
		var got strings.Builder

		w := report.Escaping(&got)
		for piece := range slices.Chunk([]byte(text), size) {
			if n, err := w.Write(piece); n != len(piece) || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
			}
		}

		if got.String() != want {
			t.Errorf("in writes of %d bytes: got %q, want %q", size, &got, want)
		}
	}
}
