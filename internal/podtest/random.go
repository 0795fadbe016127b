package podtest

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"
)

// Random returns an ordinary web service under a CPU target of 50%, which needs 5 to 40 pods at its daily peak.
func Random(seed uint64) Workload {
	r := newDice(seed, workloadStream)
	containers := r.containers()
	app := containers[0]

	w := Workload{
		Seed:       seed,
		Start:      time.Date(2026, 3, 2+r.IntN(7), 0, 0, 0, 0, time.UTC),
		Containers: containers,
		Traffic: Traffic{
			Swing:        r.between(2, 6),
			PeakHour:     r.between(10, 21),
			Sharpness:    r.between(0.7, 1.6),
			Weekend:      oneOf(r, 1, r.between(0.6, 1.15)),
			Growth:       r.between(-0.005, 0.015),
			Noise:        r.between(0.02, 0.08),
			NoiseMemory:  r.span(2*time.Minute, 20*time.Minute),
			BurstsPerDay: oneOf(r, 0, 0.3, 1, 2, 4),
		},
		Startup:        r.span(15*time.Second, 2*time.Minute),
		SlowShare:      oneOf(r, 0, r.between(0.02, 0.1), r.between(0.1, 0.25)),
		SlowNode:       r.span(90*time.Second, 4*time.Minute),
		Burn:           app.Request * r.between(0.4, 1.5),
		WarmUp:         oneOf(r, 0, 0, r.span(time.Minute, 4*time.Minute)),
		WarmUpBurn:     app.Request * r.between(0.1, 0.4),
		Shutdown:       r.span(Tick, gracePeriod),
		Imbalance:      r.between(0.02, 0.08),
		Rollouts:       r.events(r.between(0.7, 1.4)),
		MaxUnavailable: oneOf(r, 0, 25),
		Evictions:      r.events(oneOf(r, 0, 0, 0.4)),
		Resolution:     oneOf[time.Duration](r, 15, 15, 30, 30, 60) * time.Second,
		ScrapeInterval: oneOf[time.Duration](r, 15, 30, 30, 30, 60) * time.Second,
		CPUTarget:      50,
		MemoryTarget:   oneOf(r, 0, 0, 0, 80),
		Behavior: oneOf(r, "", "", "", "",
			"{scaleDown: {stabilizationWindowSeconds: 600}}",
			"{scaleDown: {stabilizationWindowSeconds: 300, policies: [{type: Percent, value: 10, periodSeconds: 60}]}}",
			"{scaleUp: {policies: [{type: Percent, value: 100, periodSeconds: 60}, {type: Pods, value: 4, periodSeconds: 60}]}}",
			"{scaleUp: {stabilizationWindowSeconds: 60}, scaleDown: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}}",
		),
	}

	pods := 5 * math.Pow(8, r.Float64())
	w.Traffic.Peak = pods * w.atTarget()
	w.Min = max(2, oneOf(r, 2, 3, int(pods/4), int(pods/w.Traffic.Swing)))
	w.Max = 5 * int(math.Ceil(pods*r.between(1.5, 3)/5))

	if r.IntN(4) == 0 {
		for at := r.span(time.Hour, day); at < History; at += day {
			w.Jobs = append(w.Jobs, at)
		}
	}

	return w
}

// containers returns an app, and for two workloads in three a sidecar.
func (r dice) containers() []Container {
	app := r.container("app", oneOf(r, 0.25, 0.5, 1, 2), oneOf[float64](r, 512, 1024, 2048))
	app.Share = 1
	app.MemoryPerCore = app.MemoryRequest * r.between(0.02, 0.15) / app.Request

	if r.IntN(3) == 0 {
		return []Container{app}
	}

	sidecar := r.container("logs", app.Request*oneOf(r, 0.1, 0.2, 0.4, 0.5), 128)
	sidecar.Injected = r.IntN(2) == 0

	if r.IntN(2) == 0 {
		// A proxy's request is a guess: when the app is full, it uses from 40% to 120% of it.
		proxy := sidecar.Request * r.between(0.4, 1.2)
		sidecar.Name, sidecar.Share = "proxy", proxy/(proxy+app.Request)
		app.Share -= sidecar.Share
	}

	return []Container{app, sidecar}
}

func (r dice) container(name string, cores, mebibytes float64) Container {
	return Container{
		Name:          name,
		Request:       cores,
		Limit:         cores * oneOf(r, 0, 1, oneOf[float64](r, 2, 4)),
		Idle:          cores * r.between(0.01, 0.1),
		MemoryRequest: mebibytes * mebibyte,
		Memory:        mebibytes * mebibyte * r.between(0.3, 0.6),
	}
}

// Each use of chance has its own stream, so that the demand is the same under every autoscaler.
const (
	workloadStream = iota
	demandStream
	clusterStream
)

type dice struct{ *rand.Rand }

func newDice(seed uint64, stream byte) dice {
	// ChaCha8 gives unrelated streams for seeds that are neighbours.
	key := [32]byte{stream}
	binary.LittleEndian.PutUint64(key[1:], seed)

	return dice{rand.New(rand.NewChaCha8(key))}
}

func oneOf[T any](r dice, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r dice) between(low, high float64) float64 { return low + (high-low)*r.Float64() }

// span returns whole ticks, evenly on a logarithmic scale.
func (r dice) span(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), r.Float64())).Round(Tick)
}

// events returns the times of a Poisson process, in whole ticks.
func (r dice) events(perDay float64) (times []time.Duration) {
	for days := r.ExpFloat64() / perDay; days < float64((History+Later)/day); days += r.ExpFloat64() / perDay {
		times = append(times, time.Duration(days*float64(day)).Truncate(Tick))
	}

	return times
}

// noise returns a source of one value per tick, which forgets its past in about the given time.
func (r dice) noise(deviation float64, memory time.Duration) func() float64 {
	kept := math.Exp(-Tick.Seconds() / memory.Seconds())
	value, fresh := deviation*r.NormFloat64(), deviation*math.Sqrt(1-kept*kept)

	return func() float64 {
		value = kept*value + fresh*r.NormFloat64()

		return value
	}
}

// suffix returns letters from the alphabet of Kubernetes's generated names.
func (r dice) suffix(length int) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"

	letters := make([]byte, length)
	for i := range letters {
		letters[i] = alphabet[r.IntN(len(alphabet))]
	}

	return string(letters)
}
