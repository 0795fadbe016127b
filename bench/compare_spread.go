package bench

import (
	"cmp"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/histogram"
	"github.com/watchbill/watchbill/internal/top"
)

// worstPipelines is how many a [Spread] names.
const worstPipelines = 10

// A Spread says how a ruleset's pipelines differ. It is empty unless the study's [Detail] asks for it.
type Spread struct {
	Latency *Latency `json:"latency,omitempty"`
	// Distribution counts the pipelines by their own time over the limit.
	Distribution []ShareBucket `json:"distribution,omitempty"`
	// WorstPipelines have the most time over the limit and, where that is equal, the highest latency.
	WorstPipelines []PipelineResult `json:"worstPipelines,omitempty"`
}

// Latency gives percentiles of the latency at the end of every round of every pipeline, each weighted by the round's length.
// A percentile is exact below 256 seconds, and otherwise less than 1% too high. The maximum is exact.
type Latency struct {
	P50Seconds int64 `json:"p50Seconds"`
	P95Seconds int64 `json:"p95Seconds"`
	P99Seconds int64 `json:"p99Seconds"`
	MaxSeconds int64 `json:"maxSeconds"`
}

// A ShareBucket counts the pipelines whose share of time over the limit is at most UpTo, and above that of the bucket before.
type ShareBucket struct {
	UpTo      float64 `json:"upTo"`
	Pipelines int     `json:"pipelines"`
}

func shareBounds() [8]float64 { return [...]float64{0, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1} }

// A PipelineResult is what one pipeline did.
type PipelineResult struct {
	Pipeline string `json:"pipeline"`
	Score

	MaxLatencySeconds   int64 `json:"maxLatencySeconds"`
	LatencyLimitSeconds int64 `json:"latencyLimitSeconds"`
	PeakQueue           int64 `json:"peakQueue"`
	// Status is running, stopped or hung, at the end of the run.
	Status string `json:"status"`
}

// A spreadSum is a [Spread] in the making.
type spreadSum struct {
	latency histogram.Histogram
	buckets [8]int
	worst   []PipelineResult
}

// enter takes in a pipeline, whose rounds the histogram has seen.
func (s *spreadSum) enter(p PipelineResult) {
	bounds := shareBounds()
	bucket, _ := slices.BinarySearch(bounds[:], p.ExceededShare)

	s.buckets[bucket]++
	s.worst = top.Keep(s.worst, worstPipelines, p, worstPipelineFirst)
}

func worstPipelineFirst(a, b PipelineResult) int {
	if order := cmp.Or(cmp.Compare(b.ExceededShare, a.ExceededShare), cmp.Compare(b.MaxLatencySeconds, a.MaxLatencySeconds)); order != 0 {
		return order
	}

	return compareNames(a.Pipeline, b.Pipeline)
}

// compareNames puts a set's member 9 before its member 10.
func compareNames(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

func (s *spreadSum) merge(other *spreadSum) {
	s.latency.Merge(&other.latency)

	for i, pipelines := range other.buckets {
		s.buckets[i] += pipelines
	}

	for _, p := range other.worst {
		s.worst = top.Keep(s.worst, worstPipelines, p, worstPipelineFirst)
	}
}

func (s *spreadSum) spread() Spread {
	h := &s.latency
	if h.Empty() {
		return Spread{}
	}

	spread := Spread{
		Latency:        &Latency{P50Seconds: h.Percentile(50), P95Seconds: h.Percentile(95), P99Seconds: h.Percentile(99), MaxSeconds: h.Max()},
		WorstPipelines: s.worst,
	}

	for i, bound := range shareBounds() {
		spread.Distribution = append(spread.Distribution, ShareBucket{UpTo: bound, Pipelines: s.buckets[i]})
	}

	return spread
}
