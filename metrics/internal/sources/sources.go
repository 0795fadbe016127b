// Package sources opens somebody's series together with the evidence of what reads them.
// If the series may be incomplete, so is the evidence, and no advice rests on it.
package sources

import (
	"context"
	"errors"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// A Source is inputs whose evidence has been read.
type Source struct {
	// Matchers are those of Inputs.Match.
	Matchers labels.Selector
	Queries  *queries.Set

	// Targets are known from Read on, and only if the server scrapes.
	Targets map[promdata.TargetKey][]promapi.Target

	// Configuration is nil unless the server has targets and shows it.
	Configuration *Configuration

	inputs audit.Inputs

	// guessed is set for each pool that is a guess at a job_name.
	guessed map[string]bool

	// scrapes is empty under a selector, which hides part of a scrape. honouring and setters are worked out from it.
	scrapes   promdata.Scrapes
	honouring []string
	setters   []setter

	external        []string
	perhapsExternal map[string][]string // by job label
}

// Open reads the evidence. It reads no series, so a fault in the evidence is found before the long work.
func Open(ctx context.Context, inputs audit.Inputs, prices cost.Prices) (*Source, error) {
	s := &Source{inputs: inputs, Targets: map[promdata.TargetKey][]promapi.Target{}, guessed: map[string]bool{}}

	var err error

	if inputs.Match != "" {
		if s.Matchers, err = queries.Parser().ParseMetricSelector(inputs.Match); err != nil {
			return nil, setting.Errorf("{match} %s is not a selector like %s: %w", inputs.Match, `'{job="api"}'`, err)
		}
	}

	if s.Queries, err = queries.Gather(ctx, inputs); err != nil {
		return nil, err
	}

	s.Queries.OnGoogle = s.Queries.OnGoogle || prices.AllBillDistributions()

	return s, nil
}

// Read opens the server or the data folders for as long as read runs.
func (s *Source) Read(ctx context.Context, read func(promdata.Source) error) error {
	stored, err := s.open(ctx)
	if err != nil {
		return err
	}

	err = read(observed{stored, s.Queries})
	if err == nil && len(s.Matchers) > 0 {
		err = s.findExternal(ctx, stored)
	} else {
		s.scrapes = stored.Info().Scrapes
		s.honouring = s.scrapes.Honouring()
		s.inferHonouring()
	}

	if err == nil {
		err = s.findSigns(ctx, stored)
	}
	if stored.Info().Partial {
		s.Queries.MarkPartial()
	}

	return errors.Join(err, stored.Close())
}

func (s *Source) open(ctx context.Context) (promdata.Source, error) {
	in := s.inputs
	if in.Server == nil {
		return promdata.OpenFolder(in.At, in.Paths...)
	}

	server, err := promdata.OpenServer(ctx, in.Server, in.At, in.Progress)
	if err != nil {
		return nil, err
	}

	s.readJobs(ctx)

	return server, nil
}
