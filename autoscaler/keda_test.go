package autoscaler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler"
)

const (
	noDownWindow = "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}"
	nullFails    = "ignoreNullValues: 'false'"

	nilAfterOneFailure = "fallback: {failureThreshold: 0, replicas: 4, behavior: scalingModifiers}"
)

// named returns prometheus triggers with these names, of one letter each, and more metadata.
func named(names, metadata string) string {
	var triggers []string
	for _, name := range names {
		triggers = append(triggers, fmt.Sprintf("{type: prometheus, name: %c, metadata: {query: %[1]c, threshold: '7', %s}}", name, metadata))
	}

	return "triggers: [" + strings.Join(triggers, ", ") + "]"
}

func modifiers(formula, more string) string {
	return fmt.Sprintf("advanced: {scalingModifiers: {formula: %q, %s}}", formula, more)
}

func cronTrigger(start, end, zone string, replicas int) string {
	return fmt.Sprintf("{type: cron, metadata: {start: %q, end: %q, timezone: %s, desiredReplicas: '%d'}}", start, end, zone, replicas)
}

func kafka(metadata string) string {
	return "triggers: [{type: kafka, metadata: {topic: orders, lagThreshold: '100', " + metadata + "}}]"
}

// The expected replicas follow from KEDA's source. Syncs are 15 s apart, and KEDA polls at every second one.
func TestKEDA(t *testing.T) {
	const fallback = "fallback: {failureThreshold: 3, replicas: 6}"

	for name, test := range map[string]struct {
		spec           []string
		replicas       int64
		values, others []float64
		want, limits   string
	}{
		"a trigger is active above its activation threshold, at the next poll": {
			spec: []string{trigger("activationThreshold: '5'")}, values: slices.Concat(times(3, 5), times(4, 50)),
			want: "0 x4, 1, 4, 5", limits: "activation x5, policy, none",
		},
		"the cooldown ends past the scale-down window": {
			spec: []string{trigger(""), "cooldownPeriod: 60"}, replicas: 5, values: slices.Concat(times(1, 50), times(7, 0)),
			want: "5 x4, 0 x4", limits: "none, window x3, none x4",
		},
		"the cooldown keeps only the last replica": {
			spec: []string{trigger(""), "cooldownPeriod: 60", noDownWindow}, replicas: 5, values: slices.Concat(times(1, 50), times(6, 0)),
			want: "5, 1 x3, 0 x3", limits: "none, cooldown x3, none x3",
		},
		"an active poll starts the cooldown again": {
			spec: []string{trigger(""), "cooldownPeriod: 60"}, replicas: 1, values: slices.Concat([]float64{5, 0, 0, 0, 5}, times(4, 0)),
			want: "1 x8, 0",
		},
		"a workload that was never active has no cooldown": {
			spec: []string{trigger("")}, replicas: 3, values: times(2, 0), want: "0 x2",
		},
		"the initial cooldown holds it": {
			spec: []string{trigger(""), "initialCooldownPeriod: 50"}, replicas: 3, values: times(5, 0), want: "3 x4, 0",
		},
		"a minimum above 0 is kept without activity": {
			spec: []string{trigger(""), "minReplicaCount: 2", "cooldownPeriod: 0"}, values: times(4, 0), want: "2 x4",
		},
		"an idle workload wakes to the minimum": {
			spec:   []string{trigger(""), "minReplicaCount: 3", "idleReplicaCount: 0", "cooldownPeriod: 30"},
			values: slices.Concat(times(1, 10), times(5, 0)), want: "3 x2, 0 x4",
		},
		"a failure prevents scaling to zero": {
			spec: []string{trigger(nullFails), "cooldownPeriod: 0"}, replicas: 2, values: slices.Concat(times(4, gap), times(1, 0)),
			want: "2 x4, 0", limits: "failed metric x4, none",
		},
		"a fallback needs more failures than its threshold, and obeys the HPA's limits": {
			spec: []string{trigger(nullFails), fallback}, replicas: 2, values: slices.Concat(times(1, 20), times(4, gap)),
			want: "2 x3, 4, 6", limits: "none, failed metric x2, fallback x2",
		},
		"one answer starts the count of failures again": {
			spec: []string{trigger(nullFails), fallback}, replicas: 2, values: []float64{20, gap, gap, 20, gap, gap, 20}, want: "2 x7",
		},
		"a fallback wakes a workload from zero": {
			spec: []string{trigger(nullFails), fallback}, values: times(9, gap), want: "0 x6, 1, 4, 6",
		},
		"a cached metric is as old as the last poll": {
			spec:     []string{"pollingInterval: 60", "triggers: [{type: prometheus, useCachedMetrics: true, metadata: {query: sum(load), threshold: '10'}}]"},
			replicas: 2, values: slices.Concat(times(1, 20), times(4, 40)), want: "2 x4, 4",
		},
		"a cooldown counts from poll to poll, though the polls fall between syncs": {
			spec: []string{trigger(""), "pollingInterval: 20", "cooldownPeriod: 40"}, replicas: 1, values: slices.Concat(times(3, 5), times(3, 0)),
			want: "1 x4, 0 x2",
		},
		"a formula's fallback needs a whole target": {
			spec:     []string{named("a", nullFails), "fallback: {failureThreshold: 0, replicas: 4}", modifiers("a", "target: '2.5'")},
			replicas: 2, values: times(3, gap), want: "2 x3",
		},
		"a formula that is nil asks for the fallback's replicas": {
			spec:     []string{named("a", nullFails), nilAfterOneFailure, modifiers("a ?? a", "target: '10'")},
			replicas: 2, values: times(2, gap), want: "4 x2", limits: "fallback x2",
		},
		"CPU scales a workload, but does not keep it awake": {
			spec: []string{"cooldownPeriod: 0", "triggers:", "- {type: prometheus, metadata: {query: sum(load), threshold: '10'}}",
				"- {type: cpu, metricType: AverageValue, metadata: {value: 500m}}"},
			replicas: 2, values: []float64{5, 0, 0}, others: []float64{2}, want: "4 x2, 0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			replicas, limits := replay{manifest: scaledObject(test.spec...), replicas: test.replicas, values: test.values, others: test.others}.run(t)

			if expect(t, replicas, test.want); test.limits != "" {
				expect(t, limits, test.limits)
			}
		})
	}
}

func TestFallbackBehaviors(t *testing.T) {
	for behavior, want := range map[string]string{
		"static": "6 x2", "currentReplicas": "4, 8", "currentReplicasIfHigher": "6, 8", "currentReplicasIfLower": "4, 6",
	} {
		for _, metricType := range []string{"AverageValue", "Value"} {
			t.Run(behavior+" "+metricType, func(t *testing.T) {
				manifest := scaledObject(noDownWindow, "fallback: {failureThreshold: 0, replicas: 6, behavior: "+behavior+"}",
					"triggers: [{type: prometheus, metricType: "+metricType+", metadata: {query: sum(load), threshold: '10', "+nullFails+"}}]")

				fromFour, _ := replay{manifest: manifest, replicas: 4, values: times(1, gap)}.run(t)
				fromEight, _ := replay{manifest: manifest, replicas: 8, values: times(1, gap)}.run(t)
				expect(t, append(fromFour, fromEight...), want)
			})
		}
	}
}

func TestScaledObjectsThatAreRefused(t *testing.T) {
	formula := func(text string) string { return scaledObject(named("ab", ""), modifiers(text, "target: '1'")) }
	crons := func(count int, start, zone string) string {
		return scaledObject("triggers: [" + strings.Repeat(cronTrigger(start, "0 9 * * *", zone, 1)+",", count) + "]")
	}

	for want, manifest := range map[string]string{
		`:7: ScaledObject "web": spec.advanced.scalingModifiers.formula: the operator ** is not modelled`: formula("a ** 2"),

		`"count([a, b], # > 1)" is not modelled`:      formula("count([a, b], {# > 1})"),
		`"nil" is not modelled`:                       formula("a == nil ? b : a"),
		`"c" is not the name of a trigger`:            formula("a + c"),
		`"a +" cannot be parsed`:                      formula("a +"),
		`"a > b" is true or false where a number`:     formula("a > b"),
		`"a" is a number where true or false`:         formula("a ? 1 : 2"),
		"it is too long to be modelled":               formula(strings.Repeat("max(a / b, ", 40) + "1" + strings.Repeat(")", 40)),
		"scalingModifiers.target: it is missing":      scaledObject(named("a", ""), modifiers("a", "")),
		`"max(1, 2)" is wrong`:                        scaledObject(strings.Replace(named("a", ""), "name: a", "name: max", 1), modifiers("max(1, 2)", "target: '1'")),
		"only for one trigger":                        scaledObject(named("ab", ""), modifiers("", "target: '1'")),
		"needs a formula":                             scaledObject(trigger(""), nilAfterOneFailure),
		`start "TZ=UTC" is not a schedule`:            crons(1, "TZ=UTC", "UTC"),
		"a day that never comes":                      crons(1, "0 8 30 2 *", "UTC"),
		`timezone "Local" is not`:                     crons(1, "0 8 * * *", "Local"),
		"17 cron triggers":                            crons(17, "0 8 * * *", "UTC"),
		`"5-0" is not a list of partitions`:           scaledObject(kafka("partitionLimitation: 5-0")),
		"no allowIdleConsumers":                       scaledObject(kafka("allowIdleConsumers: 'true', limitToPartitionsWithLag: 'true'")),
		`lagThreshold: "2.5" must be a whole number`:  scaledObject("triggers: [{type: apache-kafka, metadata: {lagThreshold: '2.5'}}]"),
		"idleReplicaCount is 1; it must be less than": scaledObject(trigger(""), "idleReplicaCount: 1", "minReplicaCount: 0"),
	} {
		expectRefusal(t, manifest, want)
	}
}

func TestOnlyAFalseValueTurnsAPauseOff(t *testing.T) {
	for annotation, want := range map[string]int{"paused=false": 0, "paused=no": 1, "paused-replicas=0": 1, "force-activation=0": 0} {
		key, value, _ := strings.Cut("autoscaling.keda.sh/"+annotation, "=")

		if got := parse(t, annotated(scaledObject(trigger("")), key, value)).KEDA.Pauses; len(got) != want {
			t.Errorf("%s: the pauses are %q; want %d", annotation, got, want)
		}
	}
}

func TestPartitionsComeFromTheManifestFirst(t *testing.T) {
	for metadata, want := range map[string]int64{
		"topic: a": 12, "topic: a, partitionLimitation: '8, 0-5, 3-6, 4'": 8, "partitionLimitation: 0-5": 12,
	} {
		a := parse(t, scaledObject("triggers: [{type: kafka, metadata: {"+metadata+"}}]"))

		if given := a.WithPartitions(12); given.Partitions() != want || given.LacksPartitions() || a.LacksPartitions() != (want == 12) {
			t.Errorf("%s: got %d partitions; want %d. It lacked them: %v", metadata, given.Partitions(), want, a.LacksPartitions())
		}
	}
}

func TestKafkaCapsTheLagInWholeNumbers(t *testing.T) {
	for _, c := range []struct {
		more      string
		lag, want int64
	}{
		{"", 600, 6}, {"", 699, 7}, {"", 700, 6}, {"", 5000, 6}, {"allowIdleConsumers: 'true'", 800, 8},
	} {
		for _, formula := range []string{"", modifiers("lag", "target: '100'")} {
			manifest := scaledObject(strings.Replace(kafka("partitionLimitation: 0-5, "+c.more), "kafka,", "kafka, name: lag,", 1), formula)

			doc := replay{replicas: 4, values: times(1, 0)}.document()
			doc.Spec.Simulation.Initial.Queue, doc.Spec.Simulation.QueueLimit = c.lag, nil

			if got, _ := run(t, doc, compile(t, manifest, autoscaler.Options{WholeItems: true, AllAreWorkers: true})); got[0] != c.want {
				t.Errorf("a lag of %d gives %d replicas; want %d, for\n%s", c.lag, got[0], c.want, manifest)
			}
		}
	}
}

func TestAStudyTakesAMissingMeasurementForAFailedQuery(t *testing.T) {
	ruleset, err := autoscaler.Convert(parse(t, scaledObject(trigger(""))), "web", autoscaler.DefaultSyncPeriod).Ruleset.Compile()
	must(t, err)

	replicas, _ := run(t, replay{replicas: 5, values: slices.Concat(times(1, 50), times(40, gap))}.document(), ruleset)
	expect(t, replicas, "5 x41")
}

func TestEditFindsATriggerAmongCronTriggers(t *testing.T) {
	cron := cronTrigger("0 8 * * *", "0 9 * * *", "UTC", 5) + ", "
	manifest := scaledObject(strings.ReplaceAll(named("ab", ""), "{type: prometheus", cron+"{type: prometheus"))

	from := parse(t, manifest)
	to := from.Clone()
	to.Metrics[1].Target = 9

	edited, err := autoscaler.Edit([]byte(manifest), from, to)
	must(t, err)

	if want := strings.Replace(manifest, "query: b, threshold: '7'", "query: b, threshold: '9'", 1); string(edited) != want {
		t.Errorf("got\n%s\nwant\n%s", edited, want)
	}
}
