package store

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
)

const (
	// otherRulesets stands in an [Account] for rulesets whose names are not kept: the oldest of very many,
	// and one that ran under an earlier document in a record with no history. No ruleset can have this name.
	otherRulesets = "(earlier)"

	maxAccounts = 8
)

// History says under which rulesets a pipeline's rounds ran. A period ends when the
// ruleset's name changes, and when a canary of the pipeline's set begins, changes or ends.
type History struct {
	// Ruleset is that of the present period, which has all the rounds that Earlier lacks.
	Ruleset string
	// Earlier sums the periods that have ended, by ruleset, oldest first.
	Earlier []Account
}

// An Account is what a pipeline did under one ruleset.
type Account struct {
	Ruleset string          `json:"ruleset"`
	Rounds  int64           `json:"rounds"`
	Totals  pipeline.Totals `json:"totals"`
}

// A CanaryMember is what a member of a set has done since the set's canary, or either of its rulesets, last changed.
type CanaryMember struct {
	Set string `json:"set"`
	// InCanary is false for the members that keep the set's own ruleset.
	InCanary bool `json:"inCanary"`

	Account

	// WorkerRounds is the sum over those rounds of the workers that were paid for.
	WorkerRounds int64 `json:"workerRounds"`
}

// follow puts the pipeline under its documents from the round at which it stands.
// If that ends a period, it is added to the history, and the Period starts afresh.
func (m *Member) follow(desired *DesiredMember) {
	name, before := desired.rulesetName, m.presentRuleset(desired)

	if m.Round > 0 && (before != name || m.Observed.Canary != desired.Version.Canary) {
		m.History.Earlier = addAccount(m.History.Earlier, m.History.present(before, m.Round-m.FirstRound, m.Totals, m.Period))
		m.Period = pipeline.Period{}
	}

	m.Observed, m.History.Ruleset = desired.Version, name
}

// presentRuleset returns the name of the present period's ruleset, which a record of format 1 may lack.
func (l *Logbook) presentRuleset(desired *DesiredMember) string {
	switch {
	case l.History.Ruleset != "":
		return l.History.Ruleset
	case l.Observed.Generation == desired.Version.Generation:
		return desired.rulesetName
	default:
		return otherRulesets
	}
}

// present returns the account of the present period, given all that the pipeline has done.
func (h *History) present(ruleset string, rounds int64, totals pipeline.Totals, period pipeline.Period) Account {
	for _, earlier := range h.Earlier {
		rounds -= earlier.Rounds
		totals.Actions -= earlier.Totals.Actions
		totals.Restarts -= earlier.Totals.Restarts
		totals.WorkerChanges -= earlier.Totals.WorkerChanges
		totals.ExceededRounds -= earlier.Totals.ExceededRounds
		totals.Reads -= earlier.Totals.Reads
		totals.Dropped -= earlier.Totals.Dropped
		totals.PendingWorkerRounds -= earlier.Totals.PendingWorkerRounds
		totals.PeakQueue = period.PeakQueue
	}

	return Account{Ruleset: ruleset, Rounds: rounds, Totals: totals}
}

// addAccount returns a copy of accounts with one more taken in.
func addAccount(accounts []Account, more Account) []Account {
	accounts = slices.Clone(accounts)

	switch i := slices.IndexFunc(accounts, func(a Account) bool { return a.Ruleset == more.Ruleset }); {
	case more.Rounds == 0:
		return accounts
	case i >= 0:
		accounts[i].Rounds += more.Rounds
		accounts[i].Totals.Add(more.Totals)

		return accounts
	case len(accounts) < maxAccounts:
		return append(accounts, more)
	default:
		// Only the first can be otherRulesets already.
		accounts[0].Ruleset, accounts[1].Ruleset = otherRulesets, otherRulesets

		return append(addAccount(slices.Delete(slices.Clone(accounts), 1, 2), accounts[1]), more)
	}
}

// account fills ByRuleset and Canary, once Round and Totals are known.
func (s *Status) account(desired *DesiredMember, logbook *Logbook, period pipeline.Period) {
	present := logbook.History.present(logbook.presentRuleset(desired), s.Round-s.FirstRound, s.Totals, period)

	if desired.canary != nil && logbook.Observed.Canary == desired.Version.Canary {
		s.Canary = &CanaryMember{Set: desired.canary.Set, InCanary: desired.canary.InCanary, Account: present, WorkerRounds: period.WorkerRounds}
	}

	other := func(a Account) bool { return a.Rounds > 0 && a.Ruleset != desired.rulesetName }
	if other(present) || slices.ContainsFunc(logbook.History.Earlier, other) {
		s.ByRuleset = addAccount(logbook.History.Earlier, present)
	}
}

// Accounts splits the pipeline's rounds and totals among the rulesets that ran them.
func (p *Pipeline) Accounts() []Account { return p.Status.accounts(p.Spec.Ruleset) }

func (s *Status) accounts(ruleset string) []Account {
	if len(s.ByRuleset) > 0 {
		return s.ByRuleset
	}

	return []Account{{Ruleset: ruleset, Rounds: s.Round - s.FirstRound, Totals: s.Totals}}
}
