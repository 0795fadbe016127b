package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/watchbill/watchbill/fleet"
	"github.com/watchbill/watchbill/fleet/store"
)

// A node is a fleet.Node with what a process of its own would have: a connection to etcd and an HTTP server.
type node struct {
	*fleet.Node

	name, instance, url string

	client  *clientv3.Client
	server  *http.Server
	gate    gate
	cancel  context.CancelFunc
	running sync.WaitGroup

	held         int
	paused, dead bool
}

func startNode(config Config, prefix, name, instance string) (_ *node, err error) {
	n := &node{name: name, instance: instance}

	etcd := config.Etcd
	if config.Pausable {
		etcd.DialOptions = append(slices.Clip(etcd.DialOptions), grpc.WithContextDialer(n.gate.dial))
	}

	if n.client, err = clientv3.New(etcd); err != nil {
		return nil, fmt.Errorf("connect %s to etcd: %w", name, err)
	}

	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start %s: %w", name, err), n.client.Close())
		}
	}()

	fleetStore, err := store.New(n.client, prefix)
	if err != nil {
		return nil, err
	}

	n.Node, err = fleet.NewNode(fleetStore, fleet.Config{Name: name, LeaseTTL: config.LeaseTTL, Labels: config.Labels, Logger: config.Logger, Lockstep: config.Start})
	if err != nil {
		return nil, err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	n.cancel, n.url = cancel, "http://"+listener.Addr().String()+"/metrics"
	n.server = &http.Server{Handler: n.Handler(), ReadHeaderTimeout: time.Minute}

	// If either fails, so does the next Advance or scrape, which is where it is reported.
	n.running.Go(func() { _ = n.server.Serve(listener) })
	n.running.Go(func() { _ = n.Run(ctx) })

	return n, nil
}

// kill stops the node as kill -9 would: it hands nothing over, and leaves its lease to run out.
func (n *node) kill() {
	if n.dead {
		return
	}

	n.dead = true
	n.Abort()
	n.cancel()
	n.gate.open()

	_ = n.server.Close() // a dead node has nobody to report to
	n.running.Wait()
	_ = n.client.Close()
}
