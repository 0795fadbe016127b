package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/sample"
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
	const leastFalls, samples = 7, 2000

	pods, values := m.podsIn(series), series.Recorded()

	var perPod []float64

	for _, step := range sample.Spaced(len(pods), samples) {
		if pods[step] >= 1 && !math.IsNaN(values[step]) {
			perPod = append(perPod, values[step]/pods[step])
		}
	}

	if len(perPod) == 0 {
		return use
	}

	slices.Sort(perPod)
	use.mean = sum(perPod) / float64(len(perPod))

	// No pod uses less than its idle use, but for those that come and go. A new pod's memory can take hours to fill.
	use.high = perPod[len(perPod)/100]
	if !cpu {
		use.high = perPod[len(perPod)/2]
	}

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

// lossesAtFalls returns, sorted, what the total lost per pod at each fall of the pods, beyond what it would have lost anyway.
// If the falls did not come late, the losses also hold the fall in demand that caused them.
func (m *Model) lossesAtFalls(values, pods []float64, lag time.Duration) (losses []float64, isLate bool) {
	step := m.History.Step
	stepsIn := func(d time.Duration) int { return max(1, int(d/step)) }

	// The total is measured for a moment on each side of a change, once the samples have caught up with it.
	side, moment := stepsIn(lag+15*time.Second), stepsIn(30*time.Second)
	reach := side + moment
	far := max(stepsIn(20*time.Minute), 2*reach)

	mean := func(series []float64, from, count int) float64 { return sum(series[from:from+count]) / float64(count) }
	across := func(series []float64, at int) float64 {
		return mean(series, at-reach, moment) - mean(series, at+side, moment)
	}

	// Loss is beyond the trend, and dip is how far the total stood under its surroundings.
	measure := func(at int) (loss, dip float64) {
		earlier, later := mean(values, at-reach-far, far), mean(values, at+reach, far)
		slope := (later - earlier) / float64(far+2*reach)

		return across(values, at) + slope*float64(reach+side), (earlier+later)/2 - slope*float64(reach+side)/2 - mean(values, at-reach, moment)
	}

	// A fall comes in a dip, from which demand tends to rebound. The times in which the pods stood still show by how much.
	var rebounds []float64

	first, last := reach+far, len(values)-reach-far

	for at := first; at < last; at += reach {
		if around := pods[at-reach : at+reach]; slices.Min(around) == slices.Max(around) {
			if loss, dip := measure(at); math.Abs(dip) > 0 && !math.IsNaN(loss) {
				rebounds = append(rebounds, -loss/dip)
			}
		}
	}

	slices.Sort(rebounds)
	rebound := append(rebounds, 0)[len(rebounds)/2]

	for _, fall := range stretchesOf(first, last, func(at int) bool { return pods[at] < pods[at-1] }) {
		at := (fall.from + fall.to) / 2
		onlyFalls := slices.IsSortedFunc(pods[at-reach:at+reach], func(a, b float64) int { return cmp.Compare(b, a) })

		if loss, dip := measure(at); onlyFalls && across(pods, at) >= 0.5 && pods[at+reach] >= 1 && !math.IsNaN(loss+dip) {
			losses = append(losses, (loss+rebound*dip)/across(pods, at))
		}
	}

	slices.Sort(losses)

	return losses, m.current().BehaviorOrDefault().Down.Window >= time.Duration(reach)*step+time.Minute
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
		i := autoscaler.ContainerNamed(containers, part.Container)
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
