package inspect_test

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// podSeries returns a counter and a gauge for each pod, and one series more, every 15 seconds.
func podSeries(pods int, length time.Duration) []cost.Series {
	times := make([]int64, length/(15*time.Second))
	for i := range times {
		times[i] = time.Date(2026, 3, 1, 0, 0, 7, 0, time.UTC).UnixMilli() + int64(i)*15_000
	}

	var all []cost.Series

	add := func(value func(i int) int, pairs ...string) {
		series := cost.Series{Labels: labels.FromStrings(append(pairs, "job", "app")...), Times: times}
		for i := range times {
			series.Values = append(series.Values, float64(value(i)))
		}
		all = append(all, series)
	}

	add(func(int) int { return 1 }, "__name__", "ready")

	for pod := range pods {
		name := fmt.Sprint("pod-", pod)
		add(func(i int) int { return i * (pod%7 + 1) }, "__name__", "work_total", "pod", name)
		add(func(i int) int { return (i*i + pod) % 60 }, "__name__", "depth", "pod", name, "queue", fmt.Sprint(pod%3))
	}

	return all
}

// ingest returns an open TSDB, with blocks for all but its last two or three hours.
func ingest(t *testing.T, all []cost.Series) *promtest.TSDB {
	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	for i, at := range all[0].Times {
		for _, series := range all {
			if i < len(series.Times) {
				db.Append(0, series.Labels, at, series.Values[i])
			}
		}
		db.Commit()
	}

	return db
}

func describeFiles(t *testing.T, folder string) []string {
	var files []string

	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		info, err := entry.Info()
		if err == nil {
			files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
		}

		return err
	})
	if err != nil {
		t.Fatal(err)
	}

	return files
}

func TestFolderOfARunningServer(t *testing.T) {
	all := podSeries(10, 5*time.Hour)
	all[1].Times = all[1].Times[:100] // One series ends in the first block,

	db := ingest(t, all)
	db.Append(0, labels.FromStrings("__name__", "late"), all[0].Times[len(all[0].Times)-1], 1) // and one is only in the log.
	db.Commit()

	before := describeFiles(t, db.DB.Dir())
	result := run(t, inspect.Options{Inputs: from(db.DB.Dir())})

	if diff := cmp.Diff(before, describeFiles(t, db.DB.Dir())); diff != "" {
		t.Errorf("the folder changed:\n%s", diff)
	}

	if result.Series != 22 || result.Current.ActiveSeries != 21 || math.Abs(result.Current.SamplesPerSecond-21.0/15) > 1e-9 {
		t.Errorf("%d series, and now %+v", result.Series, result.Current)
	}

	chunks, index := promtest.BlockBytes(t, db.DB.Dir())
	if want := (cost.Bytes{Chunks: chunks, Index: index, Total: chunks + index}); result.Stored.Bytes != want || chunks == 0 {
		t.Errorf("stored %+v, want %+v", result.Stored.Bytes, want)
	}
}

func TestProjectionFromBlocks(t *testing.T) {
	const retention = 3 * 24 * time.Hour

	db := ingest(t, podSeries(21, 8*time.Hour))
	options := inspect.Options{Inputs: from(db.DB.Dir()), ResourceLabels: []string{"pod"}, Scale: 10}
	options.Retention = retention

	result := run(t, options)

	want, err := cost.Measure(retention, slices.Values(podSeries(210, retention)))
	if err != nil {
		t.Fatal(err)
	}

	got := result.Projected
	t.Logf("projected %d bytes with an error of %v, measured %d", got.Bytes.High.Total, got.BytesError, want.Bytes.Total)

	// The counters' values go on growing, which changes their cost a little.
	if off := float64(got.Bytes.High.Total)/float64(want.Bytes.Total) - 1; math.Abs(off) > min(0.05, got.BytesError) ||
		got.BytesError > 0.1 || got.Series != 421 || got.Bytes.Low != got.Bytes.High {
		t.Errorf("%d series, and %+v is off by %.3f", got.Series, got.Bytes, off)
	}
}

func TestTheErrorShowsSamplesThatChange(t *testing.T) {
	errorOf := func(noisyFrom int) float64 {
		all := podSeries(0, 2*time.Hour)
		for i := noisyFrom; i < len(all[0].Values); i++ {
			all[0].Values[i] = math.Sin(float64(i))
		}

		return run(t, inspect.Options{Inputs: from(ingest(t, all).DB.Dir())}).Current.BytesError
	}

	// A constant takes under half a byte per sample, and noise about 8.
	if steady, changing := errorOf(0), errorOf(240); steady > 0.02 || changing < 0.8 {
		t.Errorf("the error is %v for noise, and %v for a constant that turns into noise", steady, changing)
	}
}

func TestBlockAgreesWithPromtool(t *testing.T) {
	promtool := promtest.Promtool(t)

	db := ingest(t, podSeries(12, time.Hour))
	db.Flush()

	// promtool writes into the folder that it analyses, so it gets a copy.
	block, copied := db.DB.Blocks()[0], t.TempDir()
	if err := os.CopyFS(filepath.Join(copied, block.Meta().ULID.String()), os.DirFS(block.Dir())); err != nil {
		t.Fatal(err)
	}

	analysis, err := exec.CommandContext(t.Context(), promtool, "tsdb", "analyze", copied).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, analysis)
	}

	result := run(t, inspect.Options{Inputs: from(block.Dir())})
	ours := []string{fmt.Sprintf("%d __name__", len(result.Metrics))}

	for _, label := range result.Labels {
		if len(label.Names) == 1 {
			ours = append(ours, fmt.Sprintf("%d %s", label.Values, label))
		}
	}
	for _, metric := range result.Metrics {
		ours = append(ours, fmt.Sprintf("%d %s", metric.Series, metric.Name))
	}

	_, rankings, _ := strings.Cut(string(analysis), "Highest cardinality labels:\n")
	theirs := strings.Split(strings.TrimSpace(strings.Replace(rankings, "\nHighest cardinality metric names:\n", "", 1)), "\n")

	if diff := cmp.Diff(slices.Sorted(slices.Values(theirs)), slices.Sorted(slices.Values(ours))); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(string(analysis), fmt.Sprintf("Total Series: %d\n", result.Series)) {
		t.Errorf("counted %d series, but promtool says:\n%s", result.Series, analysis)
	}
}

func TestEndedSeriesAreNoSaving(t *testing.T) {
	all := podSeries(10, time.Hour)
	for i := range all {
		if all[i].Labels.Get("__name__") == "depth" {
			all[i].Times = all[i].Times[:120]
		}
	}

	options := inspect.Options{Inputs: from(ingest(t, all).DB.Dir())}
	options.Rules = []audit.File{{Name: "rules", Data: []byte(`groups: [{name: g, rules: [{alert: A, expr: work_total > ready}]}]`)}}

	result := run(t, options)

	if last := result.Metrics[2]; last.Name != "depth" || last.Series != 10 || last.Cost != (inspect.Cost{}) {
		t.Errorf("the ranking is %+v", result.Metrics)
	}
	if _, listed := savings(result)["queue"]; listed || len(result.Unused.Metrics) > 0 || result.Savings.Series > 0 {
		t.Errorf("offered %+v and %v", result.Unused, savings(result))
	}
}
