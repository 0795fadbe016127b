package workload

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// locate finds the workload's namespace, the layout of its series, and who recorded them.
func (r *reader) locate(ctx context.Context) error {
	r.namespace, r.state = cmp.Or(r.current.Namespace, r.options.Namespace), layoutOf(labels.EmptyLabels())

	found, err := r.findGauges(ctx)
	if err != nil {
		return err
	}

	var namespaces []string
	for _, series := range found {
		namespaces, r.recorded = append(namespaces, namespaceOf(series)), append(r.recorded, series.Get(model.MetricNameLabel))
	}

	namespaces = sortedSet(namespaces)
	if len(namespaces) > 1 {
		return setting.Errorf("its manifest gives no namespace, and %s each have one of that name; choose with {namespace}",
			report.List(namespaces...))
	}

	if len(found) > 0 {
		r.namespace, r.state, r.own = namespaces[0], layoutOf(found[0]), found
	}

	r.namespace = cmp.Or(r.namespace, "default")
	r.history.Namespace = r.namespace

	return r.compareGauges(ctx)
}

// findGauges returns the series of the workload's replicas or, if it has none, those of its HPA's.
func (r *reader) findGauges(ctx context.Context) ([]labels.Labels, error) {
	for gauges := slices.Concat(r.gauges()); len(gauges) > 0; {
		var names []string

		matcher := gauges[0].matcher
		for _, g := range gauges {
			if g.matcher == matcher {
				names = append(names, g.metric)
			}
		}

		found, err := r.series(ctx, r.anywhere("", matches(model.MetricNameLabel, names...), matcher))
		found = slices.DeleteFunc(found, func(series labels.Labels) bool { return r.namespace != "" && namespaceOf(series) != r.namespace })

		if err != nil || len(found) > 0 {
			return found, err
		}

		gauges = slices.DeleteFunc(gauges, func(g gauge) bool { return g.matcher == matcher })
	}

	return nil, nil
}

func namespaceOf(series labels.Labels) string { return series.Get(layoutOf(series).namespace) }

// layoutOf tells the layout from a series that is about no pod. If its namespace had to give way
// to the exporter's own, so must a pod's and a container's name, where the exporter has those labels.
func layoutOf(series labels.Labels) layout {
	name := func(label string) string {
		if series.Has(exported+"namespace") && series.Has(label) {
			return exported + label
		}

		return label
	}

	return layout{name("namespace"), name("pod"), name("container")}
}

// findPods finds the names of the workload's pods and what was recorded of them, the first time that it is called.
func (r *reader) findPods(ctx context.Context) error {
	if r.pods != "" {
		return nil
	}

	layouts := []layout{r.state}
	if len(r.own) == 0 {
		layouts = []layout{{exported + "namespace", exported + "pod", exported + "container"}, r.state}
	}

	for _, r.state = range layouts {
		replicaSets, err := r.findReplicaSets(ctx)
		if err != nil {
			return err
		}

		r.pods = podPattern(&r.current.Workload, replicaSets)
		wanted := matches(model.MetricNameLabel, podCreated, podPhase, podReady, podReadyTime, podDeletion, podRequest, containerRequests)

		names, err := r.labelValues(ctx, model.MetricNameLabel, r.podState("", wanted))
		if err != nil {
			return err
		}

		r.recorded = append(r.recorded, names...)
		if len(names) > 0 {
			break
		}
	}

	return r.comparePods(ctx)
}

// findReplicaSets returns those that the workload owns or, if that was not recorded, those that are named as its own would be.
func (r *reader) findReplicaSets(ctx context.Context) ([]string, error) {
	w := &r.current.Workload
	if w.Kind == "StatefulSet" || w.Kind == "ReplicaSet" {
		return nil, nil
	}

	owned := r.objectState("kube_replicaset_owner", equals("owner_kind", w.Kind), equals("owner_name", w.Name))
	if found, err := r.labelValues(ctx, "replicaset", owned); err != nil || len(found) > 0 {
		return found, err
	}

	named := matches("owner_name", regexp.QuoteMeta(w.Name)+"-[a-z0-9]+")

	return r.labelValues(ctx, "owner_name", r.objectState("kube_pod_owner", `owner_kind="ReplicaSet"`, named))
}

// podPattern returns a regular expression for the names of a workload's pods, which matches those of no Job.
func podPattern(w *autoscaler.Workload, replicaSets []string) string {
	const (
		// A generated name is a prefix, cut to this length, and 5 random characters.
		longestPrefix, random = 58, "[a-z0-9]{5}"
		// More ReplicaSets than this make a pattern that is slow to match, and too long for a URL.
		mostListed = 40
	)

	// A template's hash is a decimal number with each digit written as one of 4-9bcdf. Where no ReplicaSet confirms that,
	// it is taken to be any text without a vowel, as a word in a Job's name has, that does not begin as a CronJob's time does.
	hash := "[4-9bcdf]{5,10}"
	if len(replicaSets) == 0 {
		hash = "[4-9b-df-hj-np-tv-xz][0-9b-df-hj-np-tv-xz]{5,9}"
	}

	name := regexp.QuoteMeta(w.Name)
	prefix := func(owner string) string { return regexp.QuoteMeta((owner + "-")[:min(len(owner)+1, longestPrefix)]) }
	usual := regexp.MustCompile("^" + name + "-" + hash + "$")
	isUnusual := func(replicaSet string) bool { return !usual.MatchString(replicaSet) }

	switch {
	case w.Kind == "StatefulSet":
		return name + "-[0-9]{1,4}"
	case w.Kind == "ReplicaSet":
		return prefix(w.Name) + random
	case len(replicaSets) > 0 && len(replicaSets) <= mostListed || slices.ContainsFunc(replicaSets, isUnusual):
		prefixes := make([]string, len(replicaSets))
		for i, replicaSet := range replicaSets {
			prefixes[i] = prefix(replicaSet)
		}

		return "(" + strings.Join(slices.Compact(prefixes), "|") + ")[a-z0-9]+"
	case len(w.Name+"-0123456789-") > longestPrefix:
		return prefix(w.Name) + "(" + hash + "-?|[4-9bcdf]{0,5})" + random
	default:
		return name + "-" + hash + "-" + random
	}
}
