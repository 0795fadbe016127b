package forecast

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	prommodel "github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Samples calls visit with every series that a measured forecast prices, one at a
// time and in a fixed order. Visit may keep them; some share their Times.
func (f Fleet) Samples(ctx context.Context, visit func(cost.Series) error) error {
	return f.samplesOf(ctx, func(labels.Labels) bool { return true }, visit)
}

// samplesOf keeps only the series that are wanted, since those of an environment are all in memory at once.
func (f Fleet) samplesOf(ctx context.Context, wanted func(labels.Labels) bool, visit func(cost.Series) error) error {
	m := f.model()
	if m.sharedSteps(m.everyMember().environments, m.Retention) > mostSharedSteps {
		return ErrTooManyMembers
	}

	p := m.wholePlan()

	for _, set := range m.together(&p) {
		tracks := make([]track, len(set))
		for j, i := range set {
			tracks[j] = track{unit: &p.units[i], out: &collector{wanted: wanted, visit: visit}, seen: &observations{lastOnly: true}}
		}

		if err := m.emit(ctx, tracks, &p); err != nil {
			return err
		}
	}

	return nil
}

// A collector gathers each set's samples and passes its series on.
type collector struct {
	wanted func(labels.Labels) bool
	visit  func(cost.Series) error
	series []labels.Labels
	times  []int64
	values [][]float64
}

func (c *collector) begin(series []labels.Labels, _ float64) {
	c.series, c.times, c.values = series, nil, make([][]float64, len(series))

	for i := range series {
		if !c.wanted(series[i]) {
			series[i] = labels.EmptyLabels()
		}
	}
}

func (c *collector) add(times []int64, values [][]float64) {
	c.times = append(c.times, times...)

	for i := range values {
		if !c.series[i].IsEmpty() {
			c.values[i] = append(c.values[i], values[i]...)
		}
	}
}

func (c *collector) end() error {
	for i, series := range c.series {
		if series.IsEmpty() {
			continue
		}

		if err := c.visit(cost.Series{Labels: series, Times: slices.Clip(c.times), Values: c.values[i]}); err != nil {
			return err
		}
	}

	return nil
}

// WriteOpenMetrics writes the fleets' samples as one OpenMetrics text. Their
// series must differ. A staleness marker, which the format lacks, is written as NaN.
//
// The format wants each metric in one piece, so the fleets are simulated once for
// each. That keeps memory flat, and takes about as long as making the text.
func WriteOpenMetrics(ctx context.Context, w io.Writer, fleets []Fleet) error {
	out := bufio.NewWriterSize(w, 256<<10)

	for _, metric := range metrics.All() {
		described := false
		ofMetric := func(series labels.Labels) bool { return series.Get(prommodel.MetricNameLabel) == metric.Name() }

		for _, fleet := range fleets {
			if !slices.ContainsFunc(fleet.model().view.Series(), func(s metrics.Series) bool { return s.Metric == metric }) {
				continue
			}

			if !described {
				family := strings.TrimSuffix(metric.Name(), "_total")
				fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", family, metric.Help(), metric.Kind())

				described = true
			}

			if err := fleet.samplesOf(ctx, ofMetric, func(s cost.Series) error { return writeSeries(out, metric, s) }); err != nil {
				return err
			}
		}
	}

	fmt.Fprintln(out, "# EOF")

	return out.Flush()
}

func writeSeries(out *bufio.Writer, metric metrics.Metric, s cost.Series) error {
	var pairs []string

	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

	s.Labels.Range(func(l labels.Label) {
		if l.Name != prommodel.MetricNameLabel {
			pairs = append(pairs, l.Name+`="`+escape.Replace(l.Value)+`"`)
		}
	})

	name := metric.Name() + "{" + strings.Join(pairs, ",") + "} "

	for i, t := range s.Times {
		line := strconv.AppendFloat(append(out.AvailableBuffer(), name...), s.Values[i], 'f', -1, 64)

		if _, err := out.Write(append(appendSeconds(append(line, ' '), t), '\n')); err != nil {
			return err
		}
	}

	return nil
}

// appendSeconds writes a time in seconds so that Prometheus reads the same
// millisecond back. It multiplies by 1000 and truncates, which loses one from
// some times unless they are nudged up.
func appendSeconds(line []byte, milliseconds int64) []byte {
	seconds := float64(milliseconds) / 1000
	line = strconv.AppendFloat(line, seconds, 'f', 3, 64)

	if int64(seconds*1000) != milliseconds {
		line = append(line, '1')
	}

	return line
}
