package bench

import (
	"fmt"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// A Length is how long some pipelines run. The zero Length has none.
type Length struct {
	// rounds and seconds are the greatest.
	rounds, seconds int64
	differs         bool
}

// LengthOf returns the length of the trials' pipelines.
func LengthOf(trials ...*Trial) (length Length) {
	for _, trial := range trials {
		trial.docs.EachSpec(length.Include)
	}

	return length
}

// Include takes in another pipeline.
func (l *Length) Include(s *spec.PipelineSpec) {
	rounds, seconds := s.Simulation.Rounds, s.Simulation.Rounds*s.Simulation.RoundSeconds()

	l.differs = l.differs || l.rounds > 0 && (rounds != l.rounds || seconds != l.seconds)
	l.rounds, l.seconds = max(l.rounds, rounds), max(l.seconds, seconds)
}

// String says "1,440 rounds (1 day)", or "up to 1 day".
func (l Length) String() string {
	if l.differs {
		return "up to " + report.Span(l.seconds) // the most rounds may be another pipeline's
	}

	return fmt.Sprintf("%s (%s)", words.Rounds(l.rounds), report.Span(l.seconds))
}
