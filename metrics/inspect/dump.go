package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/promapi"
)

const (
	maxLineBytes = 1 << 20
	quotedBytes  = 200  // of a broken line
	batchSeries  = 1000 // passed at once from the parser to the counter
)

// An exposed is one sample of a dump.
type exposed struct {
	labels labels.Labels
	value  float64
	native *promapi.Histogram

	// The size of its line, and of the comments just before it.
	lineBytes, commentBytes int
}

// readDump passes each sample in a dump to add, in order, while another core parses the next.
func readDump(ctx context.Context, name string, dump io.Reader, add func(exposed) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	var parseErr, addErr error
	batches := make(chan []exposed, 8)

	go func() {
		defer close(batches)

		parseErr = parseDump(ctx, name, dump, batches)
	}()

	for batch := range batches { // to the end, so that the parser never blocks
		for i := 0; i < len(batch) && addErr == nil; i++ {
			if err := add(batch[i]); err != nil {
				addErr = fmt.Errorf("%s: %w", name, err)
				stop()
			}
		}
	}

	return cmp.Or(addErr, parseErr)
}

// parseDump sends a dump's samples, a batch at a time.
func parseDump(ctx context.Context, name string, dump io.Reader, batches chan<- []exposed) error {
	scanner := bufio.NewScanner(input.Text(dump))
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)

	var batch []exposed
	symbols := labels.NewSymbolTable()

	number, comments := 0, 0
	for scanner.Scan() {
		number++
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("%s: %w", name, context.Cause(ctx))
		}

		line := bytes.TrimSpace(scanner.Bytes())
		if len(line) == 0 || line[0] == '#' {
			comments += len(line) + 1

			continue
		}

		series, err := parseSample(line, symbols)
		if err != nil && scanner.Err() != nil {
			break // The line was cut short by a failed read, which is the cause to report.
		}
		if err != nil {
			return fmt.Errorf("%s:%d: cannot read %s: %w", name, number, quoted(line), err)
		}

		series.lineBytes, series.commentBytes, comments = len(line)+1, comments, 0

		batch = append(batch, series)
		if len(batch) == batchSeries {
			batches <- batch
			batch = nil
		}
	}

	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than 1 MiB; is this a dump of /metrics?", name, number+1)
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	batches <- batch

	return nil
}

// parseSample reads one line as Prometheus's text format or, failing that, as
// OpenMetrics. A parser for each line keeps memory flat, and keeps an unclosed
// quote from being blamed on a later line.
func parseSample(line []byte, symbols *labels.SymbolTable) (exposed, error) {
	const end = "\n# EOF\n"

	text := append(append(make([]byte, 0, len(line)+len(end)), line...), end...)
	if bytes.IndexByte(line, 0) >= 0 {
		return exposed{}, errors.New("it is binary, not text")
	}

	parser := textparse.NewPromParser(text[:len(line)+1], symbols, false)
	if _, err := parser.Next(); err != nil {
		parser = textparse.NewOpenMetricsParser(text, symbols)

		if _, second := parser.Next(); second != nil {
			cause, _, _ := strings.Cut(err.Error(), " while parsing")
			return exposed{}, errors.New(cause)
		}
	}

	var series labels.Labels
	parser.Labels(&series)
	if name, twice := series.HasDuplicateLabelNames(); twice {
		return exposed{}, fmt.Errorf("the label %q is given twice", name)
	}

	_, _, value := parser.Series()

	return exposed{labels: series.WithoutEmpty(), value: value}, nil
}

// quoted shows a line as it was typed if it is printable, and escaped if not.
func quoted(line []byte) string {
	text := string(line)
	if len(text) > quotedBytes {
		text = strings.ToValidUTF8(text[:quotedBytes], "") + "…"
	}

	return fmt.Sprintf("%#q", text)
}
