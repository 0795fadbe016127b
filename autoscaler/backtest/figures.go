package backtest

import (
	"cmp"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Cost is replicas over time.
type Cost struct {
	ReplicaHours float64 `json:"replicaHours"`
	// USD is nil if the price of a replica is not known.
	USD *float64 `json:"usd"`
	// PeriodSeconds is the time that the cost is for, or 0 if its parts differ in that. USDPerMonth is what 30 days would cost at
	// the same rate. Both are left out with USD, and where the cost is itself a month's.
	PeriodSeconds float64  `json:"periodSeconds,omitempty"`
	USDPerMonth   *float64 `json:"usdPerMonth,omitempty"`
}

// Add takes other in. The dollars are those of the costs that have them.
func (c *Cost) Add(other Cost) {
	c.ReplicaHours += other.ReplicaHours

	if other.USDPerMonth != nil {
		if c.USDPerMonth != nil && c.PeriodSeconds != other.PeriodSeconds {
			other.PeriodSeconds = 0
		}

		c.PeriodSeconds, c.USDPerMonth = other.PeriodSeconds, new(*cmp.Or(c.USDPerMonth, new(0.0))+*other.USDPerMonth)
	}

	if other.USD != nil {
		c.USD = new(*cmp.Or(c.USD, new(0.0)) + *other.USD)
	}
}

// Compare orders costs by their dollars, and then by their replica-hours. One that has no price has 0 dollars.
func (c Cost) Compare(other Cost) int {
	unpriced := new(0.0)

	return cmp.Or(cmp.Compare(*cmp.Or(c.USD, unpriced), *cmp.Or(other.USD, unpriced)), cmp.Compare(c.ReplicaHours, other.ReplicaHours))
}

// Figures sum up a run.
type Figures struct {
	Cost

	// ShortShare is the share of the time, from 0 to 1, in which the demand was above the ready pods' capacity.
	ShortShare   float64 `json:"shortShare"`
	ShortSeconds float64 `json:"shortSeconds"`
	ScaleEvents  int64   `json:"scaleEvents"`
	// Flaps counts the scale events that reverse the one before within 10 minutes.
	Flaps int64 `json:"flaps"`
}

// Score returns what runs are compared by. It leaves out the dollars, so that the replica-hours decide.
func (f *Figures) Score() bench.Score {
	return bench.Score{ExceededShare: f.ShortShare, WorkerHours: f.ReplicaHours}
}

// Usage is what some rounds came to, in sums that can be added.
type Usage struct {
	// sum counts in rounds of one second, since a case is measured in steps of its own.
	sum   bench.Sum
	flaps int64
	// The dollars are not the sum's, which rounds them, and takes a price of 0 for one that is not known.
	usd      float64
	unpriced bool

	// These are what a month would come to, with each pipeline going on at its own rate.
	monthlyHours, monthlyUSD float64
}

// Add takes in other pipelines.
func (u *Usage) Add(other Usage) {
	u.monthlyHours += other.monthlyHours
	u.monthlyUSD += other.monthlyUSD
	u.sum.Add(other.sum)
	u.flaps += other.flaps
	u.usd += other.usd
	u.unpriced = u.unpriced || other.unpriced
}

// Extend takes in other rounds of the same pipelines.
func (u *Usage) Extend(other Usage) {
	before, share := *u, float64(other.sum.Rounds)/float64(max(1, u.sum.Rounds+other.sum.Rounds))

	u.Add(other)
	u.monthlyHours = before.monthlyHours*(1-share) + other.monthlyHours*share
	u.monthlyUSD = before.monthlyUSD*(1-share) + other.monthlyUSD*share
	u.sum = before.sum
	u.sum.Extend(other.sum)
}

// Monthly returns the cost of a month at the same rate.
func (u Usage) Monthly() Cost {
	return Cost{ReplicaHours: u.monthlyHours, USD: u.Figures().USDPerMonth}
}

// Figures returns the usage as it is reported.
func (u Usage) Figures() Figures {
	score := u.sum.Score()
	f := Figures{
		Cost:       Cost{ReplicaHours: score.WorkerHours},
		ShortShare: score.ExceededShare, ShortSeconds: float64(u.sum.Totals.ExceededRounds),
		ScaleEvents: u.sum.Totals.WorkerChanges, Flaps: u.flaps,
	}

	if !u.unpriced {
		f.USD, f.PeriodSeconds, f.USDPerMonth = &u.usd, float64(u.sum.Period()), &u.monthlyUSD
	}

	return f
}

// A yardstick measures a timeline. It counts in steps of whole seconds, of which a round has one or more.
type yardstick struct {
	// start is zero for a pipeline that is no history.
	start           time.Time
	step            time.Duration
	steps, perRound int
	// need has the replicas, with fractions, that each step's demand would keep fully busy.
	need []float64
	// byWait makes a round short if the pipeline exceeded it, whatever the need.
	byWait bool
	// price is in USD per replica and hour, or nil if it is not known.
	price *float64
}

// Seconds returns the time from one round until another.
func (y *yardstick) Seconds(from, to int) float64 {
	return float64(min(to*y.perRound, y.steps)-from*y.perRound) * y.step.Seconds()
}

// flapWindow is how soon a scale event must undo the direction of the one before to be a flap.
const flapWindow = 10 * time.Minute

// Measure sums up t's rounds from one to just before another.
func (y *yardstick) Measure(t *Timeline, from, to int) Usage {
	var (
		steps, short, replicaSteps, events, flaps int64
		lastChange, lastChangeRound               int
	)

	soon := int(flapWindow / (y.step * time.Duration(y.perRound)))

	for round := from; round < to; round++ {
		first, end := round*y.perRound, min((round+1)*y.perRound, y.steps)
		steps += int64(end - first)
		replicaSteps += int64(end-first) * int64(t.replicas[round])

		for step := first; step < end; step++ {
			if y.isShort(t, round, step) {
				short++
			}
		}

		if change := int(t.replicas[round] - t.before(round)); change != 0 {
			if change*lastChange < 0 && round-lastChangeRound <= soon {
				flaps++
			}

			events++
			lastChange, lastChangeRound = change, round
		}
	}

	seconds := int64(y.step / time.Second)
	bySecond := &spec.PipelineSpec{Simulation: spec.Simulation{RoundLength: spec.Duration(time.Second)}}
	totals := pipeline.Totals{ExceededRounds: short * seconds, WorkerChanges: events}

	u := Usage{sum: bench.SumOf(bySecond, totals, steps*seconds, replicaSteps*seconds), flaps: flaps, unpriced: y.price == nil}
	u.monthlyHours = float64(replicaSteps) / float64(max(1, steps)) * cost.Month.Hours()

	if y.price != nil {
		u.monthlyUSD = *y.price * u.monthlyHours
		u.usd = *y.price * float64(u.sum.WorkerRounds) / time.Hour.Seconds()
	}

	return u
}

func (y *yardstick) isShort(t *Timeline, round, step int) bool {
	if y.byWait {
		return t.exceeded[round]
	}

	return float64(t.ready[round]) < y.need[step]*lastDigit
}
