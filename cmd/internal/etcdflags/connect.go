package etcdflags

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// errUnreachable is a failure that may pass, unlike a refusal.
var errUnreachable = errors.New("cannot reach etcd")

// Connect returns a client once etcd has let it read the prefix. The context bounds only that wait.
func (f *Flags) Connect(ctx context.Context) (*clientv3.Client, error) {
	var failure lastFailure

	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, abandon)
	defer detach()

	config := f.Config()
	config.Context = life
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(failure.record))

	client, err := clientv3.New(config)
	if err != nil {
		return nil, f.explain(err, &failure)
	}

	ctx, cancel := context.WithTimeout(ctx, f.dialTimeout)
	defer cancel()

	if _, err := client.Get(ctx, f.folder(), clientv3.WithCountOnly()); err != nil {
		client.Close()

		return nil, f.explain(err, &failure)
	}

	return client, nil
}

// Await is Connect for a service: it waits for an etcd that cannot be reached, and logs each new reason.
// It gives up only when etcd refuses the credentials, or the context ends.
func (f *Flags) Await(ctx context.Context, logger *slog.Logger) (*clientv3.Client, error) {
	var logged string

	return backoff.Retry(ctx, func() (*clientv3.Client, error) {
		client, err := f.Connect(ctx)
		if !errors.Is(err, errUnreachable) {
			return client, backoff.Permanent(err)
		}

		if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			logger.Warn("waiting for etcd", "err", err)
		}

		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(0))
}

func (f *Flags) folder() string { return strings.TrimSuffix(f.Prefix, "/") + "/" }

func (f *Flags) explain(err error, failure *lastFailure) error {
	switch {
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return fmt.Errorf("etcd refused the name or password of user %q", f.user)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return errors.New("etcd has authentication on; give --user and a password")
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("etcd denies this user the prefix %s; check --prefix, or run: "+
			"etcdctl role grant-permission ROLE --prefix readwrite %[1]s", f.folder())
	}

	cause := err.Error()
	if errors.Is(err, context.DeadlineExceeded) {
		cause = f.describe(failure.message())
	}

	return fmt.Errorf("%w at %s: %s", errUnreachable, strings.Join(f.Endpoints, ","), cause)
}

// describe puts gRPC's account of a failed connection into plain words.
func (f *Flags) describe(message string) string {
	// gRPC writes: latest balancer error: connection error: desc = "transport: STEP: CAUSE"
	cause := message
	for _, wrapping := range []string{"latest balancer error: ", `desc = "`, "transport: ", "Error while dialing: ", "handshake failed: "} {
		if _, inner, found := strings.Cut(cause, wrapping); found {
			cause = strings.TrimSuffix(inner, `"`)
		}
	}

	switch {
	case !strings.Contains(message, "latest balancer error"):
		return fmt.Sprintf("no answer within %v; is it up, and are most of its members?", f.dialTimeout)
	case strings.Contains(cause, "connection refused"):
		return "connection refused; is it running there?"
	case strings.Contains(cause, "dial unix") && strings.Contains(cause, "no such file"):
		return "there is no such socket; is it running there?"
	case strings.Contains(cause, "dial unix") && strings.Contains(cause, "permission denied"):
		return "permission denied; run this as the user who owns the socket"
	case strings.Contains(cause, "x509:"):
		return cause + "; check --cacert, and that the endpoint is a name in etcd's certificate"
	case strings.Contains(message, "Error while dialing"):
		return cause
	default:
		return "it hung up during the handshake; check http:// against https://, and that it trusts --cert"
	}
}

// A lastFailure keeps what gRPC said of the latest failed request, which etcd's client reduces to a timeout.
type lastFailure struct{ status atomic.Pointer[status.Status] }

func (l *lastFailure) record(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil {
		l.status.Store(status.Convert(err))
	}

	return err
}

func (l *lastFailure) message() string { return l.status.Load().Message() }
