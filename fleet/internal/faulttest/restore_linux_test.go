package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
)

// copyFolder restarts a lone etcd, and returns a copy of its data folder. The leases live on in it.
func (c *cluster) copyFolder() string {
	dir, member := filepath.Join(c.t.TempDir(), "data"), c.members[0]

	member.kill()
	must(c.t, os.CopyFS(dir, os.DirFS(member.dir)))
	c.start(member)

	return dir
}

// restoreSnapshot returns the data folder of a new cluster, made by the etcdctl beside the cluster's binary.
func (c *cluster) restoreSnapshot() string {
	dir, member := filepath.Join(c.t.TempDir(), "data"), c.members[0]

	for _, args := range [][]string{
		{"snapshot", "save", dir + ".db", "--endpoints", member.endpoint},
		{
			"snapshot", "restore", dir + ".db", "--data-dir", dir, "--name", member.name, "--initial-cluster-token", "another",
			"--initial-cluster", member.name + "=" + member.peer, "--initial-advertise-peer-urls", member.peer,
		},
	} {
		if output, err := exec.Command(filepath.Join(filepath.Dir(c.binary), "etcdctl"), args...).CombinedOutput(); err != nil {
			c.t.Fatalf("etcdctl %v: %v\n%s", args, err, output)
		}
	}

	return dir
}

func (c *cluster) emptyFolder() string { return c.t.TempDir() }

// mustKeepMembers fails if a node has joined again.
func (f *fleet) mustKeepMembers(before []store.Node) {
	f.t.Helper()

	if now := f.members(); !slices.Equal(now, before) {
		f.t.Fatalf("the members went from %v to %v", before, now)
	}
}

func TestEtcdGoesBack(t *testing.T) {
	const lost = "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: lost}, spec: {ruleset: six}}"

	for name, test := range map[string]struct {
		older   func(*cluster) string
		needs34 bool
		// overtaken has others write past the nodes' last revision, and then compacts, before the nodes are back.
		// To them, a restore with --bump-revision and --mark-compacted looks the same.
		overtaken bool
	}{
		"to a copy of its folder":     {older: (*cluster).copyFolder},
		"to a copy, and is overtaken": {older: (*cluster).copyFolder, overtaken: true},
		"to a snapshot":               {older: (*cluster).restoreSnapshot, needs34: true},
		"to nothing":                  {older: (*cluster).emptyFolder},
	} {
		t.Run(name, func(t *testing.T) {
			parallel(t)

			var config clusterConfig
			if test.needs34 {
				if config.binary = os.Getenv("WATCHBILL_TEST_ETCD34"); config.binary == "" {
					t.Skip("set WATCHBILL_TEST_ETCD34 to an etcd 3.4 binary, with its etcdctl beside it")
				}
			}

			f := startCluster(t, config).newFleet(store.DefaultPrefix)
			f.begin(smallWorkload(), f.start("a"), f.start("b"))

			before := f.members()
			older := test.older(f.etcd)
			f.awaitProgress()
			f.mustKeepMembers(before)

			f.run(lost, "apply", "-f", "-")
			f.awaitRounds(31, 1)
			f.goBack(older, test.overtaken)

			for _, n := range f.nodes {
				poll.UntilNil(t, n.name+" joins again", func() error { return expect(strings.Count(n.log(), "joined the fleet") == 2, "it has not") })

				// The rounds that etcd lost are counted again.
				n.counted, n.last = map[string]work{}, nil
			}

			f.begin(workload{count: 40, interval: f.workload.interval}, f.nodes...)
			f.verify(f.nodes...)
		})
	}
}

// goBack puts another data folder in the place of a lone etcd's, while the nodes stand still.
func (f *fleet) goBack(older string, overtaken bool) {
	for _, n := range f.nodes {
		n.signal(syscall.SIGSTOP)
	}

	last, member := f.etcd.revision(), f.etcd.members[0]
	member.kill()
	must(f.t, os.RemoveAll(member.dir))
	must(f.t, os.Rename(older, member.dir))
	f.etcd.start(member)

	if overtaken {
		for revision := f.etcd.revision(); revision < last+100; revision++ {
			f.etcd.do(clientv3.OpPut("any", fmt.Sprint(revision)))
		}
		f.compact()
	}

	for _, n := range f.nodes {
		n.signal(syscall.SIGCONT)
	}
}

func TestAFollowerThatLagsIsNotAnEtcdThatWentBack(t *testing.T) {
	parallel(t)

	f := startCluster(t, clusterConfig{size: 3}).newFleet(store.DefaultPrefix)
	f.begin(smallWorkload(), f.start("a"), f.start("b"))
	before := f.members()

	follower := f.etcd.members[(slices.Index(f.etcd.members, f.etcd.leader())+1)%3]
	f.etcd.avoid(follower)
	follower.kill()
	f.awaitProgress()

	f.etcd.start(follower)
	f.awaitProgress()
	f.verify(f.nodes...)
	f.mustKeepMembers(before)
}
