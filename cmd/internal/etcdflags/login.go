package etcdflags

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// loginAfresh repeats a login over a connection of its own if etcd refuses it for the old token that it carried.
//
// The client sends its token with every request, a login too, and etcd 3.4 may check it even there. Once that
// token had lapsed, as it does when etcd restarts, the client could never get another.
func (f *Flags) loginAfresh(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if _, login := request.(*pb.AuthenticateRequest); !login || !errors.Is(rpctypes.Error(err), rpctypes.ErrInvalidAuthToken) {
		return err
	}

	anonymous, err := clientv3.New(f.anonymousConfig())
	if err != nil {
		return err
	}
	defer anonymous.Close()

	return anonymous.ActiveConnection().Invoke(ctx, method, request, reply, options...)
}
