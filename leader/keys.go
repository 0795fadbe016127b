package leader

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A MemberID is the ID of a member's lease. Zero is no member.
type MemberID int64

// String spells the ID as etcdctl spells a lease.
func (id MemberID) String() string {
	return fmt.Sprintf("%016x", int64(id))
}

// parseMemberID reads anything but an ID as no member, so an election overwritten by hand is free.
func parseMemberID(text string) MemberID {
	id, err := strconv.ParseInt(text, 16, 64)
	if err != nil {
		return 0
	}

	return MemberID(id)
}

// A Term is one unbroken period of leadership: the revision at which the election's key was written.
type Term int64

// A Peer is a live member.
type Peer struct {
	ID   MemberID
	Name string
	// Joined is the revision at which it joined.
	Joined int64
}

// keys is the prefix under which members and elections live.
type keys string

func (k keys) members() string {
	return string(k) + "members/"
}

func (k keys) member(id MemberID) string {
	return k.members() + id.String()
}

func (k keys) witness(id MemberID) string {
	return string(k) + "witnesses/" + id.String()
}

// followed takes in the elections and the members. It ends before the witnesses, or each would be news for the others to cover.
func (k keys) followed() span {
	return span{from: k.election(""), end: clientv3.GetPrefixRangeEnd(k.members())}
}

func (k keys) election(name string) string {
	return string(k) + "elections/" + name
}

func (k keys) parseElection(kv *mvccpb.KeyValue) (name string, entry claim, ok bool) {
	// Cutting before converting keeps the prefix out of a string that the view holds on to.
	rest, ok := bytes.CutPrefix(kv.Key, []byte(k.election("")))

	return string(rest), parseClaim(kv), ok
}

func (k keys) parseMember(kv *mvccpb.KeyValue) (Peer, bool) {
	text, ok := strings.CutPrefix(string(kv.Key), k.members())
	id := parseMemberID(text)

	return Peer{ID: id, Name: string(kv.Value), Joined: kv.CreateRevision}, ok && id != 0
}

// A claim is what an election's key says. Its holder may be dead.
type claim struct {
	holder MemberID
	term   Term
}

func parseClaim(kv *mvccpb.KeyValue) claim {
	return claim{holder: parseMemberID(string(kv.Value)), term: Term(kv.ModRevision)}
}

func byJoining(a, b Peer) int {
	return cmp.Compare(a.Joined, b.Joined)
}

// An Observer reads who leads without joining.
type Observer struct {
	keys    keys
	members []Peer
}

// Observe reads the members under a prefix as of a revision, or now if that is zero.
func Observe(ctx context.Context, client *clientv3.Client, prefix string, revision int64) (*Observer, error) {
	observer := &Observer{keys: keys(prefix)}

	response, err := client.Get(ctx, observer.keys.members(), clientv3.WithPrefix(), clientv3.WithRev(revision))
	if err != nil {
		return nil, fmt.Errorf("read the members: %w", err)
	}

	for _, kv := range response.Kvs {
		if peer, ok := observer.keys.parseMember(kv); ok {
			observer.members = append(observer.members, peer)
		}
	}
	slices.SortFunc(observer.members, byJoining)

	return observer, nil
}

// Members returns the live members, oldest first.
func (o *Observer) Members() []Peer {
	return o.members
}

// Key returns an election's key, for the caller to read along with keys of its own. The key of the empty
// name is a prefix of all the others.
func (o *Observer) Key(election string) string {
	return o.keys.election(election)
}

// Holder interprets an election's key, read at the observer's revision; nil is an absent key.
// It reports false for a free election.
func (o *Observer) Holder(kv *mvccpb.KeyValue) (Peer, Term, bool) {
	if kv == nil {
		return Peer{}, 0, false
	}

	entry := parseClaim(kv)
	index := slices.IndexFunc(o.members, func(peer Peer) bool { return peer.ID == entry.holder })
	if index < 0 {
		return Peer{}, 0, false
	}

	return o.members[index], entry.term, true
}
