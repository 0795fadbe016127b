package live

import (
	"context"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// An Outage is a node that has been struck, and whose pipelines the others have taken over.
type Outage struct {
	Node string
	// Pipelines is how many the node led.
	Pipelines int
	// Takeover is the real time from the fault until all of them ran again, the wait for the lease included.
	Takeover time.Duration

	victim *Node
}

// Crash stops one of the leading nodes dead. The choice is any number that is not negative.
func (f *Fleet) Crash(ctx context.Context, choice int) (Outage, error) {
	return f.strike(ctx, choice, (*Node).Kill)
}

// Pause holds all that one of the leading nodes sends to etcd or receives from it.
func (f *Fleet) Pause(ctx context.Context, choice int) (Outage, error) {
	return f.strike(ctx, choice, func(n *Node) {
		n.paused = true
		n.gate.shut()
	})
}

func (f *Fleet) strike(ctx context.Context, choice int, harm func(*Node)) (Outage, error) {
	leading := slices.DeleteFunc(f.Working(), func(n *Node) bool { return n.held == 0 })
	victim := leading[choice%len(leading)]
	outage, began := Outage{Node: victim.Name, Pipelines: victim.held, victim: victim}, time.Now()

	harm(victim)

	err := f.Settle(ctx)
	outage.Takeover = time.Since(began)

	return outage, err
}

// Repair ends an outage, and waits until the node has its share back. A crashed
// node is replaced. A paused one has its held traffic delivered, and rejoins.
func (f *Fleet) Repair(ctx context.Context, outage Outage) error {
	if victim := outage.victim; victim.paused {
		victim.paused = false
		victim.gate.open()
	} else if err := f.add(victim.Name); err != nil {
		return err
	}

	return f.Settle(ctx)
}

// Revoke ends the leases of the members of a name at once, as time would after a crash.
func (f *Fleet) Revoke(ctx context.Context, name string) error {
	members, err := f.Store.Nodes(ctx)
	if err != nil {
		return err
	}

	for _, member := range members {
		if member.Name != name {
			continue
		}

		lease, err := strconv.ParseInt(member.Member, 16, 64)
		if err != nil {
			return err
		}

		if _, err := f.Client.Revoke(ctx, clientv3.LeaseID(lease)); err != nil {
			return err
		}
	}

	return nil
}
