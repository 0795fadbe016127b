package fleet

import (
	"fmt"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/watchbill/watchbill/metrics"
)

// Handler serves /metrics; /-/healthy, which succeeds while the process runs; and /-/ready, which succeeds
// while the node is a member of the fleet and etcd has room for its writes, and otherwise says why not.
// /metrics?pipelines=false has only the series of the node itself. The other paths are those of a [pages.Site].
func (n *Node) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", gzhttp.GzipHandler(n.site))
	mux.Handle("GET /metrics", gzhttp.GzipHandler(http.HandlerFunc(n.serveMetrics)))

	mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "healthy")
	})

	mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		if err := n.ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})

	return mux
}

func (n *Node) serveMetrics(w http.ResponseWriter, r *http.Request) {
	// After a pause, a scrape can come before the session has noticed that its terms are over.
	var pipelines metrics.Snapshot
	if r.URL.Query().Get("pipelines") != "false" {
		if session := n.session.Load(); session == nil || session.ledger.Err() == nil {
			pipelines = n.exporter.Snapshot()
		}
		n.health.series.Set(float64(pipelines.Series()))
	}

	families, err := n.health.registry.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))

	// Writing fails only when the scraper has gone, and then there is no one to tell.
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return
		}
	}
	_ = pipelines.WriteText(w)
}
