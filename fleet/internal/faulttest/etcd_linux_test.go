package faulttest

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
)

// revoke is etcdctl lease revoke, of the member that get nodes shows.
func (f *fleet) revoke(name string) {
	f.t.Helper()

	members := f.members()
	lease, err := strconv.ParseInt(members[slices.IndexFunc(members, func(m store.Node) bool { return m.Name == name })].Member, 16, 64)
	must(f.t, err)

	_, err = f.etcd.client.Revoke(f.t.Context(), clientv3.LeaseID(lease))
	must(f.t, err)
}

// compact deletes the test's own keys and discards all history, once the checker has read it.
func (f *fleet) compact() {
	f.t.Helper()
	f.etcd.do(clientv3.OpDelete("any", clientv3.WithPrefix()))

	// etcd refuses if nothing has been written since the last compaction.
	if _, err := f.etcd.client.Compact(f.t.Context(), f.record().revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
		must(f.t, err)
	}
}

func TestALeaseIsRevokedByHand(t *testing.T) {
	f := newFleet(t)
	a, b := f.start("a"), f.start("b")
	before := f.begin(smallWorkload(), a, b)

	f.revoke("a")

	f.awaitAll("of a's is in a new term", func(p *store.Pipeline) bool {
		old := before[p.Metadata.Name]

		return old.Leader != "a" || p.Status.Term > old.Term
	})
	f.awaitProgress()
	f.verify(a, b)
}

func TestElectionKeysAreDeletedByHand(t *testing.T) {
	f := newFleet(t)
	a, b := f.start("a"), f.start("b")
	before := f.begin(smallWorkload(), a, b)

	f.etcd.do(clientv3.OpDelete(f.prefix+electionsFolder+"load-7/", clientv3.WithPrefix()))

	for name, status := range f.settle(a, b) {
		if changed := status.Term != before[name].Term; changed != (name == "load-7") {
			t.Errorf("%s went from term %d to %d", name, before[name].Term, status.Term)
		}
	}

	f.etcd.do(clientv3.OpDelete(f.prefix+electionsFolder, clientv3.WithPrefix()))
	f.awaitProgress()
	f.verify(a, b)
}

// startOnThreeMembers runs two nodes with the default TTL.
func startOnThreeMembers(t *testing.T) *fleet {
	t.Helper()
	parallel(t)

	f := startCluster(t, clusterConfig{size: 3}).newFleet(store.DefaultPrefix)
	f.begin(smallWorkload(), f.start("a", usualLease), f.start("b", usualLease))

	return f
}

// avoid keeps the test's own requests away from a member. The nodes keep all three endpoints.
func (c *cluster) avoid(member *etcdMember) {
	c.client = c.connect(slices.DeleteFunc(slices.Clone(c.members), func(m *etcdMember) bool { return m == member })...)
}

func TestEtcdsLeaderIsKilled(t *testing.T) {
	f := startOnThreeMembers(t)

	leader := f.etcd.leader()
	f.etcd.avoid(leader)
	leader.kill()

	f.awaitProgress()
	f.verify(f.nodes...)
}

func TestEtcdsLeaderStalls(t *testing.T) {
	f := startOnThreeMembers(t)

	leader := f.etcd.leader()
	f.etcd.avoid(leader)
	leader.signal(syscall.SIGSTOP)

	f.awaitProgress()
	f.settle(f.nodes...)

	// It wakes believing that it leads, and that every lease has run out.
	leader.signal(syscall.SIGCONT)
	f.awaitProgress()
	f.verify(f.nodes...)
}

func TestEtcdRestartsWhole(t *testing.T) {
	f := startOnThreeMembers(t)
	committed := f.committedRounds()

	for _, member := range f.etcd.members {
		member.kill()
	}

	for _, n := range f.nodes {
		n.awaitStatus("/-/ready", http.StatusServiceUnavailable)
	}

	f.etcd.start(f.etcd.members...)

	for key, round := range f.committedRounds() {
		if round < committed[key] {
			t.Errorf("%s fell from round %d to %d", key, committed[key], round)
		}
	}

	f.awaitProgress()
	f.verify(f.nodes...)
}
