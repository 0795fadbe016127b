package leader_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

// onWatches puts receive in the place of each watch stream's RecvMsg.
func onWatches(receive func(stream grpc.ClientStream, message any) error) grpc.DialOption {
	return grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
		method string, open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, options...)
		if err != nil || method != pb.Watch_Watch_FullMethodName {
			return stream, err
		}

		return hookedStream{ClientStream: stream, receive: receive}, nil
	})
}

type hookedStream struct {
	grpc.ClientStream
	receive func(grpc.ClientStream, any) error
}

func (s hookedStream) RecvMsg(message any) error { return s.receive(s.ClientStream, message) }

// Early releases of etcd 3.4 and 3.5 can answer a probe ahead of events that they have yet to send.
func TestNoEventIsLostBehindAProbeThatOvertookIt(t *testing.T) {
	var withheld, probes atomic.Int64

	client := connect(t, startEtcd(t), onWatches(func(stream grpc.ClientStream, message any) error {
		for {
			if err := stream.RecvMsg(message); err != nil {
				return err
			}

			events := message.(*pb.WatchResponse).Events
			if len(events) > 0 && string(events[len(events)-1].Kv.Key) == prefix+"elections/job" && withheld.Add(1) == 1 {
				continue
			}
			if withheld.Load() == 1 && probes.Add(1) == 2 {
				return status.Error(codes.Unavailable, "the connection broke")
			}

			return nil
		}
	}))

	member := join(t, client, "a")
	_, err := client.Put(t.Context(), prefix+"elections/job", member.ID().String())
	check(t, err)

	poll.Until(t, "the member hears of the election", func() bool {
		_, err := client.Put(t.Context(), "others", "write too")
		check(t, err)

		_, held := member.Fence("job")

		return held
	})
}

func TestFollowTellsWhenAFailureIsOver(t *testing.T) {
	var refusals atomic.Int64

	client := connect(t, startEtcd(t), onWatches(func(stream grpc.ClientStream, message any) error {
		if refusals.Add(1) == 1 {
			return status.Error(codes.PermissionDenied, "not yet")
		}

		return stream.RecvMsg(message)
	}))

	var following sync.WaitGroup
	defer following.Wait()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	var failed, recovered atomic.Bool
	following.Go(func() {
		leader.Follow(ctx, client, prefix, func(update leader.Update) {
			recovered.Store(failed.Load() && update.Err == nil)
			failed.CompareAndSwap(false, update.Err != nil)
		})
	})

	poll.Until(t, "a quiet prefix is followed again", recovered.Load)
}
