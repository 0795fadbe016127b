package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// mostReadWhole is the largest fleet whose every pipeline [Store.QuickSummary] reads.
const mostReadWhole = 10_000

// reportLifetime is well above the longest pause between two reports. A node whose report is older hangs, or cannot write.
const reportLifetime = 2 * time.Minute

var errUnreported = errors.New("a node has no report yet")

// NeedsReports tells whether the fleet is so large that [Store.QuickSummary] asks for its nodes' reports.
func (c *Catalog) NeedsReports() bool {
	return c.count() > mostReadWhole
}

// QuickSummary is [Store.Summary] in a time that does not grow with the fleet. Above 10,000 pipelines it adds
// up the nodes' reports, if there are nodes and none has stopped reporting. A pipeline that is in no report then counts as
// leaderless, and its rounds are left out.
func (s *Store) QuickSummary(ctx context.Context) (*Summary, error) {
	return retryRaces(ctx, func() (*Summary, error) {
		members, reports, err := s.readReports(ctx)
		if err != nil {
			return nil, err
		}

		fleet, err := s.readExtent(ctx, reports)
		if err != nil {
			return nil, err
		}

		// A node that has just joined, or whose fleet has just grown, gets a moment to store its first report.
		if fleet.Pipelines > mostReadWhole && slices.Contains(reports, nil) {
			_, err = retryFor(ctx, time.Second, func() (_ any, err error) {
				if members, reports, err = s.readReports(ctx); err == nil && slices.Contains(reports, nil) {
					return nil, errUnreported
				}

				return nil, backoff.Permanent(err)
			})
		}

		isStale := func(r *Report) bool { return r != nil && time.Since(r.Began) > reportLifetime }

		switch {
		case err != nil && !errors.Is(err, errUnreported):
			return nil, err
		case fleet.Pipelines <= mostReadWhole || len(members) == 0 || slices.ContainsFunc(reports, isStale):
			return s.Summary(ctx)
		default:
			return s.sumReports(ctx, fleet, members, reports)
		}
	})
}

// readReports returns the members, and each one's report or else nil.
func (s *Store) readReports(ctx context.Context) ([]leader.Peer, []*Report, error) {
	members, values, _, err := s.readNodes(ctx, reportsFolder)
	if err != nil {
		return nil, nil, fmt.Errorf("read the nodes' reports: %w", err)
	}

	reports := make([]*Report, len(members))
	for i, value := range values {
		if json.Unmarshal(value.GetValue(), &reports[i]) != nil {
			reports[i] = nil
		}
	}

	return members, reports, nil
}

// readExtent takes a report's word, unless the documents have changed since. Then it has to read the sets and the environments.
func (s *Store) readExtent(ctx context.Context, reports []*Report) (extent, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.headerKey()))
	if err != nil {
		return extent{}, fmt.Errorf("read the documents: %w", err)
	}

	catalog := s.NewCatalog()
	catalog.putAll(response.Get().Kvs)

	for _, r := range reports {
		if r != nil && r.Fleet.Serial != 0 && r.Fleet.Serial == catalog.Serial() {
			return r.Fleet, nil
		}
	}

	if catalog, err = s.readCatalog(ctx, nil); err != nil {
		return extent{}, err
	}

	stored, err := catalog.countStored(ctx)
	fleet := extent{Serial: catalog.Serial(), Pipelines: stored + catalog.count(), Environments: len(catalog.environments)}

	return fleet, cmp.Or(err, catalog.Err())
}

func (s *Store) sumReports(ctx context.Context, fleet extent, members []leader.Peer, reports []*Report) (*Summary, error) {
	var (
		older    []string
		reported int
	)
	sum, held := s.NewCatalog().NewReport(), map[leader.MemberID]int{}

	for i, member := range members {
		if reports[i] == nil {
			continue
		}

		held[member.ID] = sum.merge(reports[i], member.Name)
		reported += held[member.ID]

		if reports[i].isOlder() {
			older = append(older, member.Name)
		}
	}

	unreported := max(0, fleet.Pipelines-reported)
	rest := Tally{Reconciling: unreported, Leaderless: unreported}
	if len(held) < len(members) {
		rest.ReadsUnknown = unreported
	}

	if unreported > 0 {
		sum.addTrouble(Trouble{Reason: reasonNoLeader, Pipelines: unreported, Message: "no node has reported yet that it leads them"})
		sum.addAttention(Attention{Reason: ConcernNoLeader, Pipelines: unreported})
	}

	summary, err := s.summaryOf(ctx, sum, nodesByName(members, held))
	if err != nil {
		return nil, err
	}

	slices.Sort(older)
	summary.Tally = summary.plus(rest)
	summary.Pipelines, summary.EnvironmentCount, summary.OlderNodes = fleet.Pipelines, fleet.Environments, older
	summary.ReportAgeSeconds = new(float64(time.Since(sum.Began).Milliseconds()) / 1000)
	summary.ReportsBehind = reported != fleet.Pipelines ||
		slices.ContainsFunc(reports, func(r *Report) bool { return r == nil || !r.isOlder() && r.Fleet.Serial != fleet.Serial })
	summary.Environments, err = s.withDocuments(ctx, sum.Environments)

	return summary, err
}

// withDocuments returns, by name, those of the environments that still exist.
func (s *Store) withDocuments(ctx context.Context, reported []namedStatus) (environments []Environment, err error) {
	// One that has just moved is in the reports of two nodes.
	slices.SortStableFunc(reported, func(a, b namedStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Status.Term, a.Status.Term))
	})
	reported = slices.CompactFunc(reported, func(a, b namedStatus) bool { return a.Name == b.Name })

	keys := make([]string, len(reported))
	for i := range reported {
		keys[i] = s.documentKey(spec.KindEnvironment, reported[i].Name)
	}

	found, err := s.getAll(ctx, keys, 0)
	if err != nil {
		return nil, fmt.Errorf("read the environments: %w", err)
	}

	catalog := s.NewCatalog()
	catalog.putAll(found)

	for i := range reported {
		if stored := catalog.environments[reported[i].Name]; stored != nil {
			environments = append(environments, Environment{Environment: stored.Document, Status: reported[i].Status})
		}
	}

	return environments, catalog.Err()
}
