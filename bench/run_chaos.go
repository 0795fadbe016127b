package bench

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/watchbill/watchbill/fleet/live"
)

// roundsPerFault is the least that a fault needs: a round before it, one during it and one after it.
const roundsPerFault = 3

// A FaultKind is a way in which a node fails.
type FaultKind string

const (
	// Crash stops a node dead. Its replacement is a new instance to Prometheus.
	Crash FaultKind = "crash"
	// Pause holds a node's traffic to and from etcd for longer than its lease, and then delivers it.
	Pause FaultKind = "pause"
)

// A Fault is one that a live run injected.
type Fault struct {
	Kind FaultKind `json:"kind"`
	Node string    `json:"node"`
	// The node was out from Round, and back for MendedRound.
	Round       int64 `json:"round"`
	MendedRound int64 `json:"mendedRound"`
	// Pipelines is how many the node led.
	Pipelines int `json:"pipelines"`
	// TakeoverSeconds is the real time until other nodes ran them all, the wait for the lease included.
	TakeoverSeconds float64 `json:"takeoverSeconds"`
}

// chaos injects faults, one at a time, between rounds.
type chaos struct {
	faults []Fault
	random *rand.Rand
	outage live.Outage
}

// planChaos gives each fault an equal part of the run. The kinds alternate.
func planChaos(options RunOptions, rounds int64) *chaos {
	c := &chaos{random: rand.New(rand.NewPCG(uint64(options.Seed), 0))}
	kinds, first := []FaultKind{Crash, Pause}, c.random.IntN(2)

	for i := range options.Faults {
		part := rounds / int64(options.Faults)
		struck := 1 + c.random.Int64N(part-2)
		ended := struck + 1 + c.random.Int64N(part-struck-1)

		c.faults = append(c.faults, Fault{Kind: kinds[(first+i)%2], Round: int64(i)*part + struck, MendedRound: int64(i)*part + ended})
	}

	return c
}

// before injects or ends what is due before a round.
func (c *chaos) before(ctx context.Context, round int64, fleet *live.Fleet) error {
	for i := range c.faults {
		var err error

		switch fault := &c.faults[i]; round {
		case fault.Round:
			err = c.strike(ctx, fault, fleet)
		case fault.MendedRound:
			err = fleet.Repair(ctx, c.outage)
		}

		if err != nil {
			return fmt.Errorf("%s of %s: %w", c.faults[i].Kind, c.faults[i].Node, err)
		}
	}

	return nil
}

func (c *chaos) strike(ctx context.Context, fault *Fault, fleet *live.Fleet) (err error) {
	harm := fleet.Crash
	if fault.Kind == Pause {
		harm = fleet.Pause
	}

	c.outage, err = harm(ctx, c.random.Int())
	fault.Node, fault.Pipelines, fault.TakeoverSeconds = c.outage.Node, c.outage.Pipelines, roundSeconds(c.outage.Takeover)

	return err
}
