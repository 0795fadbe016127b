package queries

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/relabel"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/forward"
)

// A forwarding is a remote write. Its receiver has queries of its own, and loses whatever is dropped at the scrape.
type forwarding struct {
	forward.Write

	place place

	// ofServer is set if the audited server showed it, so that no label of its series is hidden from us.
	ofServer bool
}

// addServerForwarding reads a server's remote writes. Only Prometheus shows them.
func (s *Set) addServerForwarding(ctx context.Context, server *promapi.Client) {
	text, err := server.Configuration(ctx)
	if err != nil {
		return
	}

	documents, err := decode(text)
	if err != nil || len(documents) == 0 {
		return
	}

	s.OnGoogle = s.OnGoogle || cmp.Or(documents[0].get("google_cloud"), documents[0].get("global", "external_labels", "project_id")) != nil

	// What the files send without choosing is this server's own, or comes to it.
	s.forwardings = slices.DeleteFunc(s.forwardings, func(f forwarding) bool { return !f.Selective() })

	external := labels.NewBuilder(labels.EmptyLabels())
	for _, label := range documents[0].object("global", "external_labels") {
		external.Set(label.key, label.value.text)
	}

	for _, n := range documents[0].list("remote_write") {
		write := forward.New(receiverOf(n), external.Labels(), relabelConfigs(n))

		s.ServerWrites = append(s.ServerWrites, write)
		s.forwardings = append(s.forwardings, forwarding{write, place{file: "the server's configuration"}, true})
	}
}

// readForwarding reads an object if it is a remote write that chooses what to send, or a server that has remote writes.
// An agent's or an application's write that sends everything is left out: it is how series come to the audited store.
func (f *finder) readForwarding(n *node, key string, in scope) {
	add := func(n *node, selective bool) {
		if write := forward.New(receiverOf(n), labels.EmptyLabels(), relabelConfigs(n)); write.Selective() == selective {
			f.forwardings = append(f.forwardings, forwarding{Write: write, place: f.at(n, in)})
		}
	}

	if len(writeRules(n)) > 0 {
		add(n, true)
	}

	var writes []*node

	if cmp.Or(n.get("scrape_configs"), n.get("global")) != nil {
		writes = n.list("remote_write")
	}
	if key == "prometheusSpec" || key == "server" || key == "spec" && strings.HasPrefix(in.resource, "Prometheus ") {
		writes = slices.Concat(writes, n.list("remoteWrite"))
	}

	for _, write := range writes {
		add(write, false)
	}
}

// receiverOf leaves out all of the address but its host, since the rest may hold a secret.
func receiverOf(write *node) string {
	address, err := url.Parse(write.str("url"))
	if err != nil {
		address = &url.URL{}
	}

	return cmp.Or(write.str("name"), address.Host)
}

func writeRules(write *node) []*node {
	return slices.Concat(write.list("write_relabel_configs"), write.list("writeRelabelConfigs"), write.list("inlineUrlRelabelConfig"))
}

// relabelConfigs reads a write's rules as Prometheus, its operator or vmagent spells them. In doubt, it sends more.
func relabelConfigs(write *node) (configs []*relabel.Config) {
	for _, n := range writeRules(write) {
		config := relabel.DefaultRelabelConfig
		config.Action = relabel.Action(strings.ToLower(cmp.Or(n.str("action"), "replace")))
		config.TargetLabel = cmp.Or(n.str("target_label"), n.str("targetLabel"))
		config.Modulus, _ = strconv.ParseUint(n.str("modulus"), 10, 64) // Validate refuses a hashmod with none.

		for _, label := range slices.Concat(n.list("source_labels"), n.list("sourceLabels")) {
			config.SourceLabels = append(config.SourceLabels, model.LabelName(label.text))
		}
		if n.get("separator") != nil {
			config.Separator = n.str("separator")
		}
		if n.get("replacement") != nil {
			config.Replacement = n.str("replacement")
		}

		var alternatives []string
		for _, alternative := range append(slices.Clip(n.list("regex")), n.get("regex")) {
			if text := strings.TrimSpace(alternative.str()); text != "" {
				alternatives = append(alternatives, text)
			}
		}

		pattern := cmp.Or(strings.Join(alternatives, "|"), "(.*)")
		if config.Action == relabel.Keep {
			pattern = placeholder.ReplaceAllString(pattern, ".*")
		}

		var err error
		if config.Regex, err = relabel.NewRegexp(pattern); err == nil {
			err = config.Validate(model.UTF8Validation)
		}

		known := slices.Contains([]relabel.Action{
			relabel.Replace, relabel.Keep, relabel.Drop, relabel.HashMod, relabel.LabelMap, relabel.Lowercase, relabel.Uppercase,
		}, config.Action)

		if err == nil && known && n.get("if") == nil {
			configs = append(configs, &config)
		}
	}

	return configs
}

// forwards reports whether a write may send some series of a metric.
func (u *Usage) forwards(f forwarding, name string) bool {
	metric := u.metrics[name]
	if metric == nil {
		return f.MayForward(labels.FromStrings(model.MetricNameLabel, name), func(string) bool { return true })
	}

	hidden := func(label string) bool {
		return !f.ofServer && !strings.HasPrefix(label, "__") && (u.dump || len(u.table.Values(label)) == 0)
	}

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

// readFederation reads the selectors by which another server scrapes /federate.
func (f *finder) readFederation(n *node, in scope) {
	for _, selector := range n.list("params", "match[]") {
		at := f.at(selector, in)

		selector.explain()
		f.found++
		f.hasFederation = true

		reason := Reason{Kind: KindForwarded, Name: "federation", Place: at.String()}
		f.Others = append(f.Others, Reader{reason, f.usesOf(reason.Name, selector.text, at)})
	}
}
