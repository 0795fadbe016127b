package sources

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// findExternal finds out which of the matchers' labels may be added after relabelling, as external labels are.
// A store does not say. But a server adds one to all its series, so a label that some series of a job lack is none.
func (s *Source) findExternal(ctx context.Context, stored promdata.Source) error {
	info := stored.Info()
	s.external, s.perhapsExternal = info.External, map[string][]string{}

	for _, matcher := range s.Matchers {
		name := matcher.Name
		if !drops.CanBeExternal(name) || matcher.Matches("") || slices.Contains(s.external, name) {
			continue
		}
		if s.Configuration != nil && s.Configuration.Global.ExternalLabels[name] == "" {
			continue
		}

		jobs, err := jobsThatAlwaysHave(ctx, stored, info, name)
		if err != nil {
			return err
		}

		for job := range jobs {
			s.perhapsExternal[job] = append(s.perhapsExternal[job], name)
		}
	}

	return nil
}

var errNoneLeft = errors.New("no job is left")

// jobsThatAlwaysHave returns those of the audited job labels whose scraped series all have a label, inside the selection or not.
func jobsThatAlwaysHave(ctx context.Context, stored promdata.Source, info promdata.Info, name string) (map[string]bool, error) {
	jobs := map[string]bool{}
	for key := range info.Scrapes {
		jobs[key.Job] = true
	}

	without := promdata.Recently(info.To, labels.Selector{
		promdata.AnyOf(model.JobLabel, slices.Collect(maps.Keys(jobs))), labels.MustNewMatcher(labels.MatchEqual, name, ""),
	})

	// The store's own rules write series without it.
	err := stored.List(ctx, without, func(series labels.Labels) error {
		if metric := series.Get(model.MetricNameLabel); promdata.IsScraped(metric) || metric == promdata.UpMetric {
			delete(jobs, series.Get(model.JobLabel))
		}
		if len(jobs) == 0 {
			return errNoneLeft
		}

		return nil
	})
	if errors.Is(err, errNoneLeft) {
		err = nil
	}

	return jobs, err
}
