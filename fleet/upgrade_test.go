package fleet_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

// A handover is what the binary of commit 6901f4e wrote and showed. Its node ran a set through a change of ruleset,
// stopped on SIGTERM at round 51, and then ran the set to its end. Never record it anew.
type handover struct {
	// Text and Binary are every key after the SIGTERM, and Shown is what get showed then.
	Text   map[string]string
	Binary map[string][]byte
	Shown  map[string]json.RawMessage
	// Finished holds the records at the end.
	Finished map[string][]byte
	// Reads is the value of the node's key in _leader/formats/.
	Reads string
}

// loadHandover stores the keys, and sets the clock to when every round is due.
func (f *testFleet) loadHandover(format string) (recorded handover) {
	text, err := os.ReadFile("store/testdata/handover-" + format + ".json")
	check(f.t, err)
	check(f.t, json.Unmarshal(text, &recorded))

	for key, value := range recorded.Text {
		f.put(f.Prefix+key, value)
	}

	for key, value := range recorded.Binary {
		f.put(f.Prefix+key, string(value))

		record, err := store.DecodeRecord(value)
		check(f.t, err)
		f.Now = record.Pace.At.Add(time.Hour)
	}

	return recorded
}

// joinAsOlderRelease makes a member that says that it reads a format or, given "", says nothing, as one of format 1 does.
func (f *testFleet) joinAsOlderRelease(reads string) *leader.Member {
	member, err := leader.Join(f.t.Context(), f.Client, leader.Config{Prefix: f.Prefix + "_leader/", Name: "old", TTL: time.Hour})
	check(f.t, err)
	f.t.Cleanup(member.Abandon)

	if reads != "" {
		_, err = f.Client.Put(f.t.Context(), f.Prefix+"_leader/formats/"+member.ID().String(), reads,
			clientv3.WithLease(clientv3.LeaseID(member.ID())))
		check(f.t, err)
	}

	return member
}

func (f *testFleet) value(key string) []byte {
	response, err := f.Client.Get(f.t.Context(), f.Prefix+key)
	check(f.t, err)

	return response.Kvs[0].Value
}

func (f *testFleet) header() (header struct{ Format, Serial int64 }) {
	check(f.t, json.Unmarshal(f.value("_documents/header"), &header))

	return header
}

// The old release can take back whatever this one commits, since it would have committed the same bytes.
func TestAHandoverFromTheOldReleaseEndsInTheRecordsThatItWrites(t *testing.T) {
	for _, format := range []string{"format-1", "format-2"} {
		t.Run(format, func(t *testing.T) {
			f := newFleet(t)
			recorded := f.loadHandover(format)
			statuses := f.statuses()

			for name, shown := range recorded.Shown {
				var want store.Status
				check(t, json.Unmarshal(shown, &want))

				if diff := cmp.Diff(want, statuses[name], cmp.AllowUnexported(controller.Value{})); diff != "" {
					t.Errorf("%s is shown differently (-old +new):\n%s", name, diff)
				}
			}

			old := f.joinAsOlderRelease(recorded.Reads)
			node := f.add("new")
			poll.Until(t, "the node joins beside the old one", func() bool { return node.Progress().Members == 2 })
			check(t, old.Leave(t.Context()))
			f.settle(len(recorded.Finished))

			if header := f.header(); header.Format != 2 {
				t.Errorf("the header is %+v, want format 2", header)
			}

			for key, want := range recorded.Finished {
				got := f.value(key)

				record, err := store.DecodeRecord(got)
				check(t, err)
				if !bytes.Equal(record.Encode(), got) || int64(record.Serial) != f.header().Serial {
					t.Errorf("%s does not encode to its own bytes, or has the serial %d under %+v", key, record.Serial, f.header())
				}

				// Only these depend on the etcd.
				theirs, err := store.DecodeRecord(want)
				check(t, err)
				record.Term, record.Serial = theirs.Term, theirs.Serial

				if got := record.Encode(); !bytes.Equal(got, want) {
					t.Errorf("%s ends as\n%q\nbut under the old release as\n%q", key, got, want)
				}
			}
		})
	}
}

func TestANodeStaysOutWhileAMemberReadsOnlyFormat1(t *testing.T) {
	for name, joinsFirst := range map[string]bool{"the fleet is there": false, "the fleet appears after it has joined": true} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			old := f.joinAsOlderRelease("")

			var node *testNode
			if joinsFirst {
				node = f.add("new")
				poll.Until(t, "the node joins", func() bool { return node.Progress().Ready })
			}

			recorded := f.loadHandover("format-1")
			if !joinsFirst {
				node = f.add("new")
			}

			poll.Until(t, "the node says why it is no member", func() bool {
				return strings.Contains(node.log.String(), "these nodes cannot read that: old") && f.keys("_leader/members/") == 1
			})

			if f.header().Format != 1 || node.Progress().Ready {
				t.Errorf("the header is %+v, and the node is at %+v", f.header(), node.Progress())
			}

			for key, want := range recorded.Binary {
				if !bytes.Equal(f.value(key), want) {
					t.Errorf("%s was written", key)
				}
			}

			check(t, old.Leave(t.Context()))
			f.settle(len(recorded.Binary))

			if header := f.header(); header.Format != 2 {
				t.Errorf("the header is %+v, want format 2", header)
			}
		})
	}
}
