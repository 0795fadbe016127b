package fleet

import (
	"context"
	"iter"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
)

// A node pauses between two reports for leastReportPause, or for reportPausePerTerm times its pipelines.
// That keeps reporting to a few percent of its time.
const (
	leastReportPause   = 5 * time.Second
	reportPausePerTerm = 50 * time.Microsecond
)

// It counts its series after leastSeriesPause, or after seriesPauseFactor times as long as the last count took.
const (
	leastSeriesPause  = time.Second
	seriesPauseFactor = 100
)

// A reporter sums up the session's terms for the status command, a batch per pass.
type reporter struct {
	// next counts another batch, and gives the report after the last. Between two reports it is nil.
	next func() (*store.Report, bool)
	stop func()
	// startAt is the real time of the next report.
	startAt time.Time
	// finished hands a report to storeReports.
	finished chan *store.Report
}

// continueReport does one pass's part of reporting. A small fleet needs no reports, and one in lockstep has none.
func (s *session) continueReport() {
	r := &s.reporter

	if r.next == nil {
		if s.node.inLockstep() || time.Now().Before(r.startAt) || !s.documents.NeedsReports() {
			return
		}
		r.next, r.stop = iter.Pull(s.countTerms)
	}

	if report, _ := r.next(); report != nil {
		r.stop()
		r.next, r.startAt = nil, time.Now().Add(max(leastReportPause, time.Duration(s.held)*reportPausePerTerm))

		select {
		case r.finished <- report:
		default: // etcd has not yet taken the one before
		}
	}
}

// countTerms yields nil after each batch, and then the report. Terms may begin and end in between.
func (s *session) countTerms(yield func(*store.Report) bool) {
	report, now, counted := s.documents.NewReport(), s.node.now(), 0

	for id, t := range s.terms {
		report.AddHeld(s.documents.Catalog, id, new(t.stored()), t.group, now)

		counted += len(t.members)
		if counted >= 4*pipelinesPerPass {
			if !yield(nil) {
				return
			}
			now, counted = s.node.now(), 0
		}
	}

	for id, stored := range s.parked {
		report.AddHeld(s.documents.Catalog, id, stored, nil, now)
	}

	yield(report)
}

// storeReports also stores the number of the node's series, whenever that has changed. It has a goroutine of its own,
// so that quiet rounds go on while etcd is slow.
func (s *session) storeReports(ctx context.Context) {
	if s.node.inLockstep() {
		return
	}

	recount, stored := time.After(0), -1

	for {
		select {
		case report := <-s.reporter.finished:
			if s.node.Stopped() == nil {
				s.node.troubles.note(ctx, reporting, s.ledger.PutReport(ctx, report))
			}
		case <-recount:
			began := time.Now()
			series := s.node.exporter.Series()
			recount = time.After(max(leastSeriesPause, seriesPauseFactor*time.Since(began)))

			if series != stored && s.node.Stopped() == nil {
				err := s.ledger.PutSeries(ctx, series)
				s.node.troubles.note(ctx, tellingSeries, err)

				stored = series
				if err != nil {
					stored = -1
				}
			}
		case <-ctx.Done():
			return
		}
	}
}
