package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// scrapeTimeout is short, since a node waits for its first reading.
const scrapeTimeout = 2 * time.Second

// ScrapeSpace reads what [Store.Space] may leave out from the metrics that any one of etcd's servers has on its client port.
// These tell the quota in every version, ask for no user, and lack the alarm. The TLS settings are the client's, or nil.
func (s *Store) ScrapeSpace(ctx context.Context, security *tls.Config) (space Space, err error) {
	transport := &http.Transport{TLSClientConfig: security, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	endpoints := s.client.Endpoints()

	for _, i := range rand.Perm(len(endpoints)) {
		address := endpoints[i]

		switch {
		case strings.Contains(address, "://"):
		case security != nil:
			address = "https://" + address
		default:
			address = "http://" + address
		}

		if space, err = scrapeSpace(ctx, transport, address); err == nil {
			space.Server = uint64(i)

			return space, nil
		}
	}

	return Space{}, fmt.Errorf("read etcd's /metrics: %w", err)
}

func scrapeSpace(ctx context.Context, transport *http.Transport, address string) (Space, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(address, "/")+"/metrics", nil)
	if err != nil {
		return Space{}, err
	}

	response, err := transport.RoundTrip(request)
	if err != nil {
		return Space{}, err
	}
	defer response.Body.Close()

	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)

	gauge := func(name string) (value int64) {
		for _, metric := range families[name].GetMetric() {
			value = int64(metric.GetGauge().GetValue())
		}

		return value
	}

	space := Space{
		File:  gauge("etcd_mvcc_db_total_size_in_bytes"),
		InUse: gauge("etcd_mvcc_db_total_size_in_use_in_bytes"),
		Quota: gauge("etcd_server_quota_backend_bytes"),
	}
	if err != nil || space.File == 0 || space.Quota == 0 {
		return Space{}, errors.New("they do not give its size and quota")
	}

	return space, nil
}
