// Package leader holds many fenced elections on one etcd lease.
//
// A process joins as a [Member]: a key on one lease. Each election is one more key, on no lease, that
// names its holder; the revision of that key is the [Term]. An election is free when its key is absent or
// its holder's key is gone, so a member that dies frees all that it held at once. A member costs one
// watch and a few goroutines however many elections there are, and its claims and writes travel in batches.
//
// The package promises that the terms of an election only rise, and that a write under a [Fence] lands
// only within the fence's term. If etcd is restored from a copy that lacks what a member has seen or written,
// that member stops and writes no more. The package does not choose who should hold what: callers read the
// members, agree on that by some rule, and claim and resign to match.
//
// It needs etcd 3.4 or later with the default limits on a transaction, and access to nothing but its
// prefix and the keys that the caller writes.
package leader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// requestTimeout is how long one request may take before it is given up, so that the next can try
	// another endpoint.
	requestTimeout = 5 * time.Second
	// renewalsPerTTL leaves several keep-alives to lose before a member has to stop.
	renewalsPerTTL = 5
	// marginsPerTTL makes a member stop a tenth of the TTL before etcd could expire it.
	marginsPerTTL = 10
)

// ErrStopped is wrapped by every reason for which a member stops.
var ErrStopped = errors.New("the member has stopped")

// Config says where and as whom to join.
type Config struct {
	// Prefix holds the members' and elections' keys, and should hold nothing else.
	Prefix string
	// Name is shown to the other members. It need not be unique.
	Name string
	// TTL is how long a dead member keeps its elections. It is rounded up to whole seconds, and etcd
	// raises one below its own least TTL.
	TTL time.Duration
	// OnError, if set, hears of failures that the member retries by itself, and nil when one is over.
	// It must not block.
	OnError func(error)
}

// A Member is one unbroken period of membership. Once stopped it stays stopped: join again as a new one.
// Its methods are safe for concurrent use.
type Member struct {
	client *clientv3.Client
	kv     pb.KVClient
	keys   keys
	id     MemberID
	joined int64 // the revision that created the member's key
	view   *view

	witness witness

	life       context.Context
	stop       context.CancelCauseFunc
	goroutines sync.WaitGroup

	mutex    sync.Mutex
	deadline time.Time
}

// Join becomes a member, and returns once it has read the members and elections. The context bounds only
// the joining: end the member with [Member.Leave] or [Member.Abandon].
func Join(ctx context.Context, client *clientv3.Client, config Config) (*Member, error) {
	if config.TTL <= 0 {
		return nil, fmt.Errorf("join as %q: the TTL is %v, and must be positive", config.Name, config.TTL)
	}

	grantCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	sent := time.Now()
	lease, err := client.Grant(grantCtx, int64((config.TTL+time.Second-1)/time.Second))
	if err != nil {
		return nil, fmt.Errorf("join as %q: take a lease: %w", config.Name, err)
	}

	ttl := time.Duration(lease.TTL) * time.Second
	member := &Member{
		client:   client,
		kv:       clientv3.RetryKVClient(client),
		keys:     keys(config.Prefix),
		id:       MemberID(lease.ID),
		view:     newView(keys(config.Prefix)),
		deadline: stopTime(sent, ttl),
	}
	member.witness.key, member.witness.news = []byte(member.keys.witness(member.id)), make(chan struct{}, 1)
	member.life, member.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	member.goroutines.Go(func() { member.keepAlive(ttl) })

	if err := member.announce(ctx, config); err != nil {
		// The key may have landed, and the others would wait for it. If this fails too, the lease runs out.
		leaveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = member.Leave(leaveCtx)

		return nil, fmt.Errorf("join as %q: %w", config.Name, err)
	}

	return member, nil
}

// announce writes the member's key and witness, starts to follow the prefix, and waits for the first reading of it.
func (m *Member) announce(ctx context.Context, config Config) error {
	putCtx, cancel := m.request(ctx)
	defer cancel()

	lease := clientv3.WithLease(clientv3.LeaseID(m.id))

	put, err := m.client.Txn(putCtx).
		Then(clientv3.OpPut(m.keys.member(m.id), config.Name, lease), clientv3.OpPut(string(m.witness.key), "", lease)).
		Commit()
	if err != nil {
		return fmt.Errorf("write the member's key: %w", err)
	}
	m.joined = put.Header.Revision
	m.witness.written.Store(m.joined)
	m.goroutines.Go(m.keepWitness)

	read := make(chan struct{})
	markRead := sync.OnceFunc(func() { close(read) })

	m.goroutines.Go(func() {
		failing := false

		follow(m.life, m.client, m.keys.followed(), func(update Update) {
			if config.OnError != nil && (failing || update.Err != nil) {
				config.OnError(update.Err)
			}

			failing = update.Err != nil
			if failing {
				return
			}

			m.Rely(update.Revision)
			m.view.apply(update)
			if !m.view.isMember(m.id) {
				m.stopBecause(keyIsGone)
			}
			markRead()
		})
	})

	select {
	case <-read:
		return m.Err()
	case <-m.Done():
		return m.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ID returns the member's identity, which no other member ever has.
func (m *Member) ID() MemberID {
	return m.id
}

// Done is closed when the member stops.
func (m *Member) Done() <-chan struct{} {
	return m.life.Done()
}

// Err returns nil while the member may act as a leader, and afterwards why it stopped. It consults the
// clock, so it is right even in the instant after a long pause, before Done is closed.
func (m *Member) Err() error {
	if m.remaining() <= 0 {
		m.stopBecause("etcd did not renew its lease in time")
	}

	return context.Cause(m.life)
}

// Leave stops the member and revokes its lease, which frees all its elections at once. After an error it
// may be called again; failing that, the lease runs out.
func (m *Member) Leave(ctx context.Context) error {
	m.Abandon()

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	if _, err := m.client.Revoke(ctx, clientv3.LeaseID(m.id)); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return fmt.Errorf("revoke the lease of member %s: %w", m.id, err)
	}

	return nil
}

// Abandon stops the member and tells etcd nothing, as a crash would. It returns when the member's
// goroutines have ended.
func (m *Member) Abandon() {
	m.stopBecause("it left")
	m.goroutines.Wait()
}

func (m *Member) stopBecause(reason string) {
	m.stop(fmt.Errorf("%w: %s", ErrStopped, reason))
}

func (m *Member) remaining() time.Duration {
	m.mutex.Lock()
	defer m.mutex.Unlock()

	return time.Until(m.deadline)
}

// stopTime counts from when the request was sent, since etcd cannot have started the TTL before that.
func stopTime(sent time.Time, ttl time.Duration) time.Time {
	return sent.Add(ttl - ttl/marginsPerTTL)
}

// keepAlive renews the lease until the member stops. Renewals overlap, so that one stuck on a stalled
// endpoint does not hold up the next.
func (m *Member) keepAlive(ttl time.Duration) {
	renewal := time.NewTicker(ttl / renewalsPerTTL)
	defer renewal.Stop()

	for m.Err() == nil {
		select {
		case <-renewal.C:
			m.goroutines.Go(func() { m.renew(ttl) })
		case <-time.After(m.remaining()):
		case <-m.Done():
		}
	}
}

func (m *Member) renew(ttl time.Duration) {
	if m.Err() != nil {
		return
	}

	ctx, cancel := context.WithTimeout(m.life, ttl)
	defer cancel()

	sent := time.Now()
	_, err := m.client.KeepAliveOnce(ctx, clientv3.LeaseID(m.id))
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		m.stopBecause("its lease expired or was revoked")
	}
	if err != nil || m.Err() != nil {
		return
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()

	if next := stopTime(sent, ttl); next.After(m.deadline) {
		m.deadline = next
	}
}

// request returns the context of one request, which also ends when the member stops.
func (m *Member) request(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	detach := context.AfterFunc(m.life, cancel)

	return ctx, func() {
		detach()
		cancel()
	}
}
