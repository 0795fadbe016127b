package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/controller"
)

func (m *Metric) readKafka(metadata field) {
	t := m.Trigger
	t.AllowIdleConsumers = metadata.get("allowIdleConsumers").boolean(false)
	hasTopic := metadata.get("topic").text() != ""

	// Items are taken to be spread over all the partitions, so this setting changes nothing else.
	if limit := metadata.get("limitToPartitionsWithLag"); limit.boolean(false) && (t.AllowIdleConsumers || !hasTopic) {
		limit.failf("it needs a topic and no allowIdleConsumers, " + neverReady)
	}

	// Without a topic, KEDA ignores the list.
	if list := metadata.get("partitionLimitation"); hasTopic && strings.TrimSpace(list.text()) != "" {
		m.Partitions = countPartitions(list)
	}
}

// countPartitions counts the distinct numbers in a list such as 0-5,8.
func countPartitions(list field) (count int64) {
	type span struct{ from, to int64 }

	var spans []span

	for item := range strings.SplitSeq(list.text(), ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}

		from, errFrom := strconv.ParseInt(strings.TrimSpace(first), 10, 32)
		to, errTo := strconv.ParseInt(strings.TrimSpace(last), 10, 32)

		if errFrom != nil || errTo != nil || from > to {
			list.failf("%q is not a list of partitions such as 0-5,8", list.text())

			return 0
		}

		spans = append(spans, span{from, to})
	}

	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })

	var uncounted int64

	for _, s := range spans {
		count += max(0, s.to+1-max(s.from, uncounted))
		uncounted = max(uncounted, s.to+1)
	}

	return count
}

// isLag reports whether the words of a query, or of an HPA's metric, say that it is how far the replicas are behind.
func (m *Metric) isLag() bool {
	return !m.PerPod() && (m.Trigger == nil || m.Trigger.Query != "") && wordsOf(m.wording()).have("lag")
}

func (m *Metric) lacksPartitions() bool {
	return m.Partitions == 0 && (m.isTrigger(kafkaTrigger) || m.isLag() && wordsOf(m.wording()).have("kafka", "consumergroup", "burrow"))
}

// LacksPartitions reports whether a scales on the lag of a Kafka topic whose number of partitions is not known.
func (a *Autoscaler) LacksPartitions() bool {
	return slices.ContainsFunc(a.Metrics, func(m Metric) bool { return m.lacksPartitions() })
}

// WithPartitions returns a copy of a in which each metric that lacks a number of partitions has this one.
// So has a backlog that is named as a lag, and does not say of what.
func (a *Autoscaler) WithPartitions(partitions int64) *Autoscaler {
	a = a.Clone()

	for i := range a.Metrics {
		if m := &a.Metrics[i]; m.lacksPartitions() || m.Backlog && m.isLag() {
			m.Partitions = partitions
		}
	}

	return a
}

// Partitions returns the most replicas that can work on the load, or 0 if no such limit is known.
func (a *Autoscaler) Partitions() int64 { return a.LoadMetric().Partitions }

func (t *traps) addPartitions(a *Autoscaler, m *Metric) {
	uncapped := ""
	if m.capsLag() {
		uncapped = ", and does not cap the lag as KEDA does"
	}

	t.add(m.lacksPartitions(), "The number of the topic's partitions is not known, so the model lets every replica work%s.", uncapped)
	t.add(m.Partitions > 0 && a.Max > m.Partitions,
		"The maximum is %d replicas, but with %d partitions no more than %[2]d do any work.", a.Max, m.Partitions)
}

func (m *Metric) capsLag() bool { return m.isTrigger(kafkaTrigger) && !m.Trigger.AllowIdleConsumers }

func (w *writer) partitionsParam(name string, partitions int64) string {
	return w.param(name+"Partitions", "The topic's partitions.", controller.Int(partitions))
}

// writeLagCap caps the lag that the HPA gets.
func (w *writer) writeLagCap(r *reading) {
	if r.Partitions == 0 || !r.capsLag() {
		return
	}

	threshold := "int(" + r.target + ")"
	if !w.a.HasTarget(r.Metric) {
		threshold = "(1000 * " + w.param(r.name+"LagThreshold", "Under a formula it only sets the cap.", controller.Int(int64(r.Target))) + ")"
	}

	r.total = w.value(r.name+"Capped", "KEDA caps the lag. It divides in whole numbers, so one replica beyond the partitions is possible.", "",
		"%s / %s > %s ? %[3]s * %[2]s : %[1]s", r.total, threshold, w.partitionsParam(r.name, r.Partitions))
}

// Every worker of a pipeline works, so the ruleset keeps the consumers that have no partition in a cell.
const (
	idleCell  = "idleConsumers"
	idleValue = "idleAfter"
)

// writeIdleConsumers returns what is to be added to the workers to get the replicas, or "".
func (w *writer) writeIdleConsumers() string {
	if w.a.Partitions() == 0 || w.options.AllAreWorkers {
		return ""
	}

	w.partitions = w.partitionsParam(identifiers(w.a.Metrics)[w.a.LoadIndex()], w.a.Partitions())
	w.units = append(w.units, fmt.Sprintf("Only the consumers that have one of the %d partitions are workers. "+
		"memory.%s has the other replicas, which a study's worker-hours leave out.", w.a.Partitions(), idleCell))

	return " + " + w.cell(idleCell, "The replicas that have no partition, and do no work.", 0, "")
}

// working returns how many of so many replicas are workers.
func (w *writer) working(replicas string) string {
	if w.partitions == "" {
		return replicas
	}

	return fmt.Sprintf("math.least(%s, %s)", replicas, w.partitions)
}

func (w *writer) beyondPartitions(replicas string) string {
	return fmt.Sprintf("math.greatest(%s, %s) - %[2]s", replicas, w.partitions)
}

func (w *writer) writeIdleCount() {
	if w.partitions == "" {
		return
	}

	after := "has(values.desired) ? values.desired : values.current"
	if w.a.KEDA != nil {
		after = "has(values.kedaSets) ? values.kedaSets : " + after
	}

	w.value(idleValue, "The replicas without a partition after this sync. It is for traces and reports, and no rule reads it.", "", "%s",
		w.beyondPartitions(after))
}

// IdleConsumers returns what finds, in a decision of a translated ruleset, the replicas that it leaves beside the pipeline's workers.
// It returns nil if the ruleset never has any.
func IdleConsumers(ruleset *controller.Ruleset) func(*controller.Decision) int64 {
	index := slices.Index(ruleset.Derived(), "values."+idleValue)
	if index < 0 {
		return nil
	}

	return func(d *controller.Decision) int64 { return d.Derived(index).Int() }
}
