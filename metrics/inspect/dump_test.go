package inspect

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
)

func TestEverySeriesArrivesInOrder(t *testing.T) {
	for _, count := range []int{1, batchSeries, 20*batchSeries + 1} {
		var dump strings.Builder
		for i := range count {
			fmt.Fprintf(&dump, "up{n=\"%d\"} 1\n", i)
		}

		arrived := 0
		err := readDump(t.Context(), "dump", strings.NewReader(dump.String()), func(series labels.Labels) error {
			if series.Get("n") != strconv.Itoa(arrived) {
				return fmt.Errorf("%s came in place %d", series, arrived)
			}
			arrived++

			return nil
		})
		if err != nil || arrived != count {
			t.Errorf("%d of %d series arrived: %v", arrived, count, err)
		}
	}
}

func TestARefusedSeriesEndsAnEndlessDump(t *testing.T) {
	input, output := io.Pipe()
	defer input.Close()

	go func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(output, "up 1\n")
		}
	}()

	refusal, calls := errors.New("too many"), 0

	err := readDump(t.Context(), "dump", input, func(labels.Labels) error {
		calls++

		return refusal
	})
	if !errors.Is(err, refusal) || calls != 1 {
		t.Errorf("got %v after %d series, want the refusal of the first", err, calls)
	}
}
