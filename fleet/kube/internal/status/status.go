// Package status defines the status of each custom resource. The operator writes
// these types, and the CRDs are generated from them.
package status

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
)

// A Status is a pointer to a [Ruleset], an [Environment], a [Pipeline] or a [Set].
type Status interface {
	Stamp(previous Common, generation int64, conditions []pipeline.Condition)
}

// Common is what the status of every kind has.
type Common struct {
	// ObservedGeneration is the generation of the object that the conditions speak of.
	ObservedGeneration int64 `json:"observedGeneration"`
	// Conditions are Ready, Reconciling and Stalled, of which at most one is true.
	Conditions []metav1.Condition `json:"conditions"`
}

// Stamp sets the conditions. One whose truth is as it was keeps its time of transition.
func (c *Common) Stamp(previous Common, generation int64, conditions []pipeline.Condition) {
	c.ObservedGeneration, c.Conditions = generation, slices.Clone(previous.Conditions)

	for _, condition := range conditions {
		meta.SetStatusCondition(&c.Conditions, metav1.Condition{
			Type:               condition.Type,
			Status:             metav1.ConditionStatus(condition.Status),
			Reason:             condition.Reason,
			Message:            condition.Message,
			ObservedGeneration: generation,
		})
	}
}

// A Ruleset is ready once it has compiled and is in the store.
type Ruleset struct {
	Common `json:",inline"`
}

// A Pipeline is where a pipeline stood at the operator's last look.
type Pipeline struct {
	Common `json:",inline"`

	// Round is the number of rounds done.
	Round int64 `json:"round"`
	// Leader is the node that leads the pipeline, if one does.
	Leader string `json:"leader,omitempty"`
	// Term numbers the present period of leadership.
	Term int64 `json:"term,omitempty"`
	// Totals are over all rounds done.
	Totals pipeline.Totals `json:"totals"`
}

// An Environment is where an environment stood at the operator's last look.
type Environment struct {
	Common `json:",inline"`

	// Round is the number of rounds done.
	Round int64 `json:"round"`
	// Leader is the node that leads the environment and all its members, if one does.
	Leader string `json:"leader,omitempty"`
	// Term numbers the present period of leadership.
	Term int64 `json:"term,omitempty"`
	// Members is the number of pipelines in the store that name it.
	Members int `json:"members"`
	// Workers is the number that the members hold.
	Workers int64 `json:"workers"`
	// Pending is the number of workers that they have asked for, and that the quota has not granted.
	Pending int64 `json:"pending"`
	// LoadPercent is the items offered in the last round, in percent of those that the target could accept.
	LoadPercent int64 `json:"loadPercent"`
	// Connections is the number of ready workers that offered items in the last round.
	Connections int64 `json:"connections"`
	// OverloadedRounds counts the rounds in which the target did not accept all that was offered.
	OverloadedRounds int64 `json:"overloadedRounds"`
	// Totals are over all members: the peak queue is the greatest of theirs, and the rest are sums.
	Totals pipeline.Totals `json:"totals"`
}

// A Set sums up a set's members, and is the same size however many they are.
type Set struct {
	Common `json:",inline"`

	// Count is the number of members in the store.
	Count int `json:"count"`
	// Led is the number of members that have a leader.
	Led int `json:"led"`
	// Ready is the number of members that are Ready.
	Ready int `json:"ready"`
	// Stalled is the number of members that are Stalled.
	Stalled int `json:"stalled"`
	// Round is the number of rounds that every member has done.
	Round int64 `json:"round"`
	// Totals are over all members: the peak queue is the greatest of theirs, and the rest are sums.
	Totals pipeline.Totals `json:"totals"`
}

// A Summary gathers a [Set] from its members, one at a time.
type Summary struct {
	Set Set

	reconciling int
	// example is the first of the members that are furthest from ready.
	example struct {
		name      string
		rank      int
		condition pipeline.Condition
	}
}

// Add counts a member.
func (s *Summary) Add(name string, member *store.Status) {
	if s.Set.Count == 0 || member.Round < s.Set.Round {
		s.Set.Round = member.Round
	}

	s.Set.Count++
	s.Set.Totals.Add(member.Totals)

	if member.Leader != "" {
		s.Set.Led++
	}

	rank := 1 // not ready, and nothing under way

	switch holding(member.Conditions) {
	case pipeline.Ready:
		s.Set.Ready++
		rank = 0
	case pipeline.Reconciling:
		s.reconciling++
		rank = 2
	case pipeline.Stalled:
		s.Set.Stalled++
		rank = 3
	}

	if rank > s.example.rank {
		s.example.name, s.example.rank, s.example.condition = name, rank, member.Conditions[0]
	}
}

// Conditions make a set Stalled if any member is, and Ready if all are. They name a member that is not.
func (s *Summary) Conditions() []pipeline.Condition {
	if s.Set.Ready == s.Set.Count {
		return pipeline.NewConditions(pipeline.Ready, "MembersReady", fmt.Sprintf("%d of %[1]d members are ready", s.Set.Count))
	}

	holds := ""

	switch {
	case s.Set.Stalled > 0:
		holds = pipeline.Stalled
	case s.reconciling > 0:
		holds = pipeline.Reconciling
	}

	message := fmt.Sprintf("%d of %d members are ready; %s: %s", s.Set.Ready, s.Set.Count, s.example.name, s.example.condition.Message)

	return pipeline.NewConditions(holds, s.example.condition.Reason, message)
}

// holding returns the type of the condition that is true, or "" if none is.
func holding(conditions []pipeline.Condition) string {
	for _, condition := range conditions {
		if condition.Status == string(metav1.ConditionTrue) {
			return condition.Type
		}
	}

	return ""
}
