package store

import (
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
)

const (
	// simulationCost is what a round costs apart from its rules.
	simulationCost = 20

	// A reading command may spend replayPerRead on replays, and replayPerPipeline more for each pipeline.
	// The first is under a second of CPU, and the second covers a whole replay under an ordinary ruleset.
	replayPerRead     = 100_000_000
	replayPerPipeline = 1000 * CheckpointRounds

	// It compiles any ruleset that is stored in ordinaryRulesetBytes, and larger ones until they add up to
	// compileBytesPerRead, which takes about a second.
	ordinaryRulesetBytes = 16 << 10
	compileBytesPerRead  = 256 << 10

	// A round may be toleratedRounds late, within these bounds. The least is two of a node's passes, which a
	// healthy pipeline may have to wait.
	toleratedRounds = 3
	leastTolerance  = 100 * time.Millisecond
	mostTolerance   = 5 * time.Second
)

// RoundCost estimates the most work that one round can be, in the unit of [controller.Ruleset.Cost]. Nodes
// share their time by it, and readers bound their replays by it. Unlike a time, it does not depend on the load.
func RoundCost(ruleset *controller.Ruleset) int64 {
	return simulationCost + ruleset.Cost()
}

// lag returns for how long a round has been due.
func (p Pace) lag(round int64, now time.Time) time.Duration {
	return max(0, now.Sub(p.DueAt(round)))
}

// Lagging reports whether a round is later than is tolerated. It never is before the next one is due.
func (p Pace) Lagging(round int64, now time.Time) bool {
	tolerance := max(leastTolerance, min(toleratedRounds*p.Interval, mostTolerance))

	return p.lag(round, now) > max(tolerance, p.Interval)
}

// A replayBudget is the work that one reading command has spent, less what its pipelines have allowed.
type replayBudget struct {
	spent int64
	// compiled holds the large rulesets that the command may compile, and compiledBytes is their size.
	compiled      []*ruleset
	compiledBytes int
}

// mayCompile reports whether the command has time for a ruleset, which may be missing. Its answer for one never changes.
func (b *replayBudget) mayCompile(r *ruleset) bool {
	if r == nil || r.storedBytes <= ordinaryRulesetBytes || slices.Contains(b.compiled, r) {
		return true
	}

	if b.compiledBytes >= compileBytesPerRead {
		return false
	}
	b.compiled, b.compiledBytes = append(b.compiled, r), b.compiledBytes+r.storedBytes

	return true
}

// allow adds one pipeline's part to the budget.
func (b *replayBudget) allow() {
	b.spent = max(0, b.spent-replayPerPipeline)
}

// spend reports whether the budget had so much left.
func (b *replayBudget) spend(cost int64) bool {
	if b.spent+cost > replayPerRead {
		return false
	}
	b.spent += cost

	return true
}

// replay runs the quiet rounds that are due, which a holder does not write down. It stops before the first
// round that counts only once committed, or else where the budget ends; then it reports false.
func (b *replayBudget) replay(p *pipeline.Pipeline, ruleset *controller.Ruleset, due int64) (_ *pipeline.Pipeline, complete bool) {
	var outcome pipeline.Outcome

	b.allow()
	cost, ahead := RoundCost(ruleset), p.Clone()

	for !ahead.Done() && ahead.Round() < due {
		if !b.spend(cost) {
			return ahead, false
		}

		// A round cannot be undone, so the quiet ones before it are run again.
		if round := ahead.Round(); ahead.Step(&outcome) != nil || !Quiet(ahead, &outcome) {
			for p.Round() < round {
				_ = p.Step(&outcome) // it has just succeeded
			}

			return p, true
		}
	}

	return ahead, true
}

// Siblings returns how many pipelines come from the same document as one that the catalog has, itself included.
func (c *Catalog) Siblings(id ID) int {
	if set, _ := c.setOf(id.Name()); set != nil {
		return set.Document.Spec.Count
	}

	return 1
}

// Compiler returns a function that compiles a ruleset ahead of [Catalog.Desired]. Any goroutine may call it.
func (c *Catalog) Compiler(name string) func() {
	stored := c.ruleset(name)

	return func() {
		if stored != nil {
			_, _ = stored.compile() // Desired reports the error
		}
	}
}
