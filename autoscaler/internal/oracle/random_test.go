package oracle

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	randomScenarios, randomSyncs = 150, 16
	// enoughSyncs is how many of them must have been on time.
	enoughSyncs = 2000
)

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(low, high int64) int64 { return low + d.Int64N(high-low+1) }

func (d dice) oddUpTo(high int64) int64 { return 2*d.between(0, high/2) + 1 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func random(seed uint64) []scenario {
	scenarios := make([]scenario, randomScenarios)
	for i := range scenarios {
		scenarios[i] = dice{rand.New(rand.NewPCG(seed, uint64(i)))}.scenario(fmt.Sprint("random-", i))
	}

	return scenarios
}

func (d dice) scenario(name string) scenario {
	most := d.between(8, 24)
	s := scenario{name: name, apiVersion: "autoscaling/v2", replicas: d.between(1, most+2), pods: most + 2, startup: d.IntN(4)}
	s.spec = fmt.Sprintf("  maxReplicas: %d\n", most)

	if d.oneIn(10) {
		percent := d.between(30, 90)
		s.apiVersion, s.runsUnready = "autoscaling/v1", d.oneIn(2)
		s.spec += fmt.Sprintf("  targetCPUUtilizationPercentage: %d\n", percent)
		s.series = []series{{name: "cpu", values: d.load((appMillicores+sidecarMillicores)*percent/100, most)}}

		return s
	}

	s.spec += "  metrics:\n"
	sources := map[string]bool{}

	for range pick(d, 1, 1, 1, 2, 2, 3) {
		if source := pick(d, "cpu", "cpu", "cpu", "memory", "Pods", "Object", "External", "External"); !sources[source] {
			sources[source] = true
			d.addMetric(&s, source, most)
		}
	}

	// Only for CPU does the controller set aside the sample of a pod that runs and is not ready.
	s.runsUnready = !sources["memory"] && !sources["Pods"] && d.oneIn(2)

	least := d.between(1, 4)
	if (sources["Object"] || sources["External"]) && d.oneIn(4) {
		least = 0
	}

	s.spec += fmt.Sprintf("  minReplicas: %d\n", least)

	if !d.oneIn(5) {
		s.spec += "  behavior:\n    scaleUp: " + d.rules() + "\n    scaleDown: " + d.rules() + "\n"
	}

	return s
}

func (d dice) addMetric(s *scenario, source string, most int64) {
	if source == "cpu" || source == "memory" {
		d.addResource(s, source, most)

		return
	}

	key, target := strings.ToLower(source), d.between(100, 50_000)
	described, values := "", d.load(target, most)
	targetText := fmt.Sprintf("{type: AverageValue, averageValue: %dm}", target)

	if source == "Object" {
		described = "describedObject: {apiVersion: v1, kind: Service, name: web}, "
	}

	if source != "Pods" && d.oneIn(3) {
		targetText, values = fmt.Sprintf("{type: Value, value: %dm}", target), d.load(target, 2)
	}

	s.spec += fmt.Sprintf("  - {type: %s, %s: {%smetric: {name: load_%[2]s}, target: %[4]s}}\n", source, key, described, targetText)
	s.series = append(s.series, series{name: "load_" + key, values: values})
}

func (d dice) addResource(s *scenario, name string, most int64) {
	app, sidecar, unit := int64(appMillicores), int64(sidecarMillicores), "m"
	if name == "memory" {
		app, sidecar, unit = appKiB, sidecarKiB, "Ki"
	}

	onlyApp, kind := d.oneIn(4), "type: Resource, resource: {"
	if onlyApp {
		sidecar, kind = 0, "type: ContainerResource, containerResource: {container: app, "
	}

	percent := d.between(30, 120)
	perPod := (app + sidecar) * percent / 100

	target := fmt.Sprintf("type: Utilization, averageUtilization: %d", percent)
	if d.oneIn(4) {
		target = fmt.Sprintf("type: AverageValue, averageValue: %d%s", perPod, unit)
	}

	s.spec += fmt.Sprintf("  - {%sname: %s, target: {%s}}}\n", kind, name, target)
	s.series = append(s.series, series{name: name, onlyApp: onlyApp, values: d.load(perPod, most)})
}

// load drifts and jumps between nothing and a little more than most replicas are meant to carry.
func (d dice) load(perPod, most int64) []int64 {
	values, level := make([]int64, randomSyncs), d.between(0, perPod*most)

	for i := range values {
		switch {
		case d.oneIn(20):
			level = 0
		case d.oneIn(4):
			level = d.between(0, perPod*most*5/4)
		default:
			level = level * d.between(80, 120) / 100
		}

		if values[i] = level; d.oneIn(20) {
			values[i] = pick[int64](d, failed, empty)
		}
	}

	return values
}

// rules is one direction of a behavior, in which any key may be left to its default.
func (d dice) rules() string {
	var keys, policies []string

	if !d.oneIn(4) {
		keys = append(keys, fmt.Sprint("stabilizationWindowSeconds: ", pick(d, 0, d.oddUpTo(9))))
	}

	if d.oneIn(2) {
		keys = append(keys, "selectPolicy: "+pick(d, "Max", "Max", "Min", "Min", "Min", "Min", "Disabled"))
	}

	if d.oneIn(4) {
		keys = append(keys, fmt.Sprintf("tolerance: %dm", pick(d, 0, 20, 50, 200, 300)))
	}

	for range d.IntN(4) {
		amount := pick(d, fmt.Sprint("Pods, value: ", d.between(1, 5)), fmt.Sprint("Percent, value: ", 10*d.between(1, 12)))
		policies = append(policies, fmt.Sprintf("{type: %s, periodSeconds: %d}", amount, d.oddUpTo(15)))
	}

	if len(policies) > 0 {
		keys = append(keys, "policies: ["+strings.Join(policies, ", ")+"]")
	}

	return "{" + strings.Join(keys, ", ") + "}"
}
