package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// replayedRounds is how many of a pipeline's latest rounds a [Replay] holds.
const replayedRounds = 300

// The reasons for which a [Replay] lacks rounds.
var (
	errOtherDocuments = errors.New("the documents have changed, and etcd keeps no earlier state under the present ones")
	errTooLong        = errors.New("that would take too long from the states that etcd keeps")
)

// A Replay is a pipeline with its latest rounds, which etcd does not store. They are run again from an earlier
// state, and count only if they lead to the very state of the last commit.
type Replay struct {
	// Pipeline has a [Status.Trace].
	Pipeline

	// Ruleset is the one that it names. It is empty if that is missing.
	Ruleset controller.Definition
	// RulesetSince is a round from which on it has run no ruleset of another name.
	RulesetSince int64
	// Rounds are the latest, oldest first.
	Rounds []pipeline.TracedRound
	// Lacking says why some of those, or the round of a recent action, could not be replayed. It is nil if all were.
	Lacking error

	// start is where the next replay of the same group, under the same documents, can begin.
	start   *State
	group   ID
	version Version
}

// Replay reads the pipeline that the query names, and replays its latest rounds within a second of work or so.
// Earlier, which may be nil, is the last result for that name. It saves work, and keeps rounds that etcd has compacted since.
func (s *Store) Replay(ctx context.Context, query Query, earlier *Replay) (*Replay, error) {
	catalog, ids, err := s.choose(ctx, query)
	if err != nil {
		return nil, err
	}

	p := player{reading: reading{catalog: catalog, now: query.Now}, groupID: catalog.groupOf(ids[0])}

	replay, err := retryRaces(ctx, func() (*Replay, error) {
		if err := p.readViews(ctx, []ID{p.groupID}, func(_ ID, v *view) { p.view = v }); err != nil {
			return nil, err
		}
		p.index = slices.IndexFunc(p.desired.Members, func(m DesiredMember) bool { return m.ID == ids[0] })

		return p.replay(ctx, earlier)
	})
	if err != nil {
		return nil, fmt.Errorf("read the pipeline's status: %w", err)
	}

	return replay, nil
}

// A player replays the group of one pipeline.
type player struct {
	reading
	*view

	groupID ID
	// index is the pipeline's among the members, and actions are its recent ones.
	index   int
	actions []Action
	// The rounds from first to end are wanted. Those before shown are wanted only if they took one of the actions.
	first, shown, end int64
}

func (p *player) replay(ctx context.Context, earlier *Replay) (*Replay, error) {
	replay := &Replay{Pipeline: p.pipeline(p.catalog, p.index), group: p.groupID, version: p.desired.Version}
	if ruleset := p.catalog.ruleset(replay.Spec.Ruleset); ruleset != nil {
		replay.Ruleset = ruleset.Document.Spec
	}

	status := &replay.Status
	if len(status.ByRuleset) > 0 {
		replay.RulesetSince = status.FirstRound
		for _, account := range p.member(p.index).History.Earlier {
			replay.RulesetSince += account.Rounds
		}
	}

	p.actions, p.shown, p.end = status.Recent, max(status.FirstRound, status.Round-replayedRounds), status.Round

	p.first = p.shown
	if len(p.actions) > 0 {
		p.first = min(p.first, p.actions[0].Round)
	}

	switch {
	case p.first == p.end:
	case p.desired.Err != nil || p.desired.unfinished || !p.stored.runsUnder(p.desired):
		replay.Lacking = errOtherDocuments
	case p.desired.standIn:
		replay.Lacking = errTooLong
	case earlier != nil && earlier.group == replay.group && earlier.version == replay.version && p.playFrom(earlier.start, replay) == nil:
		if earlier.start.Round() > p.first {
			replay.Lacking = earlier.Lacking
		}
	default:
		return replay, p.playFromBest(ctx, replay)
	}

	return replay, nil
}

// playFromBest begins at an earlier commit that etcd still keeps or, if none is early enough, at round 0. That fails
// after most changes of the documents, and then the oldest commit has to do.
func (p *player) playFromBest(ctx context.Context, replay *Replay) error {
	affordable := p.end - replayPerRead/p.desired.RoundCost()

	commit, err := p.commitBefore(ctx, max(p.first, affordable+CheckpointRounds))
	if err != nil {
		return err
	}

	if commit.Round() > p.first {
		if replay.Lacking = p.playFrom(p.roundZero(), replay); replay.Lacking == nil {
			return nil
		}
	}

	if err := p.playFrom(commit, replay); err != nil {
		replay.Lacking = err
	}

	return nil
}

// roundZero returns the state before round 0, or nil after an edit that may have changed the pipeline's
// values and nothing else. The stored state would not show that.
func (p *player) roundZero() *State {
	member := &p.desired.Members[p.index]
	earlier := p.stored.Members[p.index].History.Earlier

	edited := func(account Account) bool {
		stored := p.catalog.ruleset(account.Ruleset)
		if stored == nil {
			return true
		}
		replaces := stored.Document.Metadata.Generation > 1 || p.catalog.store.builtins()[account.Ruleset] != nil

		return replaces && stored.Serial > member.ID.incarnation()
	}
	if edited(Account{Ruleset: member.rulesetName}) || slices.ContainsFunc(earlier, edited) {
		return nil
	}

	// Some fields come straight from the document.
	for i, field := range spec.Schema().Fields {
		if (field.Free || spec.IsSignal(i)) && member.Ruleset.Names(i) && len(member.Ruleset.Derived()) > 0 && member.Version.Generation > 1 {
			return nil
		}
	}

	state := &State{Members: make([]Member, len(p.desired.Members))}
	if p.stored.Shared != nil {
		state.Shared = new(pipeline.Shared)
	}

	return state
}

// commitBefore returns the state of the latest commit with at most so many rounds or, if that is
// compacted or was under other documents, of the oldest that is neither.
func (p *player) commitBefore(ctx context.Context, rounds int64) (state *State, err error) {
	s, state := p.catalog.store, &p.stored.State

	// Revisions are in the order of the rounds. Each state that the search sees is nearer to the goal than the last on its side.
	sort.Search(int(p.stored.Revision), func(i int) bool {
		var found []*mvccpb.KeyValue

		if err == nil {
			found, err = s.getAll(ctx, []string{s.stateKey(p.groupID)}, int64(i)+1)
		}
		if errors.Is(err, rpctypes.ErrCompacted) {
			err = nil

			return false
		}
		if err != nil {
			return false
		}

		commit := decodeStored(p.groupID, found[0])
		if commit.Err != nil || !commit.runsUnder(p.desired) {
			return false
		}

		if commit.Round() <= rounds || state.Round() > rounds {
			state = &commit.State
		}

		return commit.Round() > rounds
	})

	return state, err
}

// playFrom fills in the replay's rounds, unless it fails. The start may be nil.
func (p *player) playFrom(start *State, replay *Replay) error {
	if start == nil || start.Round() > p.stored.Round() {
		return errOtherDocuments
	}

	if p.end-start.Round() > replayPerRead/p.desired.RoundCost() {
		return errTooLong
	}

	run, commit := playing{player: p, state: *start}, p.stored.Round()

	if err := run.until(min(p.first, commit)); err != nil {
		return err
	}
	next := run.state

	if err := run.until(commit); err != nil {
		return err
	}
	if !bytes.Equal(p.fingerprint(&run.state), p.fingerprint(&p.stored.State)) {
		return errOtherDocuments
	}

	if err := run.until(p.end); err != nil {
		return err
	}

	replay.start = &next

	for _, round := range run.traced {
		if round.Round >= p.shown {
			replay.Rounds = append(replay.Rounds, round)
		}
		if p.acted(round.Round) || round.Round == p.end-1 {
			replay.Status.Trace = append(replay.Status.Trace, round)
		}
	}

	return nil
}

func (p *player) acted(round int64) bool {
	return slices.ContainsFunc(p.actions, func(a Action) bool { return a.Round == round })
}

// fingerprint encodes all of a state that decides later rounds, and its totals.
func (p *player) fingerprint(state *State) []byte {
	var record Record

	record.Save(state.Resume(p.desired))
	for i := range record.Members {
		record.Members[i].Period = pipeline.Period{}
	}

	return record.Encode()
}
