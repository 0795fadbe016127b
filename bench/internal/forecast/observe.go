package forecast

import (
	"fmt"
	"math"
	"strconv"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/sample"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// keptScrapes is the number of scrapes whose values are kept, to size the log and a scrape.
const keptScrapes = 8

// observations are what simulating one unit shows beside its samples.
type observations struct {
	rounds, reads, idleReads float64        // weighted
	entries                  []float64      // weighted sums of the tallies' counters
	uncertain                float64        // changes; see [unseenChanges.add]
	end                      pipeline.World // of the last member
	unsteady                 bool           // see [model.isStillGrowing] and [isStillChanging]

	scrapes  [][]float64 // up to keptScrapes of them, the last of which is the last scrape
	lastOnly bool        // keep only the last
}

// counted notes what r has counted since its counters were cleared.
func (o *observations) counted(m *model, r *runner, unitWeight float64) {
	if o.entries == nil {
		o.entries = make([]float64, len(r.tally))
	}

	weight := unitWeight * r.weight
	o.end = r.World()
	o.reads += weight * float64(r.reads)
	o.idleReads += weight * float64(r.idleReads)

	for i, series := range m.meter.Shape().Series {
		o.entries[i] += weight * float64(r.tally[i])

		if series.Metric == metrics.Rounds {
			o.rounds += weight * float64(r.tally[i])
		}
	}
}

// scraped keeps those of the frame's scrapes that are chosen, out of so many in all.
func (o *observations) scraped(f *frame, first, scrapes int) {
	for kept := range keptScrapes {
		at := int((float64(kept) + uniform(kept)) / keptScrapes * float64(scrapes))
		if kept == keptScrapes-1 {
			at = scrapes - 1
		} else if o.lastOnly {
			continue
		}

		if first <= at && at < first+len(f.times) {
			o.scrapes = append(o.scrapes, f.scrape(at-first))
		}
	}
}

func (o *observations) last() []float64 {
	return o.scrapes[len(o.scrapes)-1]
}

// Reads are the reads of a fleet's controllers.
type Reads struct {
	PerRound  float64
	PerDay    float64
	ByField   map[string]float64 // per day
	IdleShare float64
}

func (m *model) readsOf(seen []observations) Reads {
	var all observations

	byField := map[string]float64{}

	for _, o := range seen {
		all.rounds += o.rounds
		all.reads += o.reads
		all.idleReads += o.idleReads

		for i, series := range m.meter.Shape().Series {
			if series.Metric == metrics.Reads {
				byField[series.Field] += o.entries[i]
			}
		}
	}

	for field := range byField {
		byField[field] *= m.roundsPerDay / all.rounds
	}

	return Reads{
		PerRound:  all.reads / all.rounds,
		PerDay:    all.reads / all.rounds * m.roundsPerDay,
		ByField:   byField,
		IdleShare: all.idleReads / max(all.reads, 1),
	}
}

// lineBytes returns the mean length of a series' line in the last scrape.
func (m *model) lineBytes(units []unit, seen []observations) float64 {
	var bytes, lines float64

	for i, u := range units {
		shared := labelsBytes(u.labels)

		for j, series := range m.view.Series() {
			if !m.has(u.exported, j) {
				continue
			}

			labels := shared + labelsBytes(series.Labels())
			if labels > 0 {
				labels++ // two braces, less the last comma
			}

			bytes += u.weight * float64(len(series.Metric.Name())+labels+len(" \n")+len(strconv.FormatInt(int64(seen[i].last()[j]), 10)))
			lines += u.weight
		}
	}

	return bytes / lines
}

// labelsBytes returns the length of labels as text, with a comma after each.
func labelsBytes(labels []metrics.Label) int {
	bytes := 0
	for _, label := range labels {
		bytes += len(label.Name) + len(`="",`) + len(label.Value)
	}

	return bytes
}

// headerBytes returns the length of one scrape's HELP and TYPE lines.
func (m *model) headerBytes() float64 {
	var bytes int

	for i, series := range m.view.Series() {
		if metric := series.Metric; i == 0 || metric != m.view.Series()[i-1].Metric {
			bytes += len(fmt.Sprintf("# HELP %s %s\n# TYPE %[1]s %[3]s\n", metric.Name(), metric.Help(), metric.Kind()))
		}
	}

	return float64(bytes)
}

// walBytesPerSample encodes scrapes of a node with so many series, made up of
// the values that were seen.
func (m *model) walBytesPerSample(seen []observations, nodeSeries float64) float64 {
	var detailed []*observations

	for i := range seen {
		if !seen[i].lastOnly {
			detailed = append(detailed, &seen[i])
		}
	}

	series := m.view.Series()
	sets := int64(math.Ceil(nodeSeries / float64(len(series))))

	// A scrape lists one metric for every set of series, and then the next.
	starts, widths := make([]int64, len(series)), make([]int64, len(series))

	for i := range series {
		for j := range series {
			if series[j].Metric < series[i].Metric {
				starts[i]++
			} else if series[j].Metric == series[i].Metric {
				widths[i]++
			}
		}
	}

	var mean float64

	for kept := range keptScrapes {
		mean += cost.WALBytesPerSample(sets*int64(len(series)), func(i int64) float64 {
			start, width := starts[i/sets], widths[i/sets]
			set, column := (i-start*sets)/width, (i-start*sets)%width

			return detailed[sample.Hash(uint64(set))%uint64(len(detailed))].scrapes[kept][start+column]
		}) / keptScrapes
	}

	return mean
}
