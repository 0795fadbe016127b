package pipeline

import (
	"cmp"

	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	defaultMaintenanceRounds = 30
	defaultLostWorkers       = 1
)

// strike opens the round: it applies the incidents that are due, sets the
// target's state, and appends to began the kinds that start now.
func (r *resource) strike(began []spec.IncidentKind) []spec.IncidentKind {
	simulation := &r.spec.Simulation

	for i := range simulation.Incidents {
		incident := &simulation.Incidents[i]
		if !r.isDue(incident, chance.Incident+chance.Purpose(i)) {
			continue
		}

		r.suffer(incident)

		if incident.Kind != spec.Maintenance {
			began = append(began, incident.Kind)
		}
	}

	closed := r.round < r.ClosedUntil
	for _, window := range simulation.Maintenance {
		closed = closed || window.Contains(r.round)
	}

	// Maintenance that overlaps or abuts is one incident.
	if closed && !r.TargetClosed {
		began = append(began, spec.Maintenance)
	}

	r.TargetClosed = closed

	return began
}

func (r *resource) isDue(incident *spec.Incident, purpose chance.Purpose) bool {
	if incident.At != nil {
		return spec.Window{From: *incident.At, To: *incident.At, Every: incident.Every}.Contains(r.round)
	}

	return r.dice.Between(purpose, r.round, 0, spec.RoundsPerDay*unit-1) < int64(incident.PerDay*unit)
}

func (r *resource) suffer(incident *spec.Incident) {
	switch incident.Kind {
	case spec.Maintenance:
		r.ClosedUntil = max(r.ClosedUntil, r.round+cmp.Or(incident.Rounds, defaultMaintenanceRounds))
	case spec.Crash:
		r.Running = false
		r.Migration.Failed = r.Migration.To != 0
	case spec.LostWorkers:
		r.Workers = max(0, r.Workers-cmp.Or(incident.Workers, defaultLostWorkers))
	case spec.Hang:
		r.Hung = true
	}
}
