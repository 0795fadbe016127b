package backtest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench/explain"
)

const (
	// halfAnHour begins an hour into the history.
	halfAnHour = `{type: cron, metadata: {timezone: Europe/Berlin, start: "0 2 * * *", end: "30 2 * * *", desiredReplicas: "6"}}`
	atOnce     = "advanced: {horizontalPodAutoscalerConfig: {" + instant + "}}"
)

func TestACronTriggerKeepsItsTimeAndItsReplicas(t *testing.T) {
	requests := trigger("sum(rate(requests_total[1m]))", "100", "")

	for name, c := range map[string]struct {
		triggers  string
		options   backtest.Options
		otherwise int32
	}{
		"after a metric":         {requests + ", " + halfAnHour, backtest.Options{}, 2},
		"before a metric":        {halfAnHour + ", " + requests, backtest.Options{}, 2},
		"beside a late metric":   {halfAnHour + ", " + requests, backtest.Options{MetricDelay: new(2 * time.Minute)}, 2},
		"under twice the demand": {halfAnHour + ", " + requests, backtest.Options{DemandScale: new(2.0)}, 4},
		"alone":                  {halfAnHour, backtest.Options{}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Capacity, c.options.Trace = 200, true

			// The peak puts the outage around the start of the half hour.
			r := run(t, scaledObject(c.triggers, atOnce), filesOf(t, slices.Concat(held(190, 240), held(200, 1), held(190, 239)), nil), c.options).Results[0]

			want := slices.Repeat([]int32{c.otherwise}, 480)
			copy(want[240:], slices.Repeat([]int32{6}, 120))

			if got, _ := replicasOf(r); !slices.Equal(got, want) || r.ShortShare != 0 || r.Verdict != explain.Settles {
				t.Errorf("it is short %v of the time, its verdict is %s, and its replicas are %v", r.ShortShare, r.Verdict, got)
			}
		})
	}
}

func TestACronTriggerGoesOnThroughAnOutage(t *testing.T) {
	manifest := scaledObject(trigger("sum(rate(requests_total[1m]))", "100", "")+", "+halfAnHour, atOnce)

	// The demand needs 6 pods from the start of the half hour, and only the cron trigger can give them in the outage around it.
	r := run(t, manifest, filesOf(t, slices.Concat(held(200, 240), held(600, 120)), nil), backtest.Options{Capacity: 100}).Results[0]
	if o := r.Outage; o.From != start.Add(55*time.Minute) || o.ShortSeconds != 0 {
		t.Errorf("the outage is %+v; want it from 00:55, and never short", o)
	}
}

func TestAFrequentScheduleIsNoOscillation(t *testing.T) {
	hourly := strings.ReplaceAll(halfAnHour, " 2 *", " * *")

	r := run(t, scaledObject(trigger("sum(rate(requests_total[1m]))", "100", "")+", "+hourly), filesOf(t, held(200, 480), nil), backtest.Options{}).Results[0]
	if r.Verdict != explain.Settles || r.MinReplicas != 2 || r.MaxReplicas != 6 {
		t.Errorf("its verdict is %s, with %d to %d replicas", r.Verdict, r.MinReplicas, r.MaxReplicas)
	}
}

func TestCronTriggersAloneNeedADemandAndACapacity(t *testing.T) {
	_, err := backtest.Run(t.Context(), filesOf(t, held(200, 10), nil), parse(t, scaledObject(halfAnHour)), backtest.Options{SyncPeriod: step})
	if err == nil || !strings.Contains(err.Error(), "it has only cron triggers") {
		t.Errorf("got %v; want it to say what is needed", err)
	}
}

func TestAConsumerWithoutAPartitionIsPaidForAndDoesNoWork(t *testing.T) {
	for name, c := range map[string]struct {
		metadata   string
		partitions int64
		replicas   int
		// With 6 consumers at work, 60 of the 120 items per second are left.
		leftPerSecond float64
	}{
		"listed":          {`partitionLimitation: "0-5"`, 12, 6, 60},
		"given":           {"", 6, 6, 60},
		"idle consumers":  {`allowIdleConsumers: "true"`, 6, 30, 60},
		"fewer than pods": {"", 4, 6, 80},
	} {
		t.Run(name, func(t *testing.T) {
			manifest := scaledObject(`{type: kafka, metadata: {topic: orders, lagThreshold: "100", `+c.metadata+`}}`, "maxReplicaCount: 30")

			files, err := workload.ReadFiles(workload.FileOptions{Loads: []string{csv(t, held(120, 240))}, Step: step, CapacityKnown: true})
			if err != nil {
				t.Fatal(err)
			}

			r := run(t, manifest, files, backtest.Options{Capacity: 10, Partitions: c.partitions, Replicas: new(int64(6))}).Results[0]
			if r.MaxReplicas != c.replicas || r.Queue.PeakBacklog != c.leftPerSecond*3600 || r.ShortShare != 1 {
				t.Errorf("it has up to %d replicas and %v items, and is short %v of the time", r.MaxReplicas, r.Queue.PeakBacklog, r.ShortShare)
			}
		})
	}
}

func TestPartitionsLimitTheConsumersOfAnyKafkaLag(t *testing.T) {
	external := func(name string) string {
		return strings.Replace(hpa("web"), "name: requests", "name: "+name, 1)
	}

	for name, c := range map[string]struct {
		manifest     string
		lacks, takes bool
	}{
		"a query":                {scaledObject(trigger("sum(kafka_consumergroup_lag)", "100", "")), true, true},
		"an External metric":     {external("kafka_consumergroup_lag"), true, true},
		"a recording rule":       {external("orders_lag"), false, true},
		"another queue":          {external("rabbitmq_queue_messages"), false, false},
		"a lag in a label alone": {scaledObject(trigger("sum(queue_length{name='kafka_lag'})", "100", "")), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			options := backtest.Options{Backlog: new(true), Capacity: 10, Partitions: 6, Replicas: new(int64(6))}
			b := run(t, c.manifest, filesOf(t, held(120, 240), nil), options)

			// 6 consumers leave 60 of the 120 items per second. Nothing caps the lag, so the replicas go on rising.
			if r := b.Results[0]; (r.Queue.PeakBacklog == 60*3600 && r.MaxReplicas == 100) != c.takes {
				t.Errorf("it has up to %d replicas and %v items", r.MaxReplicas, r.Queue.PeakBacklog)
			}

			if lacks := parse(t, c.manifest).Autoscalers[0].LacksPartitions(); lacks != c.lacks || hasWarning(b, "has no effect") == c.takes {
				t.Errorf("it lacks partitions: %v; the warnings are %q", lacks, b.Warnings)
			}
		})
	}
}

func TestAFormulaIsJudgedByItsValue(t *testing.T) {
	const triggers = `{type: prometheus, name: a, metadata: {query: a, threshold: "1"}}, {type: prometheus, name: b, metadata: {query: b, threshold: "1"}}`

	files, err := workload.ReadFiles(workload.FileOptions{Loads: []string{csv(t, held(200, 240)), csv(t, held(100, 240))}, Step: step})
	if err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct {
		formula         string
		capacity        float64
		replicas, needs int
	}{
		{"(a + b) / 10", 0, 3, 3}, {"a + b", 0, 30, 28}, {"a + b", 20, 30, 15}, {"b > 50 ? 80 : 10", 40, 8, 5},
	} {
		manifest := scaledObject(triggers, `advanced: {scalingModifiers: {formula: "`+c.formula+`", target: "10"}}`)

		b := run(t, manifest, files, backtest.Options{Capacity: c.capacity, Trace: true})
		r, needs := b.Results[0], b.Workloads[0].Foresight.ReplicaHours

		if last := r.Trace[239].Replicas; int(last) != c.replicas || !near(needs, float64(c.needs)) || r.ShortShare != 0 || r.Verdict != explain.Settles {
			t.Errorf("%+v: it has %d replicas, needs %v, is short %v of the time, and %s", c, last, needs, r.ShortShare, r.Verdict)
		}
	}
}

func TestAPauseIsTheCauseOfAReplayThatIsOff(t *testing.T) {
	manifest := strings.Replace(scaledObject(trigger("requests", "10", ""), "initialCooldownPeriod: 600"),
		"metadata: {name: worker}", `metadata: {name: worker, annotations: {autoscaling.keda.sh/paused-replicas: "3"}}`, 1)

	r := run(t, manifest, filesOf(t, held(200, 240), held(3, 240)), backtest.Options{}).Results[0]
	if r.MaxReplicas != 20 || !strings.Contains(r.Fidelity.Cause, "paused-replicas=3") {
		t.Errorf("it has up to %d replicas, and the cause is %q", r.MaxReplicas, r.Fidelity.Cause)
	}

	for _, want := range []string{"replayed as if it ran", "initialCooldownPeriod counts from the object's creation"} {
		if traps := strings.Join(r.Traps, "\n"); !strings.Contains(traps, want) {
			t.Errorf("no trap says %q:\n%s", want, traps)
		}
	}
}
