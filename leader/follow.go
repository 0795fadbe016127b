package leader

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

const (
	pageSize   = 10_000
	retryDelay = 250 * time.Millisecond

	// A watch on a stalled server hears nothing, not even an error. So it asks for a sign of life at
	// each probeInterval, and after silenceLimit without one it is opened anew, on the next endpoint.
	probeInterval = time.Second
	silenceLimit  = 4 * time.Second
)

// An Update is news of a prefix.
type Update struct {
	// Err is a failure that will be retried. The other fields are then empty.
	Err error
	// Reset says that Events puts every key of the prefix, and that any other key is gone.
	Reset bool
	// Events are in the order in which they happened, and never end in the middle of a transaction.
	// There are none in the update which tells that a watch has opened, and so that any failure is over.
	Events []*clientv3.Event
	// Revision is the one as of which the receiver now knows the prefix.
	Revision int64
}

// A span is the keys from one up to, but not including, another.
type span struct{ from, end string }

func spanOf(prefix string) span {
	return span{from: max(prefix, "\x00"), end: clientv3.GetPrefixRangeEnd(prefix)}
}

// Follow keeps receive informed of a prefix until the context ends: first of all its keys, then of each
// change. It outlasts lost connections and stalled servers, and when compaction has taken changes that it
// did not see, it starts again with a reset.
//
// It cannot tell that etcd was restored from an older copy. Pass each update's revision to [Member.Rely],
// and follow anew when that member stops.
func Follow(ctx context.Context, client *clientv3.Client, prefix string, receive func(Update)) {
	follow(ctx, client, spanOf(prefix), receive)
}

func follow(ctx context.Context, client *clientv3.Client, followed span, receive func(Update)) {
	var revision int64

	for {
		var err error
		if revision == 0 {
			revision, err = reset(ctx, client, followed, receive)
		}
		if err == nil {
			revision, err = watch(ctx, client, followed, revision, receive)
		}

		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, rpctypes.ErrCompacted):
			revision = 0
			continue
		case err != nil:
			receive(Update{Err: fmt.Errorf("watch %s: %w", followed.from, err)})
		}

		select {
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return
		}
	}
}

// List passes visit the keys of a prefix in order, a page at a time, as of a revision or, if that is zero,
// of the first page. It returns the revision. Options such as WithKeysOnly apply to each page.
func List(ctx context.Context, client *clientv3.Client, prefix string, revision int64,
	visit func([]*mvccpb.KeyValue) error, options ...clientv3.OpOption,
) (int64, error) {
	return list(ctx, client, spanOf(prefix), revision, visit, options...)
}

func list(ctx context.Context, client *clientv3.Client, listed span, revision int64,
	visit func([]*mvccpb.KeyValue) error, options ...clientv3.OpOption,
) (int64, error) {
	options = slices.Concat(options, []clientv3.OpOption{clientv3.WithRange(listed.end), clientv3.WithLimit(pageSize)})

	for from := listed.from; ; {
		pageCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := client.Get(pageCtx, from, append(options, clientv3.WithRev(revision))...)
		cancel()
		if err != nil {
			return 0, err
		}

		if revision == 0 {
			revision = page.Header.Revision
		}
		if err := visit(page.Kvs); err != nil || !page.More {
			return revision, err
		}

		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}

func reset(ctx context.Context, client *clientv3.Client, followed span, receive func(Update)) (int64, error) {
	var events []*clientv3.Event

	revision, err := list(ctx, client, followed, 0, func(page []*mvccpb.KeyValue) error {
		for _, kv := range page {
			events = append(events, &clientv3.Event{Type: clientv3.EventTypePut, Kv: kv})
		}
		return nil
	})
	if err != nil {
		return 0, err
	}

	receive(Update{Reset: true, Events: events, Revision: revision})

	return revision, nil
}

// watch passes on what follows a revision until the watch breaks or falls silent, and returns how far it got.
// Only a watch that etcd refuses or ends is an error.
//
// It reads the stream itself. The client's watcher would resume a broken one from the last answer to a probe,
// which early releases of etcd 3.4 and 3.5 can send ahead of the events before it.
func watch(ctx context.Context, client *clientv3.Client, followed span, seen int64, receive func(Update)) (int64, error) {
	var prober sync.WaitGroup
	defer prober.Wait()

	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()

	silence := time.AfterFunc(silenceLimit, cancel)
	defer silence.Stop()

	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx, grpc.WaitForReady(true), grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return seen, refusal(ctx, err)
	}

	// It starts at the revision already seen, not the next: etcd answers no probe from a watch that starts
	// in the future, and older servers lose a deletion at the very revision of a compaction.
	create := &pb.WatchCreateRequest{Key: []byte(followed.from), RangeEnd: []byte(followed.end), StartRevision: seen}
	prober.Go(func() { probe(ctx, stream, create) })

	for opened := false; ; opened = true {
		response, err := stream.Recv()

		switch {
		case err != nil && opened:
			return seen, nil
		case err != nil:
			return seen, refusal(ctx, err)
		case response.CompactRevision != 0:
			return seen, rpctypes.ErrCompacted
		case response.Canceled:
			return seen, fmt.Errorf("etcd ended it: %s", response.CancelReason)
		}

		events := slices.DeleteFunc(response.Events, func(event *mvccpb.Event) bool { return event.Kv.ModRevision <= seen })
		if len(events) > 0 {
			seen = events[len(events)-1].Kv.ModRevision
		}
		if len(events) > 0 || !opened {
			receive(Update{Events: events, Revision: seen})
		}

		silence.Reset(silenceLimit)
	}
}

// probe asks for a watch, and then for signs of life. Why a request failed is for Recv to tell.
func probe(ctx context.Context, stream pb.Watch_WatchClient, create *pb.WatchCreateRequest) {
	request := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}

	for stream.Send(request) == nil {
		select {
		case <-time.After(probeInterval):
			request = &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}
		case <-ctx.Done():
			return
		}
	}
}

// refusal is why a watch did not open, or nil if it only met silence.
func refusal(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}

	return rpctypes.Error(err)
}
