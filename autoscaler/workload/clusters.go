package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// sources is what is known of who recorded a workload. A label's name does not say whether it tells two
// clusters apart or two copies of one, so the series do: copies show the same pods, and clusters show others.
type sources struct {
	// own are kube-state-metrics's series of the workload's replicas.
	own []labels.Labels
	// varying are the labels in which those differ at one time, and overlap is when they do.
	varying []string
	overlap promapi.Range
	// copies are the labels that tell copies of one series apart, as that of an HA pair does.
	copies []string
	// lastSeen is a late time at which a pod had a sample, or zero.
	lastSeen time.Time
}

var (
	// withinCluster matches the labels that tell apart the containers, nodes or scrape targets of one cluster.
	// A node's own labels begin with a domain, as in topology_kubernetes_io_zone.
	withinCluster = regexp.MustCompile(`^(__name__|(exported_|kubernetes_)?(namespace|pod|container|node)(_name)?|id|uid|name|image|cpu|` +
		`__aggregation__|instance|host|hostname|service|endpoint|metrics_path|zone|node_?pool|node_?group)$|_(io|com|sh|aws)_`)
	// likeASource matches the usual names of a cluster's label and of an HA pair's.
	likeASource = regexp.MustCompile(`(?i)cluster(_?id|_?name)?$|replica_*$`)
)

// isChosen reports whether the user has said which values of a label to read.
func (s *Server) isChosen(label string) bool { return hasMatcher(s.matchers, label) }

func hasMatcher(matchers []*labels.Matcher, label string) bool {
	return slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == label })
}

func severalClusters(label string, values []string) error {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = fmt.Sprintf("%q", value)
	}

	return setting.Errorf("the server has it in several clusters, in which %s is %s; choose one with {match} '%s'",
		label, report.List(quoted...), equals(label, cmp.Or(values...)))
}

// A sighting is one sample of a series.
type sighting struct {
	labels labels.Labels
	value  float64
}

// sightings returns, by time, the samples of a selector at about count times of a range.
func (r *reader) sightings(ctx context.Context, selector string, span promapi.Range, count int) (map[int64][]sighting, error) {
	answer, warnings, err := r.client.QueryRange(ctx, r.asStored(selector), probes(span, count))
	if err != nil {
		return nil, fmt.Errorf("look up %s: %w", selector, err)
	}

	r.history.warnIncomplete(selector, warnings)

	byTime := map[int64][]sighting{}

	for _, series := range answer {
		for i, at := range series.Times {
			byTime[at] = append(byTime[at], sighting{series.Labels, series.Values[i]})
		}
	}

	return byTime, nil
}

// differences returns the values of each label in which some series differ. One that a series lacks is "".
func differences(seen []sighting) map[string][]string {
	values := map[string][]string{}

	for _, s := range seen {
		s.labels.Range(func(l labels.Label) { values[l.Name] = append(values[l.Name], l.Value) })
	}

	for label, all := range values {
		if len(all) < len(seen) {
			all = append(all, "")
		}

		values[label] = sortedSet(all)
		if len(values[label]) == 1 {
			delete(values, label)
		}
	}

	return values
}

// likeliestFirst returns labels in the order in which they are likely to name a cluster.
func likeliestFirst(values map[string][]string) []string {
	rank := func(label string) int {
		return slices.Index([]bool{strings.Contains(label, "cluster"), label != "job" && !withinCluster.MatchString(label), true}, true)
	}

	return slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

// compareGauges refuses a workload whose replicas were recorded more than once at a time, unless those are copies.
func (r *reader) compareGauges(ctx context.Context) error {
	const times = 500

	r.overlap = r.span
	gauges, _ := r.gauges()

	first := slices.IndexFunc(gauges, func(g gauge) bool { return r.has(g.metric) })
	if first < 0 || len(r.recorded) == len(sortedSet(r.recorded)) {
		return nil
	}

	byTime, err := r.sightings(ctx, r.objectState(gauges[first].metric, gauges[first].matcher), r.span, times)
	if err != nil {
		return err
	}

	maps.DeleteFunc(byTime, func(_ int64, seen []sighting) bool { return len(seen) == 1 })

	if len(byTime) == 0 {
		return nil
	}

	together, varying, unequal := slices.Sorted(maps.Keys(byTime)), map[string][]string{}, 0

	for _, seen := range byTime {
		for label, values := range differences(seen) {
			varying[label] = sortedSet(append(varying[label], values...))
		}

		if slices.ContainsFunc(seen, func(s sighting) bool { return s.value != seen[0].value }) {
			unequal++
		}
	}

	r.varying = likeliestFirst(varying)
	r.overlap.Start, r.overlap.End = time.UnixMilli(together[0]), time.UnixMilli(together[len(together)-1])

	if err := r.findPods(ctx); err != nil {
		return err
	}

	// Copies differ only while one has seen a change and the other has not, or for the 5 minutes that a series outlives its end.
	lasting := time.Duration(unequal)*probes(r.span, times).Step > 15*time.Minute

	for _, label := range r.varying {
		if r.isChosen(label) {
			return nil
		}

		// If no pods were recorded to tell, a label's name is all that is left.
		if lasting && unequal > len(together)/2 || r.lastSeen.IsZero() && strings.Contains(label, "cluster") {
			return severalClusters(label, varying[label])
		}

		r.addCopy(label)
	}

	return nil
}

func (r *reader) addCopy(label string) {
	if label != "job" && !withinCluster.MatchString(label) {
		r.copies = sortedSet(append(r.copies, label))
	}
}

// comparePods refuses a workload whose pods fall into sets that a label tells apart, and notes the labels of copies.
func (r *reader) comparePods(ctx context.Context) error {
	const times = 12

	byTime, err := r.sightings(ctx, r.ofPods(cpuCounter), r.overlap, times)
	if i := slices.IndexFunc([]string{podCreated, podReady}, r.has); err == nil && len(byTime) == 0 && i >= 0 {
		byTime, err = r.sightings(ctx, r.podState([]string{podCreated, podReady}[i]), r.overlap, times)
	}

	if err != nil {
		return err
	}

	// lead is by how many times a label told other pods apart, more than it told copies of one pod apart.
	lead, varying := map[string]int{}, map[string][]string{}

	for at, seen := range byTime {
		if at > r.lastSeen.UnixMilli() {
			r.lastSeen = time.UnixMilli(at)
		}

		for label, values := range differences(seen) {
			if withinCluster.MatchString(label) {
				continue
			}

			varying[label] = sortedSet(append(varying[label], values...))

			if showsAPodTwice(seen, label) {
				lead[label]--
			} else {
				lead[label]++
			}
		}
	}

	for _, label := range likeliestFirst(varying) {
		// A label that says nothing of where the replicas were recorded is a node's.
		mayBeCluster := len(r.own) == 0 || slices.Contains(r.varying, label) || likeASource.MatchString(label) || r.isFrom(label, varying[label])

		if lead[label] <= 0 {
			r.addCopy(label)
		} else if mayBeCluster && !r.isChosen(label) {
			return severalClusters(label, varying[label])
		}
	}

	return nil
}

// isFrom reports whether the workload's replicas were recorded under one of some values of a label that may name a cluster.
func (r *reader) isFrom(label string, values []string) bool {
	ofWorkload := []string{"job", "horizontalpodautoscaler", strings.ToLower(r.current.Workload.Kind)}

	return !withinCluster.MatchString(label) && !slices.Contains(ofWorkload, label) &&
		slices.ContainsFunc(r.own, func(own labels.Labels) bool { return own.Has(label) && slices.Contains(values, own.Get(label)) })
}

// showsAPodTwice reports whether one pod is seen under two values of a label. A StatefulSet's pods have the
// same names in every cluster, so their IDs must agree too, and their values nearly.
func showsAPodTwice(seen []sighting, label string) bool {
	const near = 0.05

	byName := map[[2]string][]sighting{}

	for _, s := range seen {
		name := [2]string{cmp.Or(s.labels.Get(exported+"pod"), s.labels.Get("pod")), s.labels.Get("container")}

		for _, other := range byName[name] {
			agree := func(id string) bool {
				return !s.labels.Has(id) || !other.labels.Has(id) || s.labels.Get(id) == other.labels.Get(id)
			}

			if s.labels.Get(label) != other.labels.Get(label) && agree("id") && agree("uid") && math.Abs(s.value-other.value) <= near*s.value {
				return true
			}
		}

		byName[name] = append(byName[name], s)
	}

	return false
}

// checkMetric looks for several clusters among the series of a metric that is not the pods' own, which the workload's series cannot show.
func (r *reader) checkMetric(name string, matchers []*labels.Matcher, answer []promapi.Series) error {
	var seen []sighting
	for _, series := range answer {
		seen = append(seen, sighting{labels: series.Labels})
	}

	varying := differences(seen)

	for _, label := range likeliestFirst(varying) {
		switch {
		case r.isChosen(label) || hasMatcher(matchers, label) || slices.Contains(r.copies, label):
		case r.isFrom(label, varying[label]):
			return severalClusters(label, varying[label])
		case likeASource.MatchString(label):
			r.history.Mixed = fmt.Sprintf("The series of %s differ in %s, and all of them are read", name, label)
			r.history.warn("%s. If they are of several clusters or of an HA pair, match one.", r.history.Mixed)
		}
	}

	return nil
}
