package faulttest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A proxy stands between one node and etcd. It can cut the wire, and put each transaction through a hook.
type proxy struct {
	net.Listener

	etcd *grpc.ClientConn
	hook atomic.Pointer[hook]

	isCut atomic.Bool
	mutex sync.Mutex
	wires []net.Conn
}

// A hook answers a transaction in etcd's place. It may deliver it now, later or never.
type hook func(transaction) (*pb.TxnResponse, error)

type transaction struct {
	*pb.TxnRequest

	etcd *grpc.ClientConn
}

// deliver goes through even if the sender has long given up.
func (t transaction) deliver() (*pb.TxnResponse, error) {
	return pb.NewKVClient(t.etcd).Txn(context.Background(), t.TxnRequest, grpc.WaitForReady(true))
}

// puts returns the transaction's own puts of keys in a folder.
func (t transaction) puts(folder string) (puts []*pb.PutRequest) {
	for _, operation := range t.Success {
		if put := operation.GetRequestPut(); bytes.Contains(put.GetKey(), []byte(folder)) {
			puts = append(puts, put)
		}
	}

	return puts
}

func (c *cluster) startProxy() *proxy {
	c.t.Helper()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)

	p := &proxy{Listener: listener, etcd: c.connect(c.members...).ActiveConnection()}
	p.intercept(transaction.deliver)

	server := grpc.NewServer(grpc.UnknownServiceHandler(p.forward))
	go server.Serve(p) //nolint:errcheck // It returns when it is stopped.

	c.t.Cleanup(server.Stop)

	return p
}

func (p *proxy) flag() string { return "--endpoints=" + p.Addr().String() }

func (p *proxy) intercept(h hook) { p.hook.Store(&h) }

func (p *proxy) forward(_ any, node grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(node)
	if method != "/etcdserverpb.KV/Txn" {
		return p.relay(method, node)
	}

	request := new(pb.TxnRequest)
	if err := node.RecvMsg(request); err != nil {
		return err
	}

	response, err := (*p.hook.Load())(transaction{request, p.etcd})
	if err != nil {
		return err
	}

	return node.SendMsg(response)
}

// relay passes any messages both ways, as the unknown fields of an empty one.
func (p *proxy) relay(method string, node grpc.ServerStream) error {
	headers, _ := metadata.FromIncomingContext(node.Context())

	etcd, err := p.etcd.NewStream(metadata.NewOutgoingContext(node.Context(), headers), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}

	go func() {
		var message emptypb.Empty
		for node.RecvMsg(&message) == nil && etcd.SendMsg(&message) == nil {
			continue
		}

		_ = etcd.CloseSend()
	}()

	for {
		var message emptypb.Empty

		if err := etcd.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}

		if err := node.SendMsg(&message); err != nil {
			return err
		}
	}
}

// cut loses every byte in both directions, and tells neither end.
func (p *proxy) cut() { p.isCut.Store(true) }

// heal ends a cut. The connections that lost bytes are of no more use.
func (p *proxy) heal() {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	for _, wire := range p.wires {
		wire.Close()
	}

	p.wires = slices.Delete(p.wires, 0, len(p.wires))
	p.isCut.Store(false)
}

func (p *proxy) Accept() (net.Conn, error) {
	conn, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()

	p.wires = append(p.wires, conn)

	return wire{conn, &p.isCut}, nil
}

type wire struct {
	net.Conn

	isCut *atomic.Bool
}

func (w wire) Read(buffer []byte) (int, error) {
	for {
		if n, err := w.Conn.Read(buffer); err != nil || !w.isCut.Load() {
			return n, err
		}
	}
}

func (w wire) Write(data []byte) (int, error) {
	if w.isCut.Load() {
		return len(data), nil
	}

	return w.Conn.Write(data)
}
