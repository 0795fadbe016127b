package podtest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	autoscaling "k8s.io/api/autoscaling/v2"
	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// The defaults of kube-controller-manager's flags.
const (
	defaultTolerance  = 0.1
	defaultDownWindow = 5 * time.Minute
	cpuInitialization = 5 * time.Minute
)

// A podView is a pod that is neither terminating nor failed, with its sample from metrics-server if it is measured.
type podView struct {
	pending, ready, measured bool
	started, readySince      time.Duration
	at, window               time.Duration
	cpu, memory              usage
}

// usage is in millicores or in bytes.
type usage struct{ used, request int64 }

// An autoscaler is the HorizontalPodAutoscaler controller, for targets on the utilization of CPU and memory.
type autoscaler struct {
	spec      autoscaling.HorizontalPodAutoscalerSpec
	up, down  direction
	proposals []event
}

type direction struct {
	window    time.Duration
	tolerance float64
	choice    autoscaling.ScalingPolicySelect
	policies  []autoscaling.HPAScalingPolicy
	changes   []event
}

type event struct {
	at   time.Duration
	pods int
}

// apply takes the settings of the autoscaler among the manifests. Like the controller, it remembers what came before.
func (a *autoscaler) apply(manifests string) error {
	documents := strings.Split(manifests, "\n---\n")

	i := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "kind: HorizontalPodAutoscaler") })
	if i < 0 {
		return errors.New("the manifests hold no HorizontalPodAutoscaler")
	}

	var hpa autoscaling.HorizontalPodAutoscaler
	if err := yaml.UnmarshalStrict([]byte(documents[i]), &hpa); err != nil {
		return fmt.Errorf("read the autoscaler: %w", err)
	}

	unknown := func(m autoscaling.MetricSpec) bool {
		return m.Resource == nil || m.Resource.Target.AverageUtilization == nil
	}
	if hpa.Spec.MinReplicas == nil || len(hpa.Spec.Metrics) == 0 || slices.ContainsFunc(hpa.Spec.Metrics, unknown) {
		return errors.New("the autoscaler needs minReplicas, and metrics that are all on a resource's utilization")
	}

	a.spec = hpa.Spec
	behavior := cmp.Or(a.spec.Behavior, &autoscaling.HorizontalPodAutoscalerBehavior{})
	all := autoscaling.HPAScalingPolicy{Type: autoscaling.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	four := autoscaling.HPAScalingPolicy{Type: autoscaling.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}

	a.up.set(behavior.ScaleUp, 0, all, four)
	a.down.set(behavior.ScaleDown, defaultDownWindow, all)

	return nil
}

// set takes the rules, and the given window and policies where they have none.
func (d *direction) set(rules *autoscaling.HPAScalingRules, window time.Duration, policies ...autoscaling.HPAScalingPolicy) {
	*d = direction{window, defaultTolerance, autoscaling.MaxChangePolicySelect, policies, d.changes}

	if rules == nil {
		return
	}

	if rules.StabilizationWindowSeconds != nil {
		d.window = seconds(*rules.StabilizationWindowSeconds)
	}

	if rules.Tolerance != nil {
		d.tolerance = rules.Tolerance.AsApproximateFloat64()
	}

	if rules.SelectPolicy != nil {
		d.choice = *rules.SelectPolicy
	}

	if rules.Policies != nil {
		d.policies = rules.Policies
	}
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// sync returns the replicas that the workload should have.
func (a *autoscaler) sync(now time.Duration, current int, pods []podView) int {
	if a.proposals == nil {
		a.proposals = []event{{now, current}}
	}

	bound := func(replicas int) int { return min(max(replicas, int(*a.spec.MinReplicas)), int(a.spec.MaxReplicas)) }

	desired := bound(current)
	if desired == current {
		proposal, ok := a.propose(now, current, pods)
		if !ok {
			return current
		}

		desired = bound(a.follow(now, current, proposal))
	}

	switch {
	case a.spec.Behavior == nil:
	case desired > current:
		a.up.remember(event{now, desired - current})
	case desired < current:
		a.down.remember(event{now, desired - current})
	}

	return desired
}

// propose returns the largest count that a metric asks for. While one metric fails, the others cannot scale down.
func (a *autoscaler) propose(now time.Duration, current int, pods []podView) (proposal int, ok bool) {
	failed := false

	for _, metric := range a.spec.Metrics {
		replicas, ok := a.proposeFor(metric.Resource, now, current, pods)
		proposal, failed = max(proposal, replicas), failed || !ok
	}

	return proposal, !failed || proposal >= current
}

// A group adds up pods.
type group struct {
	usage
	pods int
}

func (g *group) add(u usage, pods int) {
	g.used += u.used
	g.request += u.request
	g.pods += pods
}

func (g group) ratio(target int64) float64 { return float64(100*g.used/g.request) / float64(target) }

func (a *autoscaler) proposeFor(metric *autoscaling.ResourceMetricSource, now time.Duration, current int, pods []podView) (int, bool) {
	counted, unready, missing := sortPods(metric.Name, now, pods)
	if counted.pods == 0 {
		return 0, false
	}

	target := int64(*metric.Target.AverageUtilization)
	first := counted.ratio(target)
	guessed := missing.pods > 0 || unready.pods > 0 && first > 1

	// Pods without a usable sample are taken to use whatever speaks against the change.
	switch {
	case first > 1:
		counted.add(usage{request: missing.request + unready.request}, missing.pods+unready.pods)
	case first < 1:
		counted.add(usage{missing.request * max(100, target) / 100, missing.request}, missing.pods)
	}

	ratio := counted.ratio(target)
	replicas := int(math.Ceil(ratio * float64(counted.pods)))

	tolerated := 1-a.down.tolerance <= ratio && ratio <= 1+a.up.tolerance
	reversed := first < 1 && (ratio > 1 || replicas > current) || first > 1 && (ratio < 1 || replicas < current)

	if tolerated || guessed && reversed {
		return current, true
	}

	return replicas, true
}

func sortPods(resource core.ResourceName, now time.Duration, pods []podView) (counted, unready, missing group) {
	for _, p := range pods {
		u, starting := p.memory, false

		// No pod here loses its readiness, so one that is not ready has never been.
		if resource == core.ResourceCPU {
			u, starting = p.cpu, !p.ready || now < p.started+cpuInitialization && p.at < p.readySince+p.window
		}

		switch {
		case p.pending || p.measured && starting:
			unready.add(u, 1)
		case !p.measured:
			missing.add(u, 1)
		default:
			counted.add(u, 1)
		}
	}

	return counted, unready, missing
}

// follow stabilizes a proposal and limits its rate. Real syncs are a little over a period apart, so a window's far end is outside it.
func (a *autoscaler) follow(now time.Duration, current, proposal int) int {
	low, high := proposal, proposal

	for _, past := range a.proposals {
		if now-past.at < a.up.window {
			low = min(low, past.pods)
		}

		if now-past.at < a.down.window {
			high = max(high, past.pods)
		}
	}

	a.proposals = slices.DeleteFunc(a.proposals, func(past event) bool { return now-past.at >= max(a.up.window, a.down.window) })
	a.proposals = append(a.proposals, event{now, proposal})

	switch {
	case a.spec.Behavior == nil:
		return min(high, max(2*current, 4))
	case low > current:
		return min(low, current+a.allowed(a.up, 1, now, current))
	case high < current:
		return max(high, current-a.allowed(a.down, -1, now, current))
	default:
		return current
	}
}

// allowed returns how many pods the policies let it add (sign 1) or remove (sign -1).
func (a *autoscaler) allowed(d direction, sign int, now time.Duration, current int) int {
	var steps []int

	for _, policy := range d.policies {
		base := current

		for _, change := range slices.Concat(a.up.changes, a.down.changes) {
			if now-change.at < seconds(policy.PeriodSeconds) {
				base -= change.pods
			}
		}

		var limit int

		switch {
		case policy.Type == autoscaling.PodsScalingPolicy:
			limit = base + sign*int(policy.Value)
		case sign > 0:
			limit = int(math.Ceil(float64(base) * (1 + float64(policy.Value)/100)))
		default:
			limit = int(float64(base) * (1 - float64(policy.Value)/100))
		}

		steps = append(steps, max(0, sign*(limit-current)))
	}

	switch d.choice {
	case autoscaling.DisabledPolicySelect:
		return 0
	case autoscaling.MinChangePolicySelect:
		return slices.Min(steps)
	default:
		return slices.Max(steps)
	}
}

// remember overwrites the last change that this direction's policies are done with, even if the other's would still count it.
func (d *direction) remember(change event) {
	var longest time.Duration
	for _, policy := range d.policies {
		longest = max(longest, seconds(policy.PeriodSeconds))
	}

	for i, past := range slices.Backward(d.changes) {
		if change.at-past.at >= longest {
			d.changes[i] = change

			return
		}
	}

	d.changes = append(d.changes, change)
}
