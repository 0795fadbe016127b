package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// read fills in the census from whichever kind of source was given.
func (r *reader) read(ctx context.Context) error {
	folders := 0
	for _, source := range r.Paths {
		if info, err := os.Stat(source); err == nil && info.IsDir() {
			folders++
		}
	}

	switch {
	case folders > 0 && folders < len(r.Paths):
		return errors.New("give dumps and URLs, or data folders and blocks, but not both: they are priced in different ways")
	case folders > 0 && r.Fit:
		return setting.Errorf("{fit} needs dumps or URLs, not data folders")
	case folders > 0 || r.Server != nil:
		return r.source.Read(ctx, func(stored promdata.Source) error { return r.readStored(ctx, stored) })
	case !r.At.IsZero():
		return setting.Errorf("{at} needs a server or a data folder, since a dump has no past")
	}

	return r.readDumps(ctx)
}

func (r *reader) readDumps(ctx context.Context) error {
	var each []*census

	for _, source := range r.Paths {
		if r.Fit {
			r.census = newCensus()
			each = append(each, r.census)
		}

		if err := r.readOne(ctx, source); err != nil {
			return err
		}
		if r.Fit && r.active.Len() == 0 {
			return r.noMatch()
		}
	}

	if r.separateTargets() {
		r.warn("each of the %d sources counts as a target of its own, with its name as instance. If they are scrapes of one target, "+
			"add --same-target; if they show one program at different sizes, add --fit", len(r.Paths))
	}

	r.assume("A scrape every %s, since a dump does not show the interval.", model.Duration(r.ScrapeInterval))
	r.assume("A dump does not show how values move, so bytes are a range: from values that never change to random floats, " +
		"with no series coming or going. Dollars and budgets take the high end.")

	switch {
	case r.active.Len() == 0:
		return r.noMatch()
	case r.Fit:
		return r.fit(each)
	}

	r.growByLabel()

	return nil
}

func (r *reader) separateTargets() bool {
	return len(r.Paths) > 1 && !r.SameTarget && !r.Fit
}

func (r *reader) noMatch() error {
	return setting.Errorf("{match} %s selects no series", r.Match)
}

func (r *reader) readOne(ctx context.Context, source string) error {
	if isURL(source) {
		return r.fetch(ctx, source)
	}

	name, dump := "standard input", r.Stdin
	if source != "-" {
		file, err := os.Open(source)
		if errors.Is(err, fs.ErrNotExist) && strings.Contains(source, ":") {
			// What comes before an @ may be a password.
			return fmt.Errorf("%s: %w; a URL starts with http:// or https://", source[strings.LastIndex(source, "@")+1:], errors.Unwrap(err))
		} else if err != nil {
			return err
		}
		defer file.Close()

		name, dump = source, file
	}

	if dump == nil {
		return errors.New("there is no standard input to read")
	}

	text, err := input.Unpack(dump)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	return r.addDump(ctx, Source{Name: name, Kind: kindDump}, text, readDump)
}

// A dumpFormat passes each sample of a dump to add.
type dumpFormat func(ctx context.Context, name string, dump io.Reader, add func(exposed) error) error

func (r *reader) addDump(ctx context.Context, source Source, dump io.Reader, read dumpFormat) error {
	builder := labels.NewBuilder(labels.EmptyLabels())

	err := read(ctx, source.Name, dump, func(sample exposed) error {
		series := sample.labels
		if r.separateTargets() && !series.Has(model.InstanceLabel) {
			builder.Reset(series)
			series = builder.Set(model.InstanceLabel, source.Name).Labels()
		}

		source.SampleLines++
		r.source.Queries.Observe(series, sample.value)

		if !r.source.Matchers.Matches(series) {
			r.rest.Add(series, sample.value, r.factsOf(sample), 1)

			return nil
		}

		if r.add(series, sample.value, r.factsOf(sample)) {
			r.commentBytes += sample.commentBytes
		} else {
			source.Repeated++
		}

		return r.checkSize()
	})
	if err != nil {
		return err
	}

	if source.SampleLines == 0 {
		return fmt.Errorf("%s: no samples; want the text of a /metrics page, with lines that end in LF or CRLF", source.Name)
	}
	if source.Repeated > 0 && !r.SameTarget {
		r.warn("%s: %s of its %s sample lines repeat a series, as when a file holds more than one scrape; each duplicate is counted once",
			source.Name, humanize.Comma(int64(source.Repeated)), humanize.Comma(int64(source.SampleLines)))
	}

	r.sources = append(r.sources, source)

	return nil
}

// factsOf gives a dump's series the size of the most expensive values that it could have.
func (r *reader) factsOf(sample exposed) pricing.Facts {
	const randomFloat, randomHistogram, randomBucket = 7.5, 9, 1.1

	facts := pricing.Facts{Interval: r.ScrapeInterval, SampleBytes: randomFloat, LineBytes: int32(sample.lineBytes)}

	if sample.native != nil {
		facts.Native, facts.Buckets = true, int32(len(sample.native.Buckets))
		facts.SampleBytes = randomHistogram + randomBucket*float32(facts.Buckets)
	}

	return facts
}
