package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

// replayedRounds is how many of a pipeline's latest rounds a [Replay] holds.
const replayedRounds = 300

// The reasons for which a [Replay] lacks rounds.
var (
	errOtherDocuments = errors.New("the documents have changed, and etcd keeps no earlier state under the present ones")
	errTooLong        = errors.New("that would take too long from the states that etcd keeps")
)

// A Replay is a pipeline with its latest rounds, which etcd does not store. They are run again from an earlier
// state, and count only if they give the stored reads, and the very state of the last commit.
type Replay struct {
	// Pipeline has a [Status.Trace].
	Pipeline

	// Ruleset is the one that it names. It is empty if that is missing.
	Ruleset controller.Definition
	// RulesetSince is a round from which on it has run no ruleset of another name.
	RulesetSince int64
	// Rounds are the latest, oldest first.
	Rounds []pipeline.TracedRound
	// From is the first round that is known in full. Lacking says why that is too late for some of Rounds or of the recent actions,
	// or is nil. The trace may still have the actions before it.
	From    int64
	Lacking error

	// start is where the next replay with the same inputs can begin.
	start  *State
	inputs inputs
}

// inputs are what a replay depends on, beside the stored state.
type inputs struct {
	group     ID
	version   Version
	sameRules bool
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
	// index is the pipeline's among the members.
	index  int
	result *Replay
	// The rounds from first on are wanted. Those before shown are wanted only if they took one of the recent actions.
	first, shown int64
}

func (p *player) replay(ctx context.Context, earlier *Replay) (*Replay, error) {
	replay := &Replay{Pipeline: p.pipeline(p.catalog, p.index), inputs: inputs{p.groupID, p.desired.Version, p.sameRules()}}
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

	p.result, p.shown, replay.From = replay, max(status.FirstRound, status.Round-replayedRounds), status.Round

	p.first = p.shown
	if len(status.Recent) > 0 {
		p.first = min(p.first, status.Recent[0].Round)
	}

	var cause error

	switch {
	case p.first == status.Round:
	case p.desired.Err != nil || p.desired.unfinished || !p.stored.runsUnder(p.desired):
		cause = errOtherDocuments
	case p.desired.standIn:
		cause = errTooLong
	case earlier != nil && earlier.inputs == replay.inputs && p.play(earlier.start, earlier.Status.Trace) == nil:
		cause = cmp.Or(earlier.Lacking, errTooLong)
	default:
		commit, err := p.commitBefore(ctx, max(p.first, status.Round-p.affordable()+CheckpointRounds))
		if err != nil {
			return nil, err
		}

		cause = p.playFromBest(commit)
	}

	if replay.From > p.first {
		replay.Lacking = cause
	}

	return replay, nil
}

// affordable returns how many rounds one attempt may run.
func (p *player) affordable() int64 { return replayPerRead / p.desired.RoundCost() }

// playFromBest begins at a commit or, if that is too late, at round 0. It returns why any rounds are still lacking.
func (p *player) playFromBest(commit *State) (cause error) {
	if commit.Round() <= p.first || !p.result.inputs.sameRules {
		return cmp.Or(p.play(commit, nil), errOtherDocuments)
	}

	unstarted := State{Members: make([]Member, len(p.desired.Members))}
	if p.stored.Shared != nil {
		unstarted.Shared = new(pipeline.Shared)
	}

	before := *p.result
	edited := func(m DesiredMember) bool { return m.Version.Generation > 1 }

	cause = p.play(&unstarted, nil)
	if cause == nil && p.desired.Version.Generation == 1 && !slices.ContainsFunc(p.desired.Members, edited) {
		return nil
	}

	// An edit can change rounds and leave no trace in the state. Only those of the actions stay, which were held to their stored reads.
	actions := p.result.Status.Trace
	*p.result = before

	return cmp.Or(p.play(commit, actions), cause, errOtherDocuments)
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

// play fills in the result's rounds, unless it fails. The start may be nil. Known is a trace that supplies the actions before it.
func (p *player) play(start *State, known []pipeline.TracedRound) error {
	status, commit := &p.result.Status, p.stored.Round()

	switch {
	case start == nil || start.Round() > commit:
		return errOtherDocuments
	case status.Round-start.Round() > p.affordable():
		return errTooLong
	}

	run := attempt{player: p, state: *start}

	// The next replay must be able to afford its start, after some more rounds.
	if err := run.until(min(max(p.first, status.Round-p.affordable()*3/4), commit)); err != nil {
		return err
	}
	next := run.state

	if err := run.until(commit); err != nil {
		return err
	}
	if !bytes.Equal(p.fingerprint(&run.state), p.fingerprint(&p.stored.State)) || slices.ContainsFunc(run.traced, p.readOtherwise) {
		return errOtherDocuments
	}

	if err := run.until(status.Round); err != nil {
		return err
	}

	p.result.start, p.result.From = &next, start.Round()

	for _, round := range known {
		if round.Round < start.Round() && p.acted(round.Round) {
			status.Trace = append(status.Trace, round)
		}
	}

	for _, round := range run.traced {
		if round.Round >= p.shown {
			p.result.Rounds = append(p.result.Rounds, round)
		}
		if p.acted(round.Round) || round.Round == status.Round-1 {
			status.Trace = append(status.Trace, round)
		}
	}

	return nil
}

func (p *player) acted(round int64) bool {
	return slices.ContainsFunc(p.result.Status.Recent, func(a Action) bool { return a.Round == round })
}

// readOtherwise reports whether a replayed round read anything else than is stored with its actions.
func (p *player) readOtherwise(round pipeline.TracedRound) bool {
	for _, action := range p.result.Status.ActionDetails {
		for _, stored := range action.Read {
			replayed, wasRead := round.Read[stored.Field]
			if action.Round == round.Round && wasRead && replayed != *cmp.Or(stored.Value, new(controller.Value)) {
				return true
			}
		}
	}

	return false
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
