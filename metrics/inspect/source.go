package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/blocks"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
)

// A reader gathers the series of all sources into one table.
type reader struct {
	Options

	table    *cardinality.Table
	sources  []Source
	stored   *Stored
	warnings []string
}

func (r *reader) read(ctx context.Context) (observation, error) {
	folders := 0
	for _, source := range r.Sources {
		if info, err := os.Stat(source); err == nil && info.IsDir() {
			folders++
		}
	}

	if folders == len(r.Sources) {
		return r.readFolders(ctx)
	}
	if folders > 0 {
		return observation{}, errors.New("give dumps and URLs, or data folders and blocks, but not both: they are priced in different ways")
	}

	for _, source := range r.Sources {
		if err := r.readOne(ctx, source); err != nil {
			return observation{}, err
		}
	}

	if len(r.Sources) > 1 && !r.SameTarget {
		r.warn("each of the %d sources counts as a target of its own, with its name as instance; "+
			"if they are scrapes of one target, add --same-target", len(r.Sources))
	}

	return r.imagine(), nil
}

func (r *reader) readOne(ctx context.Context, source string) error {
	if isURL(source) {
		return r.fetch(ctx, source)
	}

	name, input := "standard input", r.Stdin
	if source != "-" {
		file, err := os.Open(source)
		if errors.Is(err, fs.ErrNotExist) && strings.Contains(source, ":") {
			return fmt.Errorf("%w; a URL starts with http:// or https://", err)
		} else if err != nil {
			return err
		}
		defer file.Close()

		name, input = source, file
	}

	if input == nil {
		return errors.New("there is no standard input to read")
	}

	text, err := decompressed(input)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	return r.addDump(ctx, name, "dump", text)
}

func (r *reader) addDump(ctx context.Context, name, kind string, text io.Reader) error {
	source := Source{Name: name, Kind: kind}
	builder := labels.NewBuilder(labels.EmptyLabels())

	err := readDump(ctx, name, text, func(series labels.Labels) error {
		if len(r.Sources) > 1 && !r.SameTarget && !series.Has(model.InstanceLabel) {
			builder.Reset(series)
			series = builder.Set(model.InstanceLabel, name).Labels()
		}

		source.SampleLines++
		if !r.table.Add(series) {
			source.Repeated++
		}

		return r.checkSize()
	})
	if err != nil {
		return err
	}

	if source.SampleLines == 0 {
		return fmt.Errorf("%s: no samples; want the text of a /metrics page, with lines that end in LF or CRLF", name)
	}
	if source.Repeated > 0 && !r.SameTarget {
		r.warn("%s: %s of its %s sample lines repeat a series, as when a file holds more than one scrape; each duplicate is counted once",
			name, humanize.Comma(int64(source.Repeated)), humanize.Comma(int64(source.SampleLines)))
	}

	r.sources = append(r.sources, source)

	return nil
}

func (r *reader) readFolders(ctx context.Context) (observed observation, err error) {
	folder, err := blocks.Open(r.Sources...)
	if err != nil {
		return observation{}, err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()

	for _, source := range r.Sources {
		r.sources = append(r.sources, Source{Name: source, Kind: "blocks"})
	}

	r.warnings = append(r.warnings, folder.Warnings...)
	r.stored = &Stored{
		Blocks:  folder.Blocks,
		Samples: folder.Samples,
		Bytes:   cost.Bytes{Chunks: folder.ChunkBytes, Index: folder.IndexBytes, Total: folder.ChunkBytes + folder.IndexBytes},
		From:    time.UnixMilli(folder.MinTime).UTC(),
		To:      time.UnixMilli(folder.MaxTime).UTC(),
	}

	err = folder.EachSeries(ctx, func(series labels.Labels) error {
		r.table.Add(series)
		return r.checkSize()
	})
	if err != nil {
		return observation{}, err
	}

	return r.observe(ctx, folder)
}

func (r *reader) checkSize() error {
	if r.table.Len() > maxSeries {
		return fmt.Errorf("more than %s series; inspect one block or target at a time", humanize.Comma(maxSeries))
	}

	return nil
}

func (r *reader) warn(format string, arguments ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, arguments...))
}
