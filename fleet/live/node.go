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

// A Node is a fleet.Node with what a process of its own would have: a connection to etcd and an HTTP server.
type Node struct {
	*fleet.Node

	Name string
	// Address is the host and port of its HTTP server.
	Address string

	instance string
	lockstep bool
	client   *clientv3.Client
	server   *http.Server
	gate     gate

	stop             context.CancelFunc
	serving, running sync.WaitGroup
	result           error

	held           int
	joined, paused bool
}

// NodeConfig returns the configuration of a node in lockstep with the fleet.
func (f *Fleet) NodeConfig(name string) fleet.Config {
	return fleet.Config{
		Name: name, LeaseTTL: f.config.LeaseTTL, Labels: f.config.Labels, OnlyRuleset: f.config.OnlyRuleset, Logger: f.config.Logger, Lockstep: f.config.Start,
		EtcdTLS: f.config.Etcd.TLS,
	}
}

// NewNode returns a node that can be scraped, but has not joined. The options are for its connection to etcd.
func (f *Fleet) NewNode(config fleet.Config, options ...grpc.DialOption) (_ *Node, err error) {
	n := &Node{Name: config.Name, instance: config.Name, lockstep: !config.Lockstep.IsZero()}

	etcd := f.config.Etcd
	etcd.DialOptions = slices.Concat(etcd.DialOptions, options)
	if f.config.Pausable {
		etcd.DialOptions = append(etcd.DialOptions, grpc.WithContextDialer(n.gate.dial))
	}

	if n.client, err = clientv3.New(etcd); err != nil {
		return nil, fmt.Errorf("connect %s to etcd: %w", n.Name, err)
	}

	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start %s: %w", n.Name, err), n.client.Close())
		}
	}()

	own, err := store.New(n.client, f.Prefix)
	if err != nil {
		return nil, err
	}

	if n.Node, err = fleet.NewNode(own, config); err != nil {
		return nil, err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	n.Address, n.server = listener.Addr().String(), &http.Server{Handler: n.Handler(), ReadHeaderTimeout: time.Minute}
	n.serving.Go(func() { _ = n.server.Serve(listener) }) // if it fails, so does the next scrape
	f.Nodes = append(f.Nodes, n)

	return n, nil
}

// Join runs a new node at the fleet's time.
func (f *Fleet) Join(n *Node) {
	ctx, stop := context.WithCancel(context.Background())
	n.stop, n.joined = stop, true

	if n.lockstep {
		_, _ = n.Advance(ctx, f.Now) // before it runs, this only sets the clock
	}

	n.running.Go(func() { n.result = n.Run(ctx) })
}

// Wait returns the result of the node's run, once that has ended.
func (n *Node) Wait() error {
	n.running.Wait()

	return n.result
}

// Stop ends the node as SIGTERM would: it hands its pipelines over.
func (n *Node) Stop() error {
	n.stop()
	defer n.Kill()

	return n.Wait()
}

// Kill ends the node as kill -9 would: it hands nothing over, and leaves its lease to run out.
func (n *Node) Kill() {
	if n.server == nil {
		return
	}

	n.Abort()
	n.gate.open()

	_ = n.server.Close() // a dead node has nobody to report to
	n.serving.Wait()
	n.running.Wait()
	_ = n.client.Close()

	n.server, n.joined = nil, false
}
