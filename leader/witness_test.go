package leader_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

// A restorable is an etcd that can be copied and restored, and a member that reaches it only when the test lets it.
type restorable struct {
	t      *testing.T
	dir    string
	server *embedded.Server
	// others is the client of everybody but the member.
	others *clientv3.Client
	member *leader.Member
	client *clientv3.Client
	fence  leader.Fence

	mutex  sync.Mutex
	socket string
	wires  []net.Conn
}

func newRestorable(t *testing.T) *restorable {
	t.Parallel()

	r := &restorable{t: t}
	r.start(t.TempDir())
	t.Cleanup(r.stop)
	r.letIn()

	quickly := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 10 * time.Millisecond, MaxDelay: 10 * time.Millisecond}, MinConnectTimeout: time.Minute}
	r.client = connect(t, r.server.Endpoints(), grpc.WithContextDialer(r.dial), grpc.WithConnectParams(quickly))
	r.member = join(t, r.client, "a")
	r.fence = win(t, r.member, "job")[0]

	return r
}

func (r *restorable) dial(ctx context.Context, _ string) (net.Conn, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	wire, err := new(net.Dialer).DialContext(ctx, "unix", r.socket)
	if err == nil {
		r.wires = append(r.wires, wire)
	}

	return wire, err
}

func (r *restorable) route(socket string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	for _, wire := range r.wires {
		wire.Close()
	}
	r.socket, r.wires = socket, nil
}

func (r *restorable) letIn() { r.route(strings.TrimPrefix(r.server.Endpoints()[0], "unix://")) }

func (r *restorable) start(dir string) {
	server, err := embedded.Start(r.t.Context(), embedded.Config{Dir: dir, NoFsync: true, Retention: -1})
	check(r.t, err)
	r.dir, r.server, r.others = dir, server, connect(r.t, server.Endpoints())
}

func (r *restorable) stop() {
	r.route("")
	r.others.Close()
	r.server.Close()
}

// copy restarts etcd, and returns a folder with what it held.
func (r *restorable) copy() string {
	dir := r.t.TempDir()

	r.stop()
	check(r.t, os.CopyFS(filepath.Join(dir, "member"), os.DirFS(filepath.Join(r.dir, "member"))))
	r.start(r.dir)
	r.letIn()

	return dir
}

func (r *restorable) put(key string) (revision int64) {
	response, err := r.others.Put(r.t.Context(), key, "")
	check(r.t, err)

	return response.Header.Revision
}

func (r *restorable) awaitWitness(revision int64) {
	poll.Until(r.t, "the witness is written", func() bool {
		response, err := r.others.Get(r.t.Context(), prefix+"witnesses/"+r.member.ID().String())
		check(r.t, err)

		return response.Kvs[0].ModRevision > revision
	})
}

// overtake has others write past any revision that the test reached before, and compacts, as a restore that bumps the revision does.
func (r *restorable) overtake() {
	for range 50 {
		r.put("others")
	}

	_, err := r.others.Compact(r.t.Context(), r.put("others"))
	check(r.t, err)
}

// mustWriteNothing takes a member whose every fence still holds in the copy.
func (r *restorable) mustWriteNothing() {
	r.put("/test/data/kept")
	r.letIn()

	swept, err := r.member.Sweep(r.t.Context(), []leader.Remnant{{Election: "kept", Key: "/test/data/kept"}})
	for err != nil && !errors.Is(err, leader.ErrStopped) { // the first request may meet the broken connection
		swept, err = r.member.Sweep(r.t.Context(), []leader.Remnant{{Election: "kept", Key: "/test/data/kept"}})
	}

	kept, readErr := r.others.Get(r.t.Context(), "/test/data/kept")
	check(r.t, readErr)

	if swept != 0 || kept.Count != 1 || err == nil || !strings.Contains(err.Error(), "restored from an older copy") {
		r.t.Errorf("the member swept %d, left %d keys, and said: %v", swept, kept.Count, err)
	}
}

func TestAMemberWritesNothingToAnEtcdThatLostItsWrite(t *testing.T) {
	r := newRestorable(t)
	older := r.copy()

	poll.UntilNil(t, "it writes", func() error { return r.member.Write(t.Context(), []leader.Write{write(r.fence, "lost", 0)})[0].Err })

	r.stop()
	r.start(older)
	r.overtake()

	guarded, err := r.others.Txn(t.Context()).If(r.member.Guard(r.fence)...).Commit()
	check(t, err)
	if guarded.Succeeded {
		t.Error("its guard holds")
	}

	r.mustWriteNothing()
}

func TestAMemberWritesNothingOnNewsThatEtcdLostAtOnce(t *testing.T) {
	r := newRestorable(t)
	older := r.copy()

	for range 10 {
		r.put("others")
	}
	news := r.put("/test/documents")

	r.stop()
	r.member.Rely(news)
	r.start(older)
	r.mustWriteNothing()
}

func TestAnIdleMemberStopsWhenEtcdLosesWhatItSaw(t *testing.T) {
	for name, hear := range map[string]func(*restorable) (revision int64){
		"an election": func(r *restorable) int64 { return r.put(prefix + "elections/other") },
		"a key of the caller's": func(r *restorable) int64 {
			revision := r.put("/test/documents")
			r.member.Rely(revision)

			return revision
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRestorable(t)
			older := r.copy()

			// The member sends the second write of its witness only once it has the reply to the first.
			r.awaitWitness(hear(r))
			r.awaitWitness(hear(r))

			r.stop()
			r.start(older)
			r.overtake()
			r.letIn()

			<-r.member.Done()
			if err := r.member.Err(); !strings.Contains(err.Error(), "restored from an older copy") {
				t.Errorf("it stopped because: %v", err)
			}
		})
	}
}

func TestAMemberGoesOnWhenEtcdLostNothingOfIts(t *testing.T) {
	r := newRestorable(t)
	older := r.copy()
	r.put("others")

	r.stop()
	r.start(older)
	r.overtake()
	r.letIn()

	r.awaitWitness(r.put(prefix + "elections/other"))
	check(t, r.member.Write(t.Context(), []leader.Write{write(r.fence, "value", 0)})[0].Err)
}

func TestAMemberSweepsAnEtcdThatRefusesItsWitness(t *testing.T) {
	client := connect(t, startEtcd(t))
	member := join(t, client, "a")
	win(t, member, "first", "second")

	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}
	_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(t.Context(), alarm)
	check(t, err)

	// The first sweep is news that the witness cannot cover.
	for _, election := range []string{"first", "second"} {
		if swept, err := member.Sweep(t.Context(), []leader.Remnant{{Election: election}}); swept != 1 || err != nil {
			t.Errorf("swept %d of %s: %v", swept, election, err)
		}
	}
}
