package store

import (
	"slices"
	"time"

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

// RoundCost estimates the most work that one round of a group with no Err can be, in the unit of [controller.Ruleset.Cost].
// Nodes share their time by it, and readers bound their replays by it. Unlike a time, it does not depend on the load.
func (d *Desired) RoundCost() (cost int64) {
	for i := range d.Members {
		cost += simulationCost + d.Members[i].Ruleset.Cost()
	}

	return cost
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

// allow adds the part of one group, of so many pipelines, to the budget.
func (b *replayBudget) allow(pipelines int) {
	b.spent = max(0, b.spent-replayPerPipeline) - int64(pipelines-1)*replayPerPipeline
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
func (b *replayBudget) replay(id ID, desired *Desired, group *pipeline.Group, due int64) (_ *pipeline.Group, complete bool) {
	var outcome pipeline.Outcome

	b.allow(group.Len())
	cost, ahead, quiet := desired.RoundCost(), group.Clone(), true
	observe := func(i int, o *pipeline.Outcome) { quiet = quiet && Quiet(id, ahead.Member(i), o) }

	for !ahead.Done() && ahead.Round() < due {
		if !b.spend(cost) {
			return ahead, false
		}

		// A round cannot be undone, so the quiet ones before it are run again.
		round := ahead.Round()
		if err := ahead.Step(&outcome, observe); err != nil || !quiet {
			for group.Round() < round {
				_ = group.Step(&outcome, nil) // it has just succeeded
			}

			return group, true
		}
	}

	return ahead, true
}

// Siblings returns how many pipelines come from the same document as a group that the catalog has, itself included.
// An environment counts as one.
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
