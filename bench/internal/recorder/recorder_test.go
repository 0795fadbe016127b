package recorder_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/bench/internal/recorder"
	"github.com/watchbill/watchbill/metrics"
)

const interval = 15 * time.Second

// A scrape is what each instance exposes at one time. READS stands for the name of the counter of reads.
type scrape map[string]string

func open(t *testing.T) *recorder.Recorder {
	t.Helper()

	r, err := recorder.Open(interval)
	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})

	return r
}

func record(t *testing.T, scrapes ...scrape) (*recorder.Recorder, recorder.Stored) {
	t.Helper()

	r, start := open(t), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	for i, exposed := range scrapes {
		urls := map[string]string{}

		for instance, text := range exposed {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, strings.ReplaceAll(text, "READS", metrics.Reads.Name())+"\n")
			}))
			t.Cleanup(server.Close)

			urls[instance] = server.URL
		}

		if err := r.Scrape(t.Context(), start.Add(time.Duration(i)*interval), urls); err != nil {
			t.Fatal(err)
		}
	}

	stored, err := r.Finish(t.Context())
	if err != nil {
		t.Fatal(err)
	}

	return r, stored
}

func TestCountsAndReads(t *testing.T) {
	for name, test := range map[string]struct {
		scrapes               []scrape
		active, seen, samples int64
		reads                 map[string]int64
	}{
		"a node's own series are left out": {
			scrapes: []scrape{
				{"a": "READS{field=\"x\"} 1\nREADS{field=\"y\"} 2\ngo_goroutines 9"},
				{"a": "READS{field=\"x\"} 2\nREADS{field=\"y\"} 4\ngo_goroutines 9"},
			},
			active: 2, seen: 2, samples: 4, reads: map[string]int64{"x": 2, "y": 4},
		},
		"an instance that is gone gets one staleness marker": {
			scrapes: []scrape{{"a": "READS 3"}, {"b": "READS 3"}, {"b": "READS 6"}},
			active:  1, seen: 2, samples: 4, reads: map[string]int64{"": 9},
		},
		"a series that comes back counts from 0": {
			scrapes: []scrape{{"a": "READS 3"}, {"a": "READS 6"}, {"a": ""}, {"a": "READS 3"}},
			active:  1, seen: 1, samples: 4, reads: map[string]int64{"": 9},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, stored := record(t, test.scrapes...)
			if stored.Active != test.active || stored.Seen != test.seen || stored.Samples != test.samples {
				t.Errorf("got %+v, want %d active, %d seen and %d samples", stored, test.active, test.seen, test.samples)
			}

			reads, err := r.Reads(t.Context())
			if diff := cmp.Diff(test.reads, reads); diff != "" || err != nil {
				t.Errorf("%v; reads (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestBytesAreThoseOfTheBlocksFiles(t *testing.T) {
	r, stored := record(t, scrape{"a": "READS 3"}, scrape{"a": "READS 6"})

	dir := t.TempDir()
	if err := r.CopyBlocks(dir); err != nil {
		t.Fatal(err)
	}

	for pattern, want := range map[string]int64{"*/chunks/*": stored.Bytes.Chunks, "*/index": stored.Bytes.Index} {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil || len(paths) != 1 {
			t.Fatalf("%s matches %v: %v", pattern, paths, err)
		}

		if data, err := os.ReadFile(paths[0]); err != nil || int64(len(data)) != want {
			t.Errorf("%s has %d bytes, want %d: %v", pattern, len(data), want, err)
		}
	}
}

func TestAFailedScrapeNamesItsInstance(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	err := open(t).Scrape(t.Context(), time.Unix(1, 0), map[string]string{"a": server.URL})
	if want := "scrape a: 404 Not Found"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
