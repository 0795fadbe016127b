package tune

import (
	"cmp"
	"strings"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Tuning is the result of a search.
type Tuning struct {
	// While one of Gaps is open, the rest is a measurement and no advice.
	Gaps gap.List `json:"gaps"`

	Name     string  `json:"name"`
	MaxShort float64 `json:"maxShort"`
	Seed     uint64  `json:"seed"`
	// Candidates is the number of settings tried.
	Candidates int `json:"candidates"`

	Current *Setting `json:"current"`
	// Best is the safest of the cheapest that are within the limit in every world.
	// It is Current if nothing beats that, and nil if nothing is within the limit.
	Best     *Setting `json:"best"`
	Improved bool     `json:"improved"`
	// MonthlySaving is that of Best, and is zero unless Improved.
	MonthlySaving Saving `json:"monthlySaving"`
	// Frontier holds settings that no other of them beats in both cost and worst time short, the cheapest first.
	Frontier []*Setting `json:"frontier"`
	// TurnedDown counts the finalists that missed the limit where the search had not looked, and Unsettled the settings that did not settle.
	TurnedDown int `json:"turnedDown"`
	Unsettled  int `json:"unsettled"`
	// SawHeldOut says that the last third turned a finalist down, and that the search then went on with it.
	SawHeldOut bool `json:"sawHeldOut"`

	// Workload, HeldOutFrom, Fidelity and Worlds are those of a recorded history. Pipelines is the size of a fleet.
	Workload    *backtest.Workload `json:"workload,omitempty"`
	HeldOutFrom time.Time          `json:"heldOutFrom,omitzero"`
	Fidelity    *backtest.Fidelity `json:"fidelity,omitempty"`
	Worlds      []backtest.World   `json:"worlds,omitempty"`
	Pipelines   int                `json:"pipelines,omitempty"`
	// Environments counts those that the fleet is in, and Neighbours their members that run other rulesets.
	Environments int `json:"environments,omitempty"`
	Neighbours   int `json:"neighbours,omitempty"`
	// Spared names the neighbours for whose sake settings were passed over.
	Spared []string `json:"spared,omitempty"`
	// Traps are those of today's manifest, and NewTraps those that only the best has.
	Traps    []string `json:"traps"`
	NewTraps []string `json:"newTraps"`
	Warnings []string `json:"warnings"`

	subject *Subject
	space   space
	// line is where the manifest starts in its file.
	line int
	// winner is nil unless Improved.
	winner point
	// obstacle is a sentence on what keeps today's settings, or every setting, from holding. It may be empty.
	obstacle string
	charts   []report.Chart
}

// A Setting is some changes to today's settings, and their expected figures on the last third. USDPerMonth is at the rate of the saving.
type Setting struct {
	Changes []autoscaler.Change `json:"changes"`

	backtest.Figures

	Worst   Worst           `json:"worst"`
	Verdict explain.Verdict `json:"verdict"`
	// Tuning has the expected figures on the first two thirds.
	Tuning backtest.Figures `json:"tuning"`

	// rated has, for each world, the cost of a month at the rate of
	// a whole history, or of a fleet's last third, since its first rounds are a start.
	rated []backtest.Cost
}

func (s *Setting) ratedHours() float64 { return s.rated[len(s.rated)-1].ReplicaHours }

// Worst is the worst that a setting did in any world.
type Worst struct {
	// Cost is the highest of the last third.
	backtest.Cost

	// ShortShare is the highest of any third, and World names where that was.
	ShortShare float64 `json:"shortShare"`
	World      string  `json:"world"`
	// Neighbour names the Pipeline or set under another ruleset whose share that is, if the setting leaves one worse off than today's does.
	Neighbour string `json:"neighbour,omitempty"`

	world, third int
}

// A Saving is what a setting saves in 30 days. It is negative if safety costs more.
type Saving struct {
	backtest.Cost

	// Share is of today's replica-hours.
	Share float64 `json:"share"`
	// Least is the saving in the world in which it is smallest.
	Least backtest.Cost `json:"least"`
}

func savingOf(best, today *Setting) (s Saving) {
	for world, before := range today.rated {
		after := best.rated[world]

		s.Cost = backtest.Cost{ReplicaHours: before.ReplicaHours - after.ReplicaHours}
		if before.USD != nil {
			s.USD = new(*before.USD - *after.USD)
		}

		if world == 0 || s.ReplicaHours < s.Least.ReplicaHours {
			s.Least = s.Cost
		}
	}

	if hours := today.ratedHours(); hours > 0 {
		s.Share = 1 - best.ratedHours()/hours
	}

	return s
}

// setGaps takes the waivers, of which one may name the result as a cluster's gaps do.
func (t *Tuning) setGaps(gaps gap.List, waivers []string) {
	t.Gaps = gaps

	for _, id := range waivers {
		t.Gaps.Waive(strings.TrimSuffix(id, ":"+t.Name))
	}
}

// isAdvice reports whether the search has a change to advise.
func (t *Tuning) isAdvice() bool { return t.Improved && len(t.Gaps.Open()) == 0 }

// Err returns an error if no setting is within the limit.
func (t *Tuning) Err() error {
	if t.Best != nil {
		return nil
	}

	return setting.Errorf("no setting that was tried is within {max short} %s, and settles", report.Percent(t.MaxShort))
}

// Cautions returns the warnings.
func (t *Tuning) Cautions() []string { return t.Warnings }

// Edited returns the tuned file with the best settings. It fails while a gap is open, and if there are none.
func (t *Tuning) Edited() ([]byte, error) {
	if err := cmp.Or(t.Gaps.Err(), t.Err()); err != nil {
		return nil, err
	}

	return t.subject.edited(t)
}
