package promtest

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
)

// victoriaVariable names a victoria-metrics binary.
const victoriaVariable = "WATCHBILL_TEST_VICTORIAMETRICS"

// HasVictoriaMetrics reports whether one can be started.
func HasVictoriaMetrics() bool { return os.Getenv(victoriaVariable) != "" }

// StartVictoriaMetrics returns the URL of a VictoriaMetrics, or skips the test if none can be started.
// It is sent the floats and the staleness markers of a Prometheus data folder, by remote write.
func StartVictoriaMetrics(tb testing.TB, dataDir string, flags ...string) string {
	tb.Helper()

	s := startVictoriaMetrics(tb, flags...)
	write := prompb.WriteRequest{Timeseries: floatsOf(tb, dataDir)}

	body, err := write.Marshal()
	must(tb, err)
	must(tb, s.post("/api/v1/write", snappy.Encode(nil, body)))
	must(tb, s.post("/internal/force_flush", nil))

	return s.URL
}

// ScrapeWithVictoriaMetrics is [Start] for VictoriaMetrics, or skips the test if none can be started. The server cannot reload.
func ScrapeWithVictoriaMetrics(tb testing.TB, config string) *Server {
	tb.Helper()

	file := filepath.Join(tb.TempDir(), "prometheus.yml")
	must(tb, os.WriteFile(file, []byte(config), 0o600))

	s := startVictoriaMetrics(tb, "-promscrape.config="+file, "-search.latencyOffset=1ms", "-search.disableCache")
	s.connect()

	return s
}

func startVictoriaMetrics(tb testing.TB, flags ...string) *Server {
	tb.Helper()

	if !HasVictoriaMetrics() {
		tb.Skipf("set %s to a victoria-metrics binary", victoriaVariable)
	}

	// It does not tell which port the kernel gave it, so one is found beforehand.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	must(tb, listener.Close())

	dir, address := tb.TempDir(), listener.Addr().String()
	s := &Server{URL: "http://" + address, tb: tb, logFile: filepath.Join(dir, "log"), exited: make(chan struct{})}

	s.launch(os.Getenv(victoriaVariable), append(flags, "-httpListenAddr="+address, "-storageDataPath="+dir+"/data", "-retentionPeriod=100y"))
	s.waitUntil("it is ready", func() bool { return s.post("/health", nil) == nil })

	return s
}

func (s *Server) post(path string, body []byte) error {
	response, err := newClient().Post(s.URL+path, "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return errors.New(response.Status + ": " + string(answer))
	}

	return err
}

func floatsOf(tb testing.TB, dataDir string) (all []prompb.TimeSeries) {
	tb.Helper()

	db, err := tsdb.OpenDBReadOnly(dataDir, tb.TempDir(), nil)
	must(tb, err)

	querier, err := db.Querier(math.MinInt64, math.MaxInt64)
	must(tb, err)

	set := querier.Select(tb.Context(), false, nil, labels.MustNewMatcher(labels.MatchNotEqual, model.MetricNameLabel, ""))

	for set.Next() {
		series := prompb.TimeSeries{Labels: prompb.FromLabels(set.At().Labels(), nil)}

		for samples := set.At().Iterator(nil); samples.Next() == chunkenc.ValFloat; {
			at, value := samples.At()
			series.Samples = append(series.Samples, prompb.Sample{Timestamp: at, Value: value})
		}

		all = append(all, series)
	}

	must(tb, errors.Join(set.Err(), querier.Close(), db.Close()))

	return all
}
