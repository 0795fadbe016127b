package kube

import (
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/watchbill/watchbill/fleet/kube/internal/status"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

const (
	// settleTime is how soon after a change an object gets a second look, by when the nodes have taken it up.
	settleTime = time.Second
	// restPerMember spaces out the looks at a large set, whose summary reads every member.
	restPerMember = 2 * time.Millisecond
)

// A reporter writes the objects' status.
type reporter struct {
	cluster  client.StatusClient
	fleet    *store.Store
	outcomes *outcomes
	interval time.Duration
	writes   *rate.Limiter
	// rosters are by the name of the environment. Only the one worker that reports on Pipelines uses them.
	rosters map[string]roster
}

// A roster is the status of all the members of an environment. To read one member costs as much as to read them all.
type roster struct {
	taken   time.Time
	members map[string]store.Status
}

// isFresh holds for longer the more members there are, so that a large environment is not read once for each.
func (r roster) isFresh() bool {
	return time.Since(r.taken) < time.Duration(len(r.members))*restPerMember
}

// An observation is an object's status, with the conditions that are still to be stamped on it.
type observation struct {
	status     status.Status
	conditions []pipeline.Condition
	members    int // of a set or an environment
}

// reconcile writes an object's status if it differs, and when the rate allows. It returns the time until the next look.
func (r *reporter) reconcile(ctx context.Context, o object) (time.Duration, error) {
	// The outcome and the finalizer each bring another look. So an object that is Ready has its finalizer.
	result, ok := r.outcomes.of(o)
	if !ok || !controllerutil.ContainsFinalizer(o, finalizer) || o.GetDeletionTimestamp() != nil && result.state == absent {
		return 0, nil
	}

	seen := r.observe(ctx, o, result)
	if ctx.Err() != nil {
		return 0, nil // the operator is stopping, which says nothing of the object
	}

	wait := max(r.interval, time.Duration(seen.members)*restPerMember)
	if time.Since(result.changed) < settleTime {
		wait = min(wait, settleTime)
	}

	seen.status.Stamp(o.status(), o.GetGeneration(), seen.conditions)

	if changed, err := o.setStatus(seen.status); err != nil || !changed {
		return wait, err
	}

	if err := r.writes.Wait(ctx); err != nil {
		return 0, err
	}

	return wait, r.cluster.Status().Update(ctx, o.Unstructured)
}

// observe reads the status of the object's document. An obstacle takes the place of its conditions.
func (r *reporter) observe(ctx context.Context, o object, result outcome) observation {
	seen := notStored(o.key().kind)

	if result.state == present {
		switch read, err := r.read(ctx, o, result.changed); {
		case err == nil:
			seen = read
		case errors.Is(err, store.ErrNotFound):
			result.state = absent
		default:
			result.state, result.obstacle = unknown, obstacleOf(err)
		}
	}

	if result.state == unknown {
		o.readStatus(seen.status) // the last figures are the best there are
	}

	if in := result.obstacle; in != (obstacle{}) {
		if result.state == present && o.GetDeletionTimestamp() == nil {
			in.message += " (the last spec that was accepted stays in force)"
		}

		seen.conditions = pipeline.NewConditions(in.holds, in.reason, in.message)
	}

	return seen
}

func notStored(kind spec.Kind) observation {
	seen := observation{conditions: pipeline.NewConditions(pipeline.Reconciling, "NotStored", "the document is not in the store yet")}

	switch kind {
	case spec.KindRuleset:
		seen.status = &status.Ruleset{}
	case spec.KindEnvironment:
		seen.status = &status.Environment{}
	case spec.KindPipeline:
		seen.status = &status.Pipeline{}
	default:
		seen.status = &status.Set{}
	}

	return seen
}

// read returns the status of an object's document, as it was at some time since that last changed.
func (r *reporter) read(ctx context.Context, o object, changed time.Time) (observation, error) {
	switch k := o.key(); k.kind {
	case spec.KindRuleset:
		return observation{
			status:     &status.Ruleset{},
			conditions: pipeline.NewConditions(pipeline.Ready, "Stored", "the ruleset compiles, and pipelines can run under it"),
		}, nil
	case spec.KindEnvironment:
		return readEnvironment(ctx, r.fleet, k.name)
	case spec.KindPipeline:
		if member, found := r.membersOf(ctx, o.environment(), changed)[k.name]; found {
			return observePipeline(&member), nil
		}

		return readPipeline(ctx, r.fleet, k.name)
	default:
		return readSet(ctx, r.fleet, k.name)
	}
}

// membersOf returns an environment's members from a roster that was taken after a time. It returns none if they cannot all be read.
func (r *reporter) membersOf(ctx context.Context, environment string, after time.Time) map[string]store.Status {
	maps.DeleteFunc(r.rosters, func(_ string, old roster) bool { return !old.isFresh() })

	if known := r.rosters[environment]; environment == "" || known.taken.After(after) {
		return known.members
	}

	next := roster{taken: time.Now(), members: map[string]store.Status{}}

	for member, err := range r.fleet.Pipelines(ctx, store.Query{Environment: environment}) {
		if err != nil {
			return nil
		}

		next.members[member.Metadata.Name] = member.Status
	}

	r.rosters[environment] = next

	return next.members
}

func observePipeline(s *store.Status) observation {
	return observation{
		status:     &status.Pipeline{Round: s.Round, Leader: s.Leader, Term: int64(s.Term), Totals: s.Totals},
		conditions: s.Conditions,
	}
}

func readPipeline(ctx context.Context, fleet *store.Store, name string) (observation, error) {
	for p, err := range fleet.Pipelines(ctx, store.Query{Name: name}) {
		return observePipeline(&p.Status), err
	}

	return observation{}, store.ErrNotFound
}

func readEnvironment(ctx context.Context, fleet *store.Store, name string) (observation, error) {
	for e, err := range fleet.Environments(ctx, store.Query{Name: name}) {
		s := &e.Status

		return observation{
			status: &status.Environment{
				Round: s.Round, Leader: s.Leader, Term: int64(s.Term), Members: s.Members, Workers: s.Workers, Pending: s.Pending,
				LoadPercent: int64(math.Round(100 * s.Target.Load)), Connections: s.Target.Connections,
				OverloadedRounds: s.OverloadedRounds, Totals: s.Totals,
			},
			conditions: s.Conditions, members: s.Members,
		}, err
	}

	return observation{}, store.ErrNotFound
}

func readSet(ctx context.Context, fleet *store.Store, name string) (observation, error) {
	var summary status.Summary

	for member, err := range fleet.Pipelines(ctx, store.Query{Set: name}) {
		if err != nil {
			return observation{}, err
		}

		summary.Add(member.Metadata.Name, &member.Status)
	}

	return observation{status: &summary.Set, conditions: summary.Conditions(), members: summary.Set.Count}, nil
}
