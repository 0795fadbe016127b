package promapi

import (
	"math"
	"strconv"

	jsoniter "github.com/json-iterator/go"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// A reader reads the data of an answer. It leaves any error in the iterator.
type reader[T any] func(*jsoniter.Iterator) T

// decode reads the API's envelope, and its data with read. Answers are decoded in one
// pass straight into labels and slices, since an audit reads hundreds of megabytes of them.
func decode[T any](c *Client, got answer, read reader[T]) (T, Warnings, error) {
	var (
		data     T
		warnings Warnings
		status   string
	)

	in := jsoniter.ParseBytes(jsoniter.ConfigDefault, got.body)

	for key := in.ReadObject(); key != "" && in.Error == nil; key = in.ReadObject() {
		switch key {
		case "status":
			status = in.ReadString()
		case "data":
			data = read(in)
		case "warnings":
			for _, warning := range readValue[[]string](in) {
				warnings.Add(c.printable(got, warning))
			}
		case "isPartial": // VictoriaMetrics
			if in.ReadBool() {
				warnings.Add("the answer is partial, because some storage nodes did not reply")
			}
		default:
			in.Skip()
		}
	}

	switch {
	case status == "error":
		return *new(T), nil, c.refusal(got)
	case status != "success":
		return *new(T), nil, c.failure(got, "the answer is not from a Prometheus query API; check the URL and the credentials")
	case in.Error != nil:
		return *new(T), nil, c.failure(got, "the answer was cut short or is malformed")
	}

	return data, warnings, nil
}

// readValue is the reader of data that is small enough to decode by reflection.
func readValue[T any](in *jsoniter.Iterator) (value T) {
	in.ReadVal(&value)

	return value
}

func readLabels(in *jsoniter.Iterator, builder *labels.ScratchBuilder) labels.Labels {
	builder.Reset()

	for name := in.ReadObject(); name != ""; name = in.ReadObject() {
		builder.Add(name, in.ReadString())
	}

	builder.Sort()

	return builder.Labels()
}

// readResult reads a vector, a matrix or a scalar.
func readResult(in *jsoniter.Iterator) (result []Series) {
	var builder labels.ScratchBuilder

	for key := in.ReadObject(); key != ""; key = in.ReadObject() {
		if key != "result" {
			in.Skip()

			continue
		}

		for in.ReadArray() {
			if in.WhatIsNext() == jsoniter.ObjectValue {
				result = append(result, readSeries(in, &builder))

				continue
			}

			scalar := Series{Times: []int64{readTime(in)}}
			in.ReadArray()
			scalar.Values = []float64{readNumber(in)}
			result = append(result, scalar)
		}
	}

	return result
}

// readSeries reads one series. Of one that has both floats and histograms, it keeps the kind that came last.
func readSeries(in *jsoniter.Iterator, builder *labels.ScratchBuilder) Series {
	var (
		names              labels.Labels
		floats, histograms Series
	)

	for key := in.ReadObject(); key != ""; key = in.ReadObject() {
		switch key {
		case "metric":
			names = readLabels(in, builder)
		case "value":
			floats.readSample(in)
		case "histogram":
			histograms.readSample(in)
		case "values":
			for in.ReadArray() {
				floats.readSample(in)
			}
		case "histograms":
			for in.ReadArray() {
				histograms.readSample(in)
			}
		default:
			in.Skip()
		}
	}

	series := floats
	if last := len(histograms.Times) - 1; last >= 0 && (len(floats.Times) == 0 || histograms.Times[last] > floats.Times[len(floats.Times)-1]) {
		series = histograms
	}
	series.Labels = names

	return series
}

// readSample reads [time, "value"] or [time, {histogram}].
func (s *Series) readSample(in *jsoniter.Iterator) {
	in.ReadArray()
	s.Times = append(s.Times, readTime(in))
	in.ReadArray()

	if in.WhatIsNext() == jsoniter.ObjectValue {
		histogram := readHistogram(in)
		s.Values, s.Histograms = append(s.Values, histogram.Count), append(s.Histograms, histogram)
	} else {
		s.Values = append(s.Values, readNumber(in))
	}

	in.ReadArray()
}

func readHistogram(in *jsoniter.Iterator) Histogram {
	sample := readValue[model.SampleHistogram](in)

	histogram := Histogram{Count: float64(sample.Count), Sum: float64(sample.Sum)}
	for _, bucket := range sample.Buckets {
		histogram.Buckets = append(histogram.Buckets, Bucket{Upper: float64(bucket.Upper), Count: float64(bucket.Count)})
	}

	return histogram
}

func readTime(in *jsoniter.Iterator) int64 {
	return int64(math.Round(in.ReadFloat64() * 1000))
}

func readNumber(in *jsoniter.Iterator) float64 {
	number, err := strconv.ParseFloat(string(in.ReadStringAsSlice()), 64)
	if err != nil {
		in.ReportError("read a sample", "not a number")
	}

	return number
}
