package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"

	"github.com/watchbill/watchbill/internal/promapi"
)

// protobufType is the only format in which a target exposes native histograms.
const protobufType = "application/vnd.google.protobuf"

// readProtobuf is a [dumpFormat]. A histogram that has both forms counts as classic,
// as a server stores it by default, unless the options ask for native ones.
func (r *reader) readProtobuf(ctx context.Context, name string, input io.Reader, add func(exposed) error) error {
	body, err := io.ReadAll(input)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	r.assume("The size of a scrape is estimated for the text format, since the target answered in protobuf.")

	parser := textparse.NewProtobufParser(body, false, !r.NativeHistograms, false, false, labels.NewSymbolTable())

	// The parser gives a native histogram just before its classic form, which starts with the count.
	var held *exposed

	for ctx.Err() == nil {
		sample, err := nextSample(parser)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s: cannot read the protobuf: %w", name, err)
		}

		if held != nil && sample.labels.Get(model.MetricNameLabel) == held.labels.Get(model.MetricNameLabel)+"_count" {
			r.assume("Histograms that are exposed in both forms are stored as classic ones, as they are without scrape_native_histograms.")
		} else if held != nil {
			if err := add(*held); err != nil {
				return err
			}
		}

		held = nil

		switch {
		case err != nil:
			return nil
		case sample.native != nil:
			held = &sample
		default:
			if err := add(sample); err != nil {
				return err
			}
		}
	}

	return fmt.Errorf("%s: %w", name, context.Cause(ctx))
}

func nextSample(parser textparse.Parser) (exposed, error) {
	for comments := 0; ; {
		entry, err := parser.Next()
		if err != nil {
			return exposed{}, err
		}

		var sample exposed

		switch entry {
		case textparse.EntrySeries:
			_, _, sample.value = parser.Series()
		case textparse.EntryHistogram:
			_, _, whole, native := parser.Histogram()
			if whole != nil {
				native = whole.ToFloat(nil)
			}
			sample.native = new(promapi.HistogramOf(native))
		case textparse.EntryHelp:
			name, help := parser.Help()
			comments += len("# HELP  \n# TYPE  counter\n") + 2*len(name) + len(help)

			continue
		default:
			continue
		}

		parser.Labels(&sample.labels)
		sample.labels = sample.labels.WithoutEmpty()
		sample.lineBytes, sample.commentBytes = lineBytes(sample.labels), comments

		return sample, nil
	}
}
