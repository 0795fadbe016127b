package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// environmentsPerPage bounds the records that a reading holds in memory.
const environmentsPerPage = 64

// An Environment is a document with its status.
type Environment struct {
	spec.Environment

	Status EnvironmentStatus `json:"status"`
}

// EnvironmentStatus is where an environment stands. The fields that [Status] has too mean the same.
type EnvironmentStatus struct {
	Round              int64                `json:"round"`
	Leader             string               `json:"leader"`
	Term               leader.Term          `json:"term"`
	ObservedGeneration int64                `json:"observedGeneration"`
	Conditions         []pipeline.Condition `json:"conditions"`
	LagSeconds         float64              `json:"lagSeconds,omitempty"`
	RoundsNotReplayed  int64                `json:"roundsNotReplayed,omitempty"`

	// Target is that of the last round. OverloadedRounds counts those in which it did not accept all that was offered.
	Target           pipeline.Target `json:"target"`
	OverloadedRounds int64           `json:"overloadedRounds"`

	Share

	// InMaintenance counts the members whose target was closed in the last round.
	InMaintenance int `json:"inMaintenance,omitempty"`
	// NeedALook counts the members that have a [Concern], and Worst names the worst of them.
	NeedALook int    `json:"needALook,omitempty"`
	Worst     string `json:"worst,omitempty"`

	// ByRuleset splits the members by the ruleset that they run now, in the order of its name.
	ByRuleset []Share `json:"byRuleset,omitempty"`
}

// A Share sums up members of an environment.
type Share struct {
	// Ruleset is empty for all the members.
	Ruleset string `json:"ruleset,omitempty"`
	Members int    `json:"members"`
	// Workers are held, and Pending are asked for and not granted, after the last round.
	Workers int64           `json:"workers"`
	Pending int64           `json:"pending"`
	Totals  pipeline.Totals `json:"totals"`
}

func (s Share) plus(member *Status) Share {
	s.Members++
	s.Workers += member.World.Workers
	s.Pending += member.World.Pending
	s.Totals.Add(member.Totals)

	return s
}

// Condition returns the condition of a type, such as [pipeline.Ready].
func (s *EnvironmentStatus) Condition(kind string) pipeline.Condition {
	return (&Status{Conditions: s.Conditions}).Condition(kind)
}

// Compare puts first the environment that needs a look more: one that is not ready, has more members that need one, or has a higher load.
func (s *EnvironmentStatus) Compare(other *EnvironmentStatus) int {
	return cmp.Or(
		cmp.Compare(s.Condition(pipeline.Ready).Status, other.Condition(pipeline.Ready).Status), // "False" comes before "True"
		cmp.Compare(other.NeedALook, s.NeedALook),
		cmp.Compare(other.Target.Load, s.Target.Load))
}

// Environments yields environments with their status, by name. It ends at the first error.
// The query's Name and Match choose among them by their own name and labels.
func (s *Store) Environments(ctx context.Context, query Query) iter.Seq2[Environment, error] {
	return func(yield func(Environment, error) bool) {
		var names []string

		catalog, err := retryRaces(ctx, func() (catalog *Catalog, err error) {
			if catalog, err = s.readCatalog(ctx, nil); err != nil {
				return nil, err
			}
			names = catalog.chooseEnvironments(query)

			return catalog, catalog.readMembersOf(ctx, names...)
		})
		if err == nil && query.Name != "" && catalog.environments[query.Name] == nil {
			err = cmp.Or(catalog.Err(), fmt.Errorf("%s %q %w", spec.KindEnvironment, query.Name, ErrNotFound))
		}
		if err != nil {
			yield(Environment{}, err)
			return
		}

		r := reading{catalog: catalog, now: query.Now}

		for page := range slices.Chunk(names, environmentsPerPage) {
			environments, err := retryRaces(ctx, func() ([]Environment, error) { return r.readEnvironments(ctx, page) })
			if err != nil {
				yield(Environment{}, fmt.Errorf("read the environments' status: %w", err))
				return
			}

			for _, environment := range environments {
				if !yield(environment, nil) {
					return
				}
			}
		}
	}
}

func (c *Catalog) chooseEnvironments(query Query) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.environments)), func(name string) bool {
		other := query.Name != "" && name != query.Name

		return other || c.Serial() == 0 || query.Match != nil && !query.Match(c.environments[name].Document.Metadata.Labels)
	})
}

func (r *reading) readEnvironments(ctx context.Context, names []string) (environments []Environment, err error) {
	ids := make([]ID, len(names))
	for i, name := range names {
		ids[i] = r.catalog.environmentID(name)
	}

	err = r.readViews(ctx, ids, func(_ ID, v *view) {
		environments = append(environments, Environment{Environment: *v.desired.Environment, Status: v.environmentStatus()})
	})

	return environments, err
}

func (v *view) environmentStatus() EnvironmentStatus {
	status := EnvironmentStatus{
		Leader: v.holder, Term: v.term, ObservedGeneration: v.stored.Observed.Generation,
		Conditions: v.conditions, LagSeconds: v.lagSeconds, RoundsNotReplayed: v.notReplayed,
	}

	var shared pipeline.Shared

	switch {
	case v.group != nil:
		shared = v.group.Shared()
	case len(v.desired.Members) == 0:
		status.ObservedGeneration = v.desired.Version.Generation // there is nothing to take up
	case v.stored.Shared != nil:
		shared = *v.stored.Shared
	}

	status.Round, status.Target, status.OverloadedRounds = shared.Round, shared.Target, shared.OverloadedRounds

	switch {
	case v.conditions != nil:
	case v.group.Done():
		status.Conditions = pipeline.NewConditions(pipeline.Ready, "Finished", fmt.Sprintf("all %d rounds are done", shared.Round))
	default:
		status.Conditions = pipeline.NewConditions(pipeline.Ready, "Running", "its members run under the latest documents")
	}

	v.sumMembers(&status)

	return status
}

func (v *view) sumMembers(status *EnvironmentStatus) {
	byRuleset, worstConcern, worst := map[string]Share{}, noConcern, Glance{}

	for i, desired := range v.desired.Members {
		member := v.status(i)
		status.Share, byRuleset[desired.rulesetName] = status.plus(&member), byRuleset[desired.rulesetName].plus(&member)

		if member.World.TargetClosed {
			status.InMaintenance++
		}

		if concern, glance := v.glance(i, &member); concern != noConcern {
			status.NeedALook++

			if cmp.Or(cmp.Compare(concern.rank(), worstConcern.rank()), compareGlances(glance, worst)) < 0 {
				worstConcern, worst = concern, glance
			}
		}
	}
	status.Worst = worst.Name

	for _, name := range slices.Sorted(maps.Keys(byRuleset)) {
		share := byRuleset[name]
		share.Ruleset = name
		status.ByRuleset = append(status.ByRuleset, share)
	}
}
