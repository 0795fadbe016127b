package leader_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/leader"
)

const prefix = "/test/leader/"

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func startEtcd(t *testing.T) (endpoints []string) {
	t.Helper()
	t.Parallel()

	server, err := embedded.Start(t.Context(), embedded.Config{NoFsync: true, Retention: -1})
	check(t, err)
	t.Cleanup(func() { server.Close() })

	return server.Endpoints()
}

func dial(t *testing.T, config clientv3.Config) *clientv3.Client {
	t.Helper()

	config.Logger = zap.NewNop()
	client, err := clientv3.New(config)
	check(t, err)
	t.Cleanup(func() { client.Close() })

	return client
}

func connect(t *testing.T, endpoints []string, options ...grpc.DialOption) *clientv3.Client {
	t.Helper()

	return dial(t, clientv3.Config{Endpoints: endpoints, DialOptions: options})
}

func join(t *testing.T, client *clientv3.Client, name string) *leader.Member {
	t.Helper()

	member, err := leader.Join(t.Context(), client, leader.Config{Prefix: prefix, Name: name, TTL: time.Minute})
	check(t, err)
	t.Cleanup(member.Abandon)

	return member
}

func names(count int) []string {
	elections := make([]string, count)
	for i := range elections {
		elections[i] = fmt.Sprint("job-", i)
	}

	return elections
}

// win claims elections that must all be won.
func win(t *testing.T, member *leader.Member, elections ...string) []leader.Fence {
	t.Helper()

	_, err := member.Claim(t.Context(), elections)
	check(t, err)

	fences := make([]leader.Fence, len(elections))
	for i, election := range elections {
		var held bool
		if fences[i], held = member.Fence(election); !held {
			t.Fatalf("%s was not won", election)
		}
	}

	return fences
}

// A trap catches a client's next claim or write, once armed, and tells the sender that it timed out.
type trap struct {
	armed  atomic.Bool
	caught *pb.TxnRequest
}

func (p *trap) option() grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		if txn, ok := request.(*pb.TxnRequest); ok && len(txn.Success) > 1 && p.armed.CompareAndSwap(true, false) {
			p.caught = txn
			return context.DeadlineExceeded
		}

		return invoke(ctx, method, request, reply, conn, options...)
	})
}

func (p *trap) deliver(t *testing.T, client *clientv3.Client) (landed bool) {
	t.Helper()

	response, err := clientv3.RetryKVClient(client).Txn(t.Context(), p.caught)
	check(t, err)

	return response.Succeeded
}

// A muffler makes the streams of one method hear nothing while it is on, like a stalled server. A stream
// that has missed a message stays deaf.
type muffler struct {
	method string
	on     atomic.Bool
}

func (m *muffler) option() grpc.DialOption {
	return grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
		method string, open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, options...)
		if err != nil || method != m.method {
			return stream, err
		}

		return muffledStream{ClientStream: stream, on: &m.on}, nil
	})
}

type muffledStream struct {
	grpc.ClientStream
	on *atomic.Bool
}

func (s muffledStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil && s.on.Load() {
		for err == nil {
			err = s.ClientStream.RecvMsg(message)
		}
	}

	return err
}
