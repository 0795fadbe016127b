package bench

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// maxTracedRounds is the most rounds that a trace holds.
const maxTracedRounds = 50_000

// Single returns the study of just the named pipeline, which a trace can follow. Its environment still runs whole.
func (s *Study) Single(name string) (*Study, error) {
	single := &Study{Labels: s.Labels, Warnings: s.Warnings, detail: s.detail}

	for _, trial := range s.Trials {
		doc := trial.find(name)
		if doc == nil {
			continue
		}

		if rounds := doc.Spec.Simulation.Rounds; rounds > maxTracedRounds {
			return nil, setting.Errorf("%d rounds are past a trace's limit of %d; lower {rounds}", rounds, maxTracedRounds)
		}

		narrowed := trial.over([]spec.Pipeline{*doc}, nil)
		narrowed.only = name
		single.Trials = append(single.Trials, narrowed)
	}

	if len(single.Trials) == 0 {
		return nil, fmt.Errorf("unknown pipeline %q; the study has %s", name, s.describePipelines())
	}

	return single, nil
}

func (t *Trial) find(name string) *spec.Pipeline {
	if i := slices.IndexFunc(t.docs.Pipelines, func(p spec.Pipeline) bool { return p.Metadata.Name == name }); i >= 0 {
		return &t.docs.Pipelines[i]
	}

	setName, index, isMember := spec.SplitMemberName(name)

	for _, set := range t.docs.Sets {
		if isMember && set.Metadata.Name == setName && index < set.Spec.Count {
			return new(set.Member(index))
		}
	}

	return nil
}

func (s *Study) describePipelines() string {
	const most = 5

	var names []string

	for _, trial := range s.Trials {
		for _, p := range trial.docs.Pipelines {
			names = append(names, p.Metadata.Name)
		}

		for _, set := range trial.docs.Sets {
			if set.Spec.Count > 0 {
				names = append(names, set.MemberName(0)+" to "+set.MemberName(set.Spec.Count-1))
			}
		}
	}

	slices.Sort(names)

	names = slices.Compact(names)
	if len(names) > most {
		names = append(names[:most], "others")
	}

	return report.List(names...)
}
