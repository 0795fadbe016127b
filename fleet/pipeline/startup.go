package pipeline

import "slices"

// A Cohort is the workers that were added in one round and are still starting.
type Cohort struct {
	Workers int64 `json:"workers"`
	// ReadyAt is the first round in which they work.
	ReadyAt int64 `json:"readyAt"`
}

// resize changes the number of workers that are asked for. Those that are pending are the first to go, and new ones wait behind them.
// Otherwise it acts at once, as if there were no quota: see [resource.keepWithin].
func (r *resource) resize(workers int64) {
	if r.Pending > 0 && workers >= r.Workers {
		r.Pending = workers - r.Workers

		return
	}

	r.Pending = 0
	r.hold(workers)
}

// hold changes the number of workers that are held. New ones have to start, and those still starting are the first to go.
func (r *resource) hold(workers int64) {
	switch added := workers - r.Workers; {
	case added < 0:
		r.Starting = max(0, r.Starting+added)
		r.stillStarting = min(r.stillStarting, r.Starting)
	case r.spec.Simulation.Startup > 0:
		r.Starting += added
	}

	r.Workers = workers
}

// keepWithin makes pending the workers beyond those that the member held when its controller began to decide.
func (r *resource) keepWithin(held int64) {
	if r.Workers > held {
		r.Pending += r.Workers - held
		r.hold(held)
	}
}

// grant starts some of the pending workers, in a round that is committed.
func (p *Pipeline) grant(workers int64) {
	p.world.Workers += workers
	p.world.Pending -= workers

	x := p.realism
	if x == nil || x.startup == 0 {
		return
	}

	p.world.Starting += workers

	if last := len(x.starting) - 1; last >= 0 && x.starting[last].ReadyAt == p.round+x.startup {
		x.starting[last].Workers += workers
	} else {
		x.starting = append(x.starting, Cohort{Workers: workers, ReadyAt: p.round + x.startup})
	}
}

// finishStarting makes ready the workers whose round has come.
func (r *resource) finishStarting() {
	for _, cohort := range r.pipeline.realism.starting {
		if cohort.ReadyAt > r.pipeline.round {
			return
		}

		r.change()
		r.Starting -= cohort.Workers
		r.stillStarting -= cohort.Workers
	}
}

// settleStarting brings the cohorts into line with what the round did to the workers.
func (x *realism) settleStarting(r *resource) {
	round, left, kept := r.pipeline.round, r.stillStarting, x.starting[:0]

	// The oldest are kept, since the newest are removed first.
	for _, cohort := range x.starting {
		if cohort.ReadyAt > round && left > 0 {
			cohort.Workers = min(cohort.Workers, left)
			left -= cohort.Workers
			kept = append(kept, cohort)
		}
	}

	if added := r.Starting - r.stillStarting; added > 0 {
		kept = append(kept, Cohort{Workers: added, ReadyAt: round + x.startup})
	}

	x.starting = kept
}

// resumeStarting lets no worker take longer than the present start-up time from now.
func (x *realism) resumeStarting(p *Pipeline, saved []Cohort) {
	latest, listed := p.round-1+x.startup, int64(0)

	x.starting = slices.Clone(saved)
	for i := range x.starting {
		x.starting[i].ReadyAt = min(x.starting[i].ReadyAt, latest)
		listed += x.starting[i].Workers
	}

	// A snapshot that was made of a World alone has no cohorts.
	if listed != p.world.Starting {
		x.starting = append(x.starting[:0], Cohort{Workers: p.world.Starting, ReadyAt: latest})
	}
}
