package promtest

import (
	"bytes"
	"io"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Memory returns the server's live heap and its resident memory, in bytes.
// Resident memory is read first; the heap after two forced collections, the
// second of which empties the buffer pools.
func (s *Server) Memory() (heap, resident int64) {
	s.tb.Helper()

	resident = s.gauge("process_resident_memory_bytes")

	for range 2 {
		s.get("/debug/pprof/heap?gc=1")
	}

	return s.gauge("go_memstats_heap_alloc_bytes"), resident
}

// gauge returns one of the server's own metrics, without its scraping itself.
func (s *Server) gauge(name string) int64 {
	parser := expfmt.NewTextParser(model.UTF8Validation)

	families, err := parser.TextToMetricFamilies(bytes.NewReader(s.get("/metrics")))
	must(s.tb, err)

	var value float64
	for _, metric := range families[name].GetMetric() {
		value += metric.GetGauge().GetValue()
	}

	return int64(value)
}

func (s *Server) get(path string) []byte {
	response, err := newClient().Get(s.URL + path)
	must(s.tb, err)

	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		s.tb.Fatalf("get %s: %s", path, response.Status)
	}

	body, err := io.ReadAll(response.Body)
	must(s.tb, err)

	return body
}
