package queries

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/forward"
)

// A forwarding is a remote write. Its receiver has queries of its own, and loses whatever is dropped at the scrape.
type forwarding struct {
	forward.Write

	place  place
	sender sender
}

// A sender is what has a remote write.
type sender uint8

const (
	// anAgent is any program but a Prometheus server.
	anAgent sender = iota
	aServer

	// theServer is the audited one, which showed the write itself. No label of its series is hidden from us.
	theServer
)

// addServerForwarding reads a server's remote writes. One that does not scrape has none.
func (s *Set) addServerForwarding(ctx context.Context, server *promapi.Client) {
	text, _ := server.Configuration(ctx) // An error leaves it empty.

	documents, err := decode(text)
	if err != nil || len(documents) == 0 {
		if targets, _ := server.Targets(ctx); len(targets) > 0 {
			s.addGap(gapPartialConfig, "", "The server scrapes but does not show its configuration, which may have remote writes.",
				"Let it answer /api/v1/status/config, or give its configuration with --rules and then waive this.")
		}

		return
	}

	config := documents[0]

	s.hasServerConfig = true
	s.OnGoogle = s.OnGoogle || cmp.Or(config.get("google_cloud"), config.get("global", "external_labels", "project_id")) != nil

	external := labels.NewBuilder(labels.EmptyLabels())
	for _, label := range config.object("global", "external_labels") {
		external.Set(label.key, label.value.text)
	}

	// What a server in the files sends without choosing is this server's own, or comes to it.
	s.forwardings = slices.DeleteFunc(s.forwardings, func(f forwarding) bool { return f.sender == aServer && !f.Selective() })

	for _, n := range config.list("remote_write") {
		configs, _ := relabelConfigs(n)
		write := forward.New(receiverOf(n, "unnamed"), external.Labels(), configs)

		// The server's own copy of a write is the more exact.
		s.forwardings = slices.DeleteFunc(s.forwardings, func(f forwarding) bool {
			return f.sender != theServer && f.Name == write.Name && f.Selective() && f.Keeps() == write.Keeps()
		})

		s.ServerWrites = append(s.ServerWrites, write)
		s.forwardings = append(s.forwardings, forwarding{write, place{file: "the server's configuration"}, theServer})
	}

	for _, job := range config.list("scrape_configs") {
		for _, selector := range job.list("params", "match[]") {
			s.federations = slices.DeleteFunc(s.federations, func(f federation) bool { return f.selector == selector.text })
		}
	}
}

// readForwarding reads an object if it is a remote write that chooses what to send, or has remote writes.
func (f *finder) readForwarding(n *node, key string, in scope) {
	from, writes := anAgent, slices.Concat(n.list("remote_write"), n.list("remoteWrite"), n.list("additionalRemoteWrite"))

	if n.get("remote_write") != nil && (cmp.Or(n.get("scrape_configs"), n.get("global")) != nil || strings.HasPrefix(key, "prometheus.y")) ||
		key == "prometheusSpec" || key == "server" || key == "spec" && strings.HasPrefix(in.resource, "Prometheus ") {
		from = aServer
	}

	var unchosen []forwarding

	for _, write := range writes {
		if sends, chooses := f.readWrite(write, from, in); !chooses {
			unchosen = append(unchosen, sends)
		}
	}

	// An agent's only write of everything is how series come to the audited store.
	if from == aServer || len(unchosen) > 1 {
		f.forwardings = append(f.forwardings, unchosen...)
	}

	if len(writeRules(n)) > 0 && !n.explained {
		f.readWrite(n, anAgent, in)
	}
}

// readWrite adds a write if it chooses what to send. One whose choice is not understood may send anything.
func (f *finder) readWrite(n *node, from sender, in scope) (write forwarding, chooses bool) {
	configs, understood := relabelConfigs(n)
	write = forwarding{forward.New(receiverOf(n, f.file), labels.EmptyLabels(), configs), f.at(n, in), from}
	chooses = write.Selective() || !understood

	n.explained = len(n.fields) > 0

	if chooses {
		f.forwardings = append(f.forwardings, write)
	}

	return write, chooses
}

// hostInURL also matches one with a placeholder, which is no valid URL.
var hostInURL = regexp.MustCompile(`^\w+://(?:[^/]*@)?([^/?]*)|`)

// hostOf leaves out the rest of an address, which may hold a secret.
func hostOf(url string) string {
	return hostInURL.FindStringSubmatch(url)[1]
}

func receiverOf(write *node, otherwise string) string {
	return cmp.Or(write.str("name"), hostOf(write.str("url")), otherwise)
}

// forwards reports whether a write may send some series of a metric.
func (u *Usage) forwards(f forwarding, name string) bool {
	metric := u.metrics[name]
	if metric == nil {
		return f.MayForward(labels.FromStrings(model.MetricNameLabel, name), func(string) bool { return true })
	}

	// A label that a series lacks may be an external one.
	hidden := func(label string) bool { return f.sender != theServer && !strings.HasPrefix(label, "__") }

	for row := range metric.Len() {
		if f.MayForward(metric.Series(row), hidden) {
			return true
		}
	}

	return false
}

// forwardedReaders has a reader for each write that chooses what to send.
func (u *Usage) forwardedReaders() (readers []Reader) {
	for _, f := range u.forwardings {
		if !f.Selective() {
			continue
		}

		reader := Reader{Reason: Reason{Kind: KindForwarded, Name: f.Name, Place: f.place.String(), Through: f.Keeps()}}

		for _, name := range slices.Concat(slices.Sorted(maps.Keys(u.metrics)), slices.Sorted(maps.Keys(u.recorded))) {
			if u.forwards(f, name) {
				reader.Uses = append(reader.Uses, Use{Matchers: []*labels.Matcher{named(name)}, Guessed: true})
			}
		}

		readers = append(readers, reader)
	}

	return readers
}

// offered reports whether a metric would be offered for dropping or aggregating, if no gap were open.
func (u *Usage) offered(metric *cardinality.Metric) bool {
	spare, _ := u.spare(metric.Name, metric.Labels())

	return len(u.allReads(metric.Name)) == 0 || u.table.SavedIn(metric, spare...) > 0
}

// MarkAllAtStake is for advice that may change any scraped metric, and not only what is offered.
func (u *Usage) MarkAllAtStake() {
	u.noteForwarding(func(*cardinality.Metric) bool { return true })
}

// noteForwarding opens a gap for each write that sends a metric at stake without choosing it.
func (u *Usage) noteForwarding(atStake func(*cardinality.Metric) bool) {
	for _, f := range u.forwardings {
		for _, metric := range u.table.Metrics() {
			if f.Selective() || !u.Scraped(metric.Name) || !u.forwards(f, metric.Name) || !atStake(metric) {
				continue
			}

			u.addGap(gapRemoteWrite, f.Name,
				fmt.Sprintf("A remote write at %s forwards metrics such as %s to a receiver whose queries are not known.", f.place, metric.Name),
				"Give the receiver's rules and dashboards, and then waive this.")

			break
		}
	}
}

// A federation is a selector by which some server scrapes some other's /federate, and the job_name under which it does.
type federation struct {
	selector, job, place string
}

// mayBeOfOurs reports whether a federation can be from the audited server: it is no job of that server's own, and selects some of its series.
func (u *Usage) mayBeOfOurs(f federation) bool {
	selects := func(metric *cardinality.Metric) bool {
		return slices.ContainsFunc(u.reads[metric.Name], func(r read) bool { return r.reason.Place == f.place })
	}

	return !slices.Contains(u.table.Values(model.JobLabel), f.job) && slices.ContainsFunc(u.table.Metrics(), selects)
}

// readFederation reads the selectors by which another server scrapes /federate.
func (f *finder) readFederation(n *node, in scope) {
	for _, selector := range n.get("params").all("match[]") {
		at := f.at(selector, in)

		selector.explain()
		f.found++

		reason := Reason{Kind: KindForwarded, Name: "federation", Place: at.String()}
		f.federations = append(f.federations, federation{selector.text, n.str("job_name"), reason.Place})
		f.Others = append(f.Others, Reader{reason, f.usesOf(reason.Name, selector.text, at)})
	}
}
