package autoscaler

import "time"

// QueryLoad is what autoscalers ask of a Prometheus.
type QueryLoad struct {
	// QueriesPerSecond are those of KEDA's prometheus triggers.
	QueriesPerSecond float64 `json:"queriesPerSecond"`
	// AdapterRequestsPerSecond are an HPA's for custom and external metrics. Under prometheus-adapter each is a query.
	AdapterRequestsPerSecond float64 `json:"adapterRequestsPerSecond"`
}

// QueryLoad returns a's load while the workload has replicas. A trigger is queried at each poll of KEDA's and, unless it
// is cached, at each sync. An HPA's metrics come through an adapter that the manifest does not name.
func (a *Autoscaler) QueryLoad(sync time.Duration) (load QueryLoad) {
	for _, m := range a.Metrics {
		switch {
		case a.KEDA == nil && m.Kind != Resource:
			load.AdapterRequestsPerSecond += 1 / sync.Seconds()
		case a.KEDA != nil && m.Trigger != nil && m.Trigger.Type == prometheusTrigger:
			load.QueriesPerSecond += 1 / a.KEDA.PollingInterval.Seconds()

			if !m.Trigger.Cached {
				load.QueriesPerSecond += 1 / sync.Seconds()
			}
		}
	}

	return load
}
