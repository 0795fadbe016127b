package explain

import (
	"cmp"
	"math"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/sample"
)

// Budgets, in rounds, above which a study is sampled.
const (
	longestRun          = 14 * spec.RoundsPerDay
	diagnosisBudget     = 600_000
	remedyBudget        = 54_000 // for each remedy; the default set just fits
	experimentAllowance = 100    // what a pipeline's experiments add to its own rounds

	// An environment runs whole, and these count the rounds of all its members.
	environmentsBudget = 12_000_000  // for a trial's environments together, though one is always examined
	longestWholeRun    = 150_000_000 // for one run of one environment
	kindBudget         = 6_000_000   // for the remedies of one kind
)

// roundsToExamine returns a pipeline's own rounds, or a model day if it has none, up to the limit.
func roundsToExamine(s *spec.PipelineSpec) int64 {
	return min(cmp.Or(s.Simulation.Rounds, s.Simulation.RoundsPerDay()), longestRun)
}

// sample returns as many of the trial's lone pipelines and environments as the budgets allow, each with the rounds to examine.
func (r *Result) sample(trial *bench.Trial) ([]*setup, error) {
	trial.Documents().EachSpec(func(s *spec.PipelineSpec) {
		r.effort = max(r.effort, roundsToExamine(s)+windowRounds(trial.Compiled(), s)+experimentAllowance)
	})

	lone, err := r.sampleLone(trial)

	return append(lone, r.sampleEnvironments(trial)...), err
}

// limitRounds gives a pipeline so many rounds, and notes that.
func (r *Result) limitRounds(s *spec.PipelineSpec, rounds int64) {
	r.Rounds, r.shortened = max(r.Rounds, rounds), r.shortened || rounds != s.Simulation.Rounds
	s.Simulation.Rounds = rounds
	r.length.Include(s)
}

func (r *Result) sampleLone(trial *bench.Trial) ([]*setup, error) {
	docs := trial.Lone()
	if docs.Len() == 0 {
		return nil, nil
	}

	docs.EachSpec(func(s *spec.PipelineSpec) { r.limitRounds(s, roundsToExamine(s)) })

	study, err := bench.StudyOf(trial.Ruleset(), trial.Compiled(), docs)
	if err != nil {
		return nil, err
	}

	sampled := study.Trials[0].Sample(int(diagnosisBudget / r.effort))

	setups := make([]*setup, sampled.Len())
	for i := range setups {
		setups[i] = loneSetup(sampled.Pipeline(i), trial.Compiled())
	}

	return setups, nil
}

func (r *Result) sampleEnvironments(trial *bench.Trial) (setups []*setup) {
	environments, effort := trial.Environments(), int64(1)
	for _, environment := range environments {
		effort += int64(environment.Len()) * r.effort
	}

	for _, i := range sample.Spaced(len(environments), max(1, int(int64(len(environments))*environmentsBudget/effort))) {
		s := &setup{environment: environments[i].Environment, members: trial.Members(environments[i])}
		size := int64(len(s.members))
		s.timing, s.cycleSearches = timingOf(s.members), int(max(1, min(diagnosisBudget/(size*r.effort), environmentsBudget/effort)))

		for member, m := range s.members {
			doc := &m.Document.Spec
			r.limitRounds(doc, min(roundsToExamine(doc), longestWholeRun/size))

			s.nominal = append(s.nominal, float64(doc.Simulation.Arrivals))
			if doc.Simulation.Load.Trace != nil {
				s.nominal[member] = ownArrivals(m, span{0, s.runRounds() - 1})
			}

			if trial.Owns(m.Document) {
				s.owned = append(s.owned, member)
			}
		}

		setups = append(setups, s)
	}

	return setups
}

// setupsToTry returns those on which to run remedies: about so many lone pipelines, environments
// of about ten times as many members, and always the example's. It also returns the index of that.
func (d *diagnosis) setupsToTry(most int) (setups []*setup, example int) {
	lone, members := len(d.setups)-len(d.environments), 1
	for _, e := range d.environments {
		members += len(e.members)
	}

	for _, i := range sample.Spaced(lone, most) {
		setups = append(setups, d.setups[i])
	}

	if d.example.setup.environment != nil {
		example = len(setups)
	}

	for _, i := range sample.Spaced(len(d.environments), max(1, 10*most*len(d.environments)/members)) {
		setups = append(setups, d.environments[i].setup)
	}

	for i, s := range setups {
		if s == d.example.setup {
			return setups, i
		}
	}

	setups[example] = d.example.setup

	return setups, example
}

// wilsonInterval returns the 95% confidence interval of a share p that was seen in a sample of n:
//
//	(p + z²/2n ± z × √(p(1 − p)/n + z²/4n²)) ÷ (1 + z²/n)
func wilsonInterval(p, n float64) *ShareRange {
	const z = 1.96

	middle, margin := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))

	return &ShareRange{Low: report.RoundTo(max(0, middle-margin)/(1+z*z/n), 4), High: report.RoundTo((middle+margin)/(1+z*z/n), 4)}
}
