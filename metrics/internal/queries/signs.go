package queries

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// The counters of the requests to Prometheus and to VictoriaMetrics, and of the samples that a remote write has sent.
const (
	prometheusRequests = "prometheus_http_requests_total"
	victoriaRequests   = "vm_http_requests_total"
	samplesSent        = "prometheus_remote_storage_samples_total"
)

// signs are the traces that readers leave in the series themselves.
type signs struct {
	alerts map[string]bool

	// recorded has the names with a colon, and whether some series of the name lacks a target's labels.
	recorded map[string]bool

	// receivers has the host of each remote write, by its name.
	receivers map[string]string

	federation, remoteRead bool
}

func (s signs) holds(recorded string) bool {
	_, found := s.recorded[recorded]

	return found
}

// SignSelectors select the active series that [Set.Observe] learns from.
func SignSelectors() []labels.Selector {
	return []labels.Selector{namesMatching(".*:.*").Matchers, {named(prometheusRequests)}, {named(victoriaRequests)}, {named(samplesSent)}}
}

// Observe learns of unseen readers from an active series and its latest value, or from any series of ALERTS.
// It is for all series, also those that an audit leaves out: their rules can read the ones that it studies.
func (s *Set) Observe(series labels.Labels, value float64) {
	switch name := series.Get(model.MetricNameLabel); {
	case name == "ALERTS":
		s.signs.alerts[strings.Clone(series.Get(model.AlertNameLabel))] = true

	case name == prometheusRequests || name == victoriaRequests:
		code := series.Get("code")
		answered := value > 0 && (code == "" || strings.HasPrefix(code, "2"))
		path := series.Get("handler") + series.Get("path")

		s.signs.federation = s.signs.federation || answered && strings.HasSuffix(path, "/federate")
		s.signs.remoteRead = s.signs.remoteRead || answered && strings.HasSuffix(path, "/api/v1/read")

	case name == samplesSent && value > 0:
		s.signs.receivers[strings.Clone(series.Get("remote_name"))] = strings.Clone(hostOf(series.Get("url")))

	case strings.Contains(name, ":"):
		if !s.signs.recorded[name] {
			s.signs.recorded[strings.Clone(name)] = !series.Has(model.JobLabel) || !series.Has(model.InstanceLabel)
		}
	}
}

// noteSigns opens a gap for each reader that left a trace, and whose queries are not among the evidence.
func (u *Usage) noteSigns() {
	defined := map[string]bool{"": true}
	for _, reader := range u.readers() {
		defined[reader.Name] = defined[reader.Name] || reader.Kind == KindAlert
	}

	for _, name := range slices.Sorted(maps.Keys(u.signs.alerts)) {
		if !defined[name] {
			u.addGap(gapUnknownAlert, name, fmt.Sprintf("The data shows the alert %s, whose rule was not given and may read any metric.", name),
				"Give the rules of the program that evaluates it, such as vmalert or a ruler, with --rules.")
		}
	}

	for _, name := range slices.Sorted(maps.Keys(u.signs.recorded)) {
		// Some targets put one colon after a prefix, as in vllm:num_requests_running. Rules have two by convention.
		ofTarget := u.dump || u.fromServer && !u.signs.recorded[name] && strings.Count(name, ":") == 1

		if !ofTarget && !u.recorded[name] {
			u.addGap(gapUnknownRecorded, name,
				fmt.Sprintf("The data holds %s, which is named like a recorded series, and whose rule was not given and may read any metric.", name),
				"Give the rule with --rules, or waive this if a target exposes the name.")
		}
	}

	for _, name := range slices.Sorted(maps.Keys(u.signs.receivers)) {
		host := u.signs.receivers[name]
		given := slices.ContainsFunc(u.forwardings, func(f forwarding) bool { return f.Name == name || f.Name == host })

		if !given && !u.hasServerConfig {
			u.addGap(gapRemoteWrite, cmp.Or(host, name), "A server's counters show a remote write, whose configuration was not given.",
				"Give that with --rules, or waive this if it writes to the store that you audit.")
		}
	}

	if u.signs.federation && !slices.ContainsFunc(u.federations, u.mayBeOfOurs) {
		u.addGap(gapFederation, "", "The server's own counters show requests to /federate, and what they select is not known.",
			"Give the configuration of each server that federates from it with --rules. "+
				"One with the job_name of a job here, or that selects none of these series, may federate from another, and needs a waiver too.")
	}

	if u.signs.remoteRead {
		u.addGap(gapRemoteRead, "", "The server's own counters show remote reads, as by a Thanos sidecar, whose queries are in no query log.",
			"Give the rules and dashboards of what reads it, and then waive this.")
	}
}
