package inspect

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
)

func TestEverySeriesArrivesInOrder(t *testing.T) {
	for _, count := range []int{1, batchSeries, 20*batchSeries + 1} {
		var dump strings.Builder
		for i := range count {
			fmt.Fprintf(&dump, "up{n=\"%d\"} 1\n", i)
		}

		arrived := 0
		err := readDump(t.Context(), "dump", strings.NewReader(dump.String()), func(sample exposed) error {
			if sample.labels.Get("n") != strconv.Itoa(arrived) {
				return fmt.Errorf("%s came in place %d", sample.labels, arrived)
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

	err := readDump(t.Context(), "dump", input, func(exposed) error {
		calls++

		return refusal
	})
	if !errors.Is(err, refusal) || calls != 1 {
		t.Errorf("got %v after %d series, want the refusal of the first", err, calls)
	}
}
