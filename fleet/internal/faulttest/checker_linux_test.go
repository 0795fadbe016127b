package faulttest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/leader"
)

// The ways in which the guarantees can be broken.
var (
	errTermFell     = errors.New("terms only rise")
	errOutsideTerm  = errors.New("no commit lands outside its term")
	errCountedTwice = errors.New("no round counts twice")
	errTotals       = errors.New("the totals equal compare's")
	errHolder       = errors.New("a pipeline has one holder, on which etcd, get and /metrics agree")
)

// A history is the fleet as etcd's events, taken in order, have made it, and what they have broken on the way.
// It reads the keys for itself, and shares only the record's decoder with the nodes.
type history struct {
	revision int64
	// members holds the live members' names by lease.
	members map[string]string
	// groups are by NAME/INCARNATION.
	groups map[string]*career
	// lastMove is, by set, the latest generation that moved pipelines to another ruleset, which restarts their counters.
	lastMove map[string]int64
	oracle   oracle
	broken   []error
}

// A career is one group's part of a history.
type career struct {
	// holder is a lease, and empty while there is no election key.
	holder string
	term   leader.Term
	// last is the latest commit, inherited the latest before the present term, and first the earliest within it.
	last, inherited, first store.Record
	swept                  bool
}

// A part is one pipeline's part of a career.
type part struct {
	holder string
	term   leader.Term

	last, inherited, first store.Member
}

func workOf(member store.Member) work {
	return work{member.Round - member.FirstRound, member.Totals.Actions}
}

// membersOf returns a record's pipelines by their ID, which is empty for a lone one.
func membersOf(record store.Record) map[store.ID]store.Member {
	members := map[store.ID]store.Member{}
	for _, member := range record.Members {
		members[member.ID] = member
	}

	return members
}

// record reads the events up to now. Call it before a compaction, too.
func (f *fleet) record() *history {
	f.t.Helper()

	until := f.etcd.revision()

	f.etcd.retry("the history is read", func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		// Every revision has an event, so a watch of all keys can tell when it has seen everything.
		for watch := f.etcd.client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(f.history.revision+1)); f.history.revision < until; {
			response, open := <-watch
			if !open || response.Err() != nil {
				return errors.Join(errors.New("the watch ended"), response.Err())
			}

			for _, event := range response.Events {
				f.history.take(f.prefix, event)
			}
		}

		return nil
	})

	return &f.history
}

func (h *history) take(prefix string, event *clientv3.Event) {
	if h.members == nil {
		h.members, h.groups = map[string]string{}, map[string]*career{}
	}

	key, deleted := string(event.Kv.Key), event.Type == mvccpb.DELETE
	h.revision = event.Kv.ModRevision

	if lease, ok := strings.CutPrefix(key, prefix+membersFolder); ok && deleted {
		delete(h.members, lease)
	} else if ok {
		h.members[lease] = string(event.Kv.Value)
	}

	if document, ok := strings.CutPrefix(key, prefix+"_documents/"); ok {
		if err := h.oracle.take(document, event.Kv.Value); err != nil {
			h.breaks(errTotals, document, "leaves documents that cannot run: %v", err)
		}
	}

	if id, ok := strings.CutPrefix(key, prefix+electionsFolder); ok && deleted {
		h.careerOf(id).holder = ""
	} else if ok {
		h.claim(id, string(event.Kv.Value))
	}

	if id, ok := strings.CutPrefix(key, prefix+stateFolder); ok && deleted {
		h.careerOf(id).swept = true
	} else if ok {
		h.commit(id, event.Kv.Value)
	}
}

func (h *history) careerOf(id string) *career {
	if h.groups[id] == nil {
		h.groups[id] = &career{}
	}

	return h.groups[id]
}

func (h *history) breaks(guarantee error, id, format string, args ...any) {
	h.broken = append(h.broken, fmt.Errorf("%w, but at revision %d %s %s", guarantee, h.revision, id, fmt.Sprintf(format, args...)))
}

func (h *history) claim(id, lease string) {
	c := h.careerOf(id)

	if name, live := h.members[c.holder]; live {
		h.breaks(errHolder, id, "was taken from the live member %s", name)
	}

	if _, live := h.members[lease]; !live {
		h.breaks(errHolder, id, "was claimed by %s, which is no member", lease)
	}

	c.holder, c.term, c.inherited, c.first = lease, leader.Term(h.revision), c.last, store.Record{}
}

func (h *history) commit(id string, value []byte) {
	c := h.careerOf(id)

	record, err := store.DecodeRecord(value)
	if err != nil {
		h.breaks(errTotals, id, "cannot be read: %v", err)

		return
	}

	if record.Term < c.last.Term {
		h.breaks(errTermFell, id, "went from term %d to %d", c.last.Term, record.Term)
	}

	restored := record.Term == 0 && c.term == 0
	if _, live := h.members[c.holder]; !restored && (!live || record.Term != c.term) {
		h.breaks(errOutsideTerm, id, "was committed in term %d; the latest is %d, and its holder lives: %t", record.Term, c.term, live)
	}

	before := membersOf(c.last)

	for _, member := range record.Members {
		if was := workOf(before[member.ID]); was.exceeds(workOf(member)) {
			h.breaks(errCountedTwice, id, "%s went back from %+v to %+v", member.ID, was, workOf(member))
		}
	}

	if environment, ok := strings.CutPrefix(store.ID(id).Name(), "environment:"); ok {
		if err := h.oracle.check(environment, &record); err != nil {
			h.breaks(errTotals, id, "%v", err)
		}
	}

	if c.last = record; c.first.Term == 0 {
		c.first = record
	}
}

// current returns the pipelines that exist, by name.
func (h *history) current() map[string]*part {
	parts := map[string]*part{}

	for id, c := range h.groups {
		if c.swept {
			continue
		}

		if len(c.last.Members) == 0 {
			parts[store.ID(id).Name()] = &part{holder: c.holder, term: c.term}
		}

		inherited, first := membersOf(c.inherited), membersOf(c.first)

		for _, member := range c.last.Members {
			parts[cmp.Or(member.ID, store.ID(id)).Name()] = &part{c.holder, c.term, member, inherited[member.ID], first[member.ID]}
		}
	}

	return parts
}

// check insists on the guarantees for documents that have run to their end, with these nodes left.
func (f *fleet) check(documents string, nodes ...*node) {
	f.t.Helper()

	if broken := f.record().broken; len(broken) > 0 {
		f.t.Fatalf("%d breaches; the first:\n%v", len(broken), errors.Join(broken[:min(5, len(broken))]...))
	}

	// The last commit shows in etcd a moment before it does in the series.
	poll.UntilNil(f.t, "the guarantees hold", func() error {
		evidence := f.gather(documents, nodes)

		broken := evidence.breaches()

		return errors.Join(broken[:min(5, len(broken))]...)
	})
}

// evidence is every view of a fleet at rest.
type evidence struct {
	history *history
	shown   []store.Pipeline
	// exported is what the live nodes export of each pipeline, and counted the least that all nodes ever have.
	exported map[string][]export
	counted  map[string]work
	compared pipeline.Totals
}

type export struct {
	node string
	work work
}

func (f *fleet) gather(documents string, live []*node) evidence {
	f.t.Helper()

	e := evidence{shown: f.get(), history: f.record(), exported: map[string][]export{}, counted: map[string]work{}}

	for _, n := range live {
		for name, work := range n.scrape().pipelines {
			e.exported[name] = append(e.exported[name], export{n.name, work})
		}
	}

	for _, n := range f.nodes {
		for name, work := range n.counted {
			e.counted[name] = e.counted[name].plus(work)
		}
	}

	var comparison struct {
		Results []struct{ Totals pipeline.Totals }
	}

	must(f.t, json.Unmarshal([]byte(f.run(documents, "compare", "-f", "-", "-o", "json")), &comparison))

	for _, result := range comparison.Results {
		e.compared.Add(result.Totals)
	}

	return e
}

func (e evidence) breaches() []error {
	broken, careers := append([]error{}, e.history.broken...), e.history.current()
	breaks := func(guarantee error, format string, args ...any) {
		broken = append(broken, fmt.Errorf("%w, but %s", guarantee, fmt.Sprintf(format, args...)))
	}

	var shown, stored pipeline.Totals

	for _, p := range e.shown {
		name := p.Metadata.Name
		c, exports := careers[name], e.exported[name]

		if c == nil || len(exports) != 1 || exports[0].node != p.Status.Leader || e.history.members[c.holder] != p.Status.Leader || c.term != p.Status.Term {
			breaks(errHolder, "%s is led by %q in term %d, exported as %+v, and stored as %+v", name, p.Status.Leader, p.Status.Term, exports, c)

			continue
		}

		// Every action is committed, so those of a term are known exactly. Quiet rounds may be replayed uncounted.
		set, _, _ := spec.SplitMemberName(name)

		own, work := workOf(c.last).minus(workOf(c.inherited)), exports[0].work
		if whole := c.inherited.Observed.Generation >= e.history.lastMove[set]; work.exceeds(own) || whole && work.actions != own.actions {
			breaks(errCountedTwice, "%s exports %+v for a term of %+v", name, work, own)
		}

		if e.counted[name].exceeds(workOf(c.last)) {
			breaks(errCountedTwice, "the nodes have counted %+v for %s, which did %+v", e.counted[name], name, workOf(c.last))
		}

		switch {
		case p.Spec.Environment != changingEnvironment:
			shown.Add(p.Status.Totals)
			stored.Add(c.last.Totals)
		case p.Status.Totals != c.last.Totals: // the oracle has checked those
			breaks(errTotals, "get shows %+v for %s, and etcd holds %+v", p.Status.Totals, name, c.last.Totals)
		}
	}

	if len(e.exported) != len(e.shown) || len(careers) != len(e.shown) {
		breaks(errHolder, "get shows %d pipelines, %d are exported, and %d are stored", len(e.shown), len(e.exported), len(careers))
	}

	if shown != e.compared || stored != e.compared {
		breaks(errTotals, "get shows %+v, etcd holds %+v, and compare gives %+v", shown, stored, e.compared)
	}

	return broken
}
