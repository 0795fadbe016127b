package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
)

// This file finds, in the record, what a pod uses: how much is no demand, and in which container.

// An idleUse is what each pod uses of a resource whatever its demand, in cores or bytes.
type idleUse struct {
	// The history rules out less than low, and more than high.
	low, expected, high float64
	// mean is all that a recorded pod used, on average.
	mean float64
	// falls is how many falls of the replicas showed it. It is 0 if they were too few.
	falls int
}

// isUnclear reports whether over half of the recorded use may be demand as well as idle use.
func (u idleUse) isUnclear() bool { return u.high-u.low > u.mean/2 }

// podsIn returns how many pods' use each value of a series holds, or nil if that was not recorded.
func (m *Model) podsIn(series *workload.Series) []float64 {
	if ready := cmp.Or(m.History.Ready, m.History.Replicas); series.Pods == nil && ready != nil {
		return ready.Values
	}

	return series.Pods
}

// findIdleUse estimates the idle use of each resource that an autoscaler scales on.
func (m *Model) findIdleUse() {
	m.idle = make([][]idleUse, len(m.Autoscalers))

	for i, a := range m.Autoscalers {
		m.idle[i] = make([]idleUse, len(a.Metrics))

		for j := range a.Metrics {
			if a.Metrics[j].Kind == autoscaler.Resource {
				m.idle[i][j] = m.idleUseOf(m.History.Demand[i][j], isCPU(&a.Metrics[j]))
			}
		}
	}

	for j, use := range m.idle[0] {
		if use.mean > 0 {
			m.noteIdleUse(&m.current().Metrics[j], use)
		}
	}
}

func (m *Model) noteIdleUse(metric *autoscaler.Metric, use idleUse) {
	name, amount := "Idle CPU of a pod", func(cores float64) string { return number(math.Round(cores*1000)/1000) + " CPU" }
	if !isCPU(metric) {
		name, amount = "Fixed memory of a pod", func(bytes float64) string { return number(math.Round(bytes/gib*100)/100) + " GiB" }
	}

	from := "assumed: the replicas fell too seldom to show it"
	if use.falls > 0 {
		from = fmt.Sprintf("estimated from %d falls of the replicas", use.falls)
	}

	m.note(name, amount(use.expected), fmt.Sprintf("%s; it is from %s to %s", from, amount(use.low), amount(use.high)))
}

// idleUseOf cannot compare the total with the replicas, since the autoscaler made those follow it. But a scale-down
// comes minutes after its cause. What the total loses at that moment is what the removed pods used for themselves.
func (m *Model) idleUseOf(series *workload.Series, cpu bool) (use idleUse) {
	const leastFalls = 10

	pods, values := m.podsIn(series), series.Recorded()

	var perPod []float64

	for step, count := range pods {
		if count >= 1 && !math.IsNaN(values[step]) {
			perPod = append(perPod, values[step]/count)
			use.mean += values[step] / count
		}
	}

	if len(perPod) == 0 {
		return use
	}

	slices.Sort(perPod)
	use.mean /= float64(len(perPod))

	// No pod uses less than its idle use. The lowest values are those of pods that come and go.
	use.high = perPod[len(perPod)/100]

	losses, isLate := m.lossesAtFalls(values, pods, series.Lag)
	if len(losses) >= leastFalls {
		// The median of n values lies within √n places of their middle, 19 times in 20.
		middle, margin := len(losses)/2, int(math.Sqrt(float64(len(losses))))+1
		at := func(i int) float64 { return min(max(losses[i], 0), use.high) }

		if isLate {
			use.low, use.expected, use.falls = at(middle-margin), at(middle), len(losses)
		}

		use.high = at(middle + margin)
	}

	// CPU that may be demand is left in the demand. Memory seldom is any.
	if cpu && use.low == 0 {
		use.expected = 0
	} else if use.falls == 0 {
		use.expected = use.high
	}

	return use
}

// lossesAtFalls returns, sorted, what the total lost per pod at each fall of the pods, beyond its trend.
// If the falls did not come late, the losses also hold the fall in demand that caused them.
func (m *Model) lossesAtFalls(values, pods []float64, lag time.Duration) (losses []float64, isLate bool) {
	step := m.History.Step
	stepsIn := func(d time.Duration) int { return max(1, int(d/step)) }
	mean := func(from, count int) float64 { return sum(values[from:from+count]) / float64(count) }
	isSteady := func(part []float64) bool { return slices.Min(part) == slices.Max(part) }

	// The total is measured for a moment on each side, once the samples have caught up with the change.
	unsettled, measured, far := stepsIn(lag+30*time.Second), stepsIn(30*time.Second), stepsIn(30*time.Minute)
	reach := unsettled + measured
	far = max(far, reach)

	for at := 2 * far; at+2*far <= len(values); at++ {
		if pods[at] >= pods[at-1] || !isSteady(pods[at-reach:at]) {
			continue
		}

		// A server's count of pods has fractions until the samples have caught up.
		after := at + unsettled
		for after < at+2*unsettled && !isSteady(pods[after:after+measured+1]) {
			after++
		}

		if pods[after] >= pods[at-1] || pods[after] < 1 || !isSteady(pods[after:after+measured+1]) {
			continue
		}

		trend := (mean(at+far, far) - mean(at-2*far, far)) / float64(3*far)
		loss := mean(at-reach, measured) - mean(after, measured) + trend*float64(reach+after-at)

		if !math.IsNaN(loss) {
			losses = append(losses, loss/(pods[at-1]-pods[after]))
		}
	}

	slices.Sort(losses)

	return losses, cmp.Or(m.current().Behavior, autoscaler.DefaultBehavior()).Down.Window >= time.Duration(reach)*step+time.Minute
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}

	return total
}

// withUse returns the containers with the CPU that each was recorded to use, as a line in what its pod used.
// If the pods' use hardly varied, the main container is taken to do all further work.
func (m *Model) withUse(containers []autoscaler.Container) []autoscaler.Container {
	const leastVariation = 0.05

	cpu := slices.IndexFunc(m.current().Metrics, func(metric autoscaler.Metric) bool { return isCPU(&metric) && metric.Container == "" })
	if cpu < 0 || len(containers) < 2 {
		return containers
	}

	series := m.History.Demand[0][cpu]
	containers = slices.Clone(containers)

	for _, part := range series.Parts {
		i := slices.IndexFunc(containers, func(c autoscaler.Container) bool { return c.Name == part.Container })
		whole, own, variance, covariance := moments(series.Values, part.Values, m.podsIn(series))

		if i < 0 || !(whole > 0) {
			continue
		}

		share := own / whole
		if math.Sqrt(variance) >= leastVariation*whole {
			share = min(max(covariance/variance, 0), 1)
		} else if i == autoscaler.MainContainer(containers) {
			share = 1
		}

		containers[i].Use = autoscaler.CPUUse{Base: own - share*whole, Share: share}
	}

	return containers
}

// moments returns the means of two totals per pod, the variance of the first, and their covariance.
func moments(first, second, pods []float64) (meanX, meanY, variance, covariance float64) {
	var n, sumX, sumY, sumXX, sumXY float64

	for step, count := range pods {
		if x, y := first[step]/count, second[step]/count; count >= 1 && !math.IsNaN(y) {
			n, sumX, sumY, sumXX, sumXY = n+1, sumX+x, sumY+y, sumXX+x*x, sumXY+x*y
		}
	}

	meanX, meanY = sumX/n, sumY/n

	return meanX, meanY, sumXX/n - meanX*meanX, sumXY/n - meanX*meanY
}
