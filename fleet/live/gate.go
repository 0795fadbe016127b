package live

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"sync"
)

// A gate can hold all traffic between a node and etcd, and deliver it later.
type gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while the gate is open
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()

	g.opened = make(chan struct{})
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()

	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) wait() {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()

	if opened != nil {
		<-opened
	}
}

// dial takes an address as gRPC gives it: host:port, unix:///absolute/path or unix:relative/path.
func (g *gate) dial(ctx context.Context, address string) (net.Conn, error) {
	network := "tcp"
	if socket, err := url.Parse(address); err == nil && socket.Scheme == "unix" {
		network, address = "unix", cmp.Or(socket.Path, socket.Opaque)
	}

	var dialer net.Dialer

	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}

	return gatedConn{Conn: conn, gate: g}, nil
}

type gatedConn struct {
	net.Conn

	gate *gate
}

func (c gatedConn) Read(p []byte) (int, error) {
	defer c.gate.wait()

	return c.Conn.Read(p)
}

func (c gatedConn) Write(p []byte) (int, error) {
	c.gate.wait()

	return c.Conn.Write(p)
}
