package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/leader"
)

const (
	// pipelinesPerPass bounds each kind of work in one pass of the loop. That paces a takeover: the
	// pipelines already held keep their time, and etcd's queue stays short.
	pipelinesPerPass = 2048
	// longestWait makes the loop notice a wall clock that has jumped.
	longestWait = time.Second
)

// A session is a node's work during one membership. One goroutine does all of it, in passes: take in the
// changes, do a batch of the chores that follow from them, and give turns to the pipelines that are due.
type session struct {
	node      *Node
	ledger    *store.Ledger
	documents *documents

	members []leader.Peer
	table   placement.Table
	chores  backlog
	// searched brings the results of search.
	searched chan []store.ID

	terms    map[store.ID]*term
	schedule schedule
	// retries are the terms whose commit ended in an error, or found no room in etcd. They wait here, off the schedule, to send it.
	retries []*term
	// held counts the terms' pipelines, and stalled those of the terms that are.
	held, stalled int
	// oversized holds the environments that have gone back to their last commit, until they are loaded again.
	oversized map[store.ID]oversize
	// parked holds the environments that it has won, but whose documents are incomplete. Each is as a new term would have it.
	parked map[store.ID]*store.Stored
	// retryAt is the real time before which chores and retries wait, after a failure.
	retryAt time.Time

	rulesets         meteredRulesets
	scratch          store.State
	stallLog, lagLog batchLog
	reporter         reporter

	// advances brings in the callers of Advance, and waiting holds them until the loop is idle.
	advances chan chan Progress
	waiting  []chan Progress
	ended    chan struct{}
}

func newSession(node *Node, ledger *store.Ledger, documents *documents) *session {
	return &session{
		node:      node,
		ledger:    ledger,
		documents: documents,
		terms:     map[store.ID]*term{},
		oversized: map[store.ID]oversize{},
		parked:    map[store.ID]*store.Stored{},
		rulesets:  meteredRulesets{},
		searched:  make(chan []store.ID),
		reporter:  reporter{finished: make(chan *store.Report, 1)},
		advances:  make(chan chan Progress),
		ended:     make(chan struct{}),
	}
}

// run works until stop ends, and then hands over and returns nil; or until the membership ends, and
// returns why. Either way it exports no pipeline afterwards.
func (s *session) run(stop context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()

	ctx, cancel := s.workContext(stop)
	defer cancel()

	background.Go(func() { s.search(ctx) })
	background.Go(func() { s.storeReports(ctx) })

	s.ledger.Rely(s.documents.Revision())
	s.node.session.Store(s)
	defer s.end()

	for stop.Err() == nil {
		if err := s.ledger.Err(); err != nil {
			return err
		}
		if err := s.takeChanges(ctx); err != nil {
			return err
		}

		// Once the backoff is over, everything is tried, so that one thing that keeps failing starves no other.
		if !s.backingOff() {
			s.commit(ctx, s.takeRetries())
			s.doChores(ctx)
		}

		s.runRounds(ctx)
		s.stallLog.flush(s.node.config.Logger, "pipelines stalled", 0)
		s.lagLog.flush(s.node.config.Logger, "pipelines are lagging", repeatAfter)
		s.continueReport()
		s.publishProgress()

		if err := s.wait(stop); err != nil {
			return err
		}
	}

	// An abort ends stop and ctx one after the other, so ctx may not show it yet.
	if s.node.aborted.Err() == nil {
		s.releaseAll(ctx)
	}

	return nil
}

// workContext outlasts stop for long enough to hand over, but ends at once with the membership or an abort.
func (s *session) workContext(stop context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(s.node.aborted)

	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()

		for stopping, limit := stop.Done(), (<-chan time.Time)(nil); ; {
			select {
			case <-stopping:
				stopping, limit = nil, time.After(handOverLimit)
			case <-limit:
				return
			case <-s.ledger.Done():
				return
			case <-ctx.Done():
				return
			}
		}
	})

	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

func (s *session) end() {
	for _, t := range s.terms {
		t.closeFeeds()
	}

	if s.reporter.next != nil {
		s.reporter.stop()
	}

	s.node.health.progress.Store(&Progress{})
	s.node.session.Store(nil)
	close(s.ended)
}

// takeChanges looks again at every group whose document, election or place may have changed.
func (s *session) takeChanges(ctx context.Context) error {
	changes := s.ledger.Changes()
	if changes.Members {
		s.updatePlacement()
		changes.Elections = s.ledger.Elections()
	}

	for range len(s.documents.updates) {
		if err := s.takeDocuments(ctx, <-s.documents.updates); err != nil {
			return err
		}
	}

	select {
	case <-s.documents.compilerDone:
		s.inspectWaiting()
	case ids := <-s.searched:
		s.takeSearched(ids)
	default:
	}

	if changes.Members {
		for _, id := range s.chores.all(sweep) {
			s.inspect(id, true)
		}
		for id := range s.documents.Groups() {
			s.inspect(id, false)
		}
	}

	for _, election := range changes.Elections {
		if id := store.ID(election); !changes.Members || !s.documents.Has(id) {
			s.inspect(id, false)
		}
	}

	return nil
}

func (s *session) takeDocuments(ctx context.Context, update leader.Update) error {
	s.ledger.Rely(update.Revision)

	var touched []store.ID
	if err := s.documents.take(ctx, update, func(id store.ID) { touched = append(touched, id) }); err != nil {
		return err
	}

	for _, id := range touched {
		s.inspect(id, true)
	}
	s.inspectWaiting()

	return nil
}

func (s *session) inspectWaiting() {
	for _, id := range s.chores.all(awaitDocuments) {
		s.inspect(id, true)
	}
}

// updatePlacement takes in the members. They come oldest first, so every node tells two of one name apart alike.
func (s *session) updatePlacement() {
	s.members = s.ledger.Members()

	names := make([]string, len(s.members))
	for i, member := range s.members {
		names[i] = member.Name

		if member.Name == s.node.config.Name && member.ID != s.ledger.ID() {
			s.node.config.Logger.Warn("another member has this node's name, and they split its share; "+
				"unless it is this node's last run, give each its own", "node", member.Name, "member", member.ID.String())
		}
	}

	s.table = placement.New(names)
}

func (s *session) placedHere(id store.ID) bool {
	index := s.table.Place(id.Name())

	return index >= 0 && s.members[index].ID == s.ledger.ID()
}

// failed notes the result of a request, and after a failure backs off.
func (s *session) failed(ctx context.Context, what activity, err error) bool {
	s.node.troubles.note(ctx, what, err)
	if err != nil {
		s.backOff()
	}

	return err != nil
}

func (s *session) backOff() {
	s.retryAt = time.Now().Add(retryDelay)
}

func (s *session) backingOff() bool {
	return time.Now().Before(s.retryAt)
}

// idleFor returns how long there is nothing to do, unless something changes.
func (s *session) idleFor() time.Duration {
	if s.reporter.next != nil {
		return 0
	}

	idle := longestWait

	if s.chores.pending() || len(s.retries) > 0 {
		idle = min(idle, time.Until(s.retryAt))
	}

	if due := s.schedule.earliestDue(); due != never {
		untilDue := time.Unix(0, due).Sub(s.node.now())
		if untilDue <= 0 || !s.node.inLockstep() {
			idle = min(idle, untilDue)
		}
	}

	return idle
}

// wait returns when there may be something to do. Before it sleeps it answers the callers of Advance.
func (s *session) wait(stop context.Context) error {
	idle := s.idleFor()
	if idle <= 0 {
		return nil
	}

	for _, reply := range s.waiting {
		reply <- *s.node.health.progress.Load()
	}
	s.waiting = nil

	select {
	case update := <-s.documents.updates:
		return s.takeDocuments(stop, update)
	case reply := <-s.advances:
		s.waiting = append(s.waiting, reply)
	case <-s.documents.compilerDone:
		s.inspectWaiting()
	case ids := <-s.searched:
		s.takeSearched(ids)
	case <-s.ledger.Changed():
	case <-time.After(idle):
	case <-s.ledger.Done():
	case <-stop.Done():
	}

	return nil
}

// countLeaderless returns the number of pipelines in the groups that are yet to be claimed.
func (s *session) countLeaderless() int {
	count := s.chores.count(claim)
	if count == 0 {
		return 0
	}

	for id := range s.documents.EnvironmentIDs() {
		if s.chores.has(claim, id) {
			count += s.documents.Size(id) - 1
		}
	}

	return count
}

// publishProgress tells the node's own series where the session stands.
func (s *session) publishProgress() {
	now := s.node.now()
	progress := Progress{
		Ready:      true,
		Members:    len(s.members),
		Held:       s.held,
		Leaderless: s.countLeaderless(),
		Stalled:    s.stalled,
		Behind:     len(s.retries) > 0,
		Settled:    s.chores.empty(),
	}

	for id := range s.parked {
		progress.Stalled += s.documents.Size(id)
	}

	due := s.schedule.earliestDue()
	for _, t := range s.retries {
		due = min(due, t.due)
	}

	if due != never {
		progress.nextDue = time.Unix(0, due)
		progress.Behind = progress.Behind || !progress.nextDue.After(now)
	}

	s.node.health.progress.Store(&progress)
}
