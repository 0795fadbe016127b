package reduce

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/replay"
)

// An AlertLoss compares the alerts on reduced data with those on the full data.
type AlertLoss struct {
	AlertCounts

	// AtRisk counts the Rules that have a Risk.
	AtRisk int `json:"atRisk"`

	// PossibleDelaySeconds is how late a longer interval can make an alert, whatever happened in the replay.
	PossibleDelaySeconds float64 `json:"possibleDelaySeconds"`

	// Rules are those that lose anything.
	Rules []RuleLoss `json:"rules,omitempty"`
}

// AlertCounts count firing periods, one for each set of labels.
type AlertCounts struct {
	Missed int `json:"missed"`
	Late   int `json:"late"`
	False  int `json:"false"`

	// Flapping counts the times that an alert resolved and fired again while it should have stayed.
	Flapping int `json:"flapping"`

	// The delays are those of the Late.
	MeanDelaySeconds float64 `json:"meanDelaySeconds"`
	MaxDelaySeconds  float64 `json:"maxDelaySeconds"`
}

// A RuleLoss is what one alerting rule loses.
type RuleLoss struct {
	Name string `json:"name"`
	AlertCounts

	// Risk says why the rule could miss an incident that the replay did not hold.
	Risk string `json:"risk,omitempty"`
}

func (c *AlertCounts) add(other AlertCounts) {
	if late := float64(c.Late + other.Late); late > 0 {
		c.MeanDelaySeconds = (c.MeanDelaySeconds*float64(c.Late) + other.MeanDelaySeconds*float64(other.Late)) / late
	}

	c.MaxDelaySeconds = max(c.MaxDelaySeconds, other.MaxDelaySeconds)
	c.Missed += other.Missed
	c.Late += other.Late
	c.False += other.False
	c.Flapping += other.Flapping
}

func (l AlertLoss) keeps(maxDelay time.Duration) bool {
	return l.Missed+l.False+l.Flapping+l.AtRisk == 0 && max(l.MaxDelaySeconds, l.PossibleDelaySeconds) <= maxDelay.Seconds()
}

func (s *study) compareAlerts(p plan, all []reduced, outcomes []replay.Outcome) AlertLoss {
	var loss AlertLoss

	removed := p.without
	for _, t := range all {
		removed = append(slices.Clip(removed), t.removed...)
	}
	removed = slices.Compact(slices.Sorted(slices.Values(removed)))

	for _, a := range s.full.alerts {
		found := RuleLoss{Name: a.name, Risk: s.risk(a, p, all)}

		if a.rule >= 0 {
			// A firing period can move by a scrape and an evaluation and still be the same one.
			slack := s.interval(p) + cmp.Or(a.interval, s.EvaluationInterval)
			found.AlertCounts = compareEpisodes(a.periods, outcomes[a.rule].Episodes, removed, slack.Milliseconds())

			if err := outcomes[a.rule].Err; err != nil && s.full.outcomes[a.rule].Err == nil {
				found.Risk = "fails: " + err.Error()
			}
		}

		loss.PossibleDelaySeconds = max(loss.PossibleDelaySeconds, s.possibleDelay(a, p).Seconds())

		if found != (RuleLoss{Name: a.name}) {
			loss.Rules = append(loss.Rules, found)
		}
	}

	loss.Rules = append(loss.Rules, unclearUses(p, all)...)

	for _, rule := range loss.Rules {
		loss.add(rule.AlertCounts)

		if rule.Risk != "" {
			loss.AtRisk++
		}
	}

	return loss
}

// A candidate is a firing period on the reduced data, and the alert of the full data that it stands for.
type candidate struct {
	replay.Episode

	claimed bool
	owner   labels.Labels
}

// compareEpisodes pairs firing periods that overlap and have the same labels, but for
// those taken off. One reduced alert stands for only one of the full alerts that it merges.
func compareEpisodes(full, after []replay.Episode, removed []string, slack int64) AlertCounts {
	var counts AlertCounts

	byLabels := map[string][]*candidate{}
	for _, episode := range after {
		key := string(episode.Labels.BytesWithoutLabels(nil, removed...))
		byLabels[key] = append(byLabels[key], &candidate{Episode: episode})
	}

	for _, episode := range full {
		candidates := byLabels[string(episode.Labels.BytesWithoutLabels(nil, removed...))]

		matches := claim(candidates, episode, 0)
		if len(matches) == 0 {
			matches = claim(candidates, episode, slack)
		}
		if len(matches) == 0 {
			counts.Missed++
			continue
		}

		counts.Flapping += len(matches) - 1
		if delay := float64(matches[0].From-episode.From) / 1000; delay > 0 {
			counts.add(AlertCounts{Late: 1, MeanDelaySeconds: delay, MaxDelaySeconds: delay})
		}
	}

	for _, candidates := range byLabels {
		for _, c := range candidates {
			if !c.claimed {
				counts.False++
			}
		}
	}

	return counts
}

// claim returns the candidates that stand for an episode. With slack, that is
// the first one nearby that stands for no other.
func claim(candidates []*candidate, episode replay.Episode, slack int64) []*candidate {
	var matches []*candidate

	for _, c := range candidates {
		if c.From > episode.To+slack {
			break
		}
		if c.To < episode.From-slack || !within(c.Labels, episode.Labels) || c.claimed && (slack > 0 || !labels.Equal(c.owner, episode.Labels)) {
			continue
		}

		c.claimed, c.owner = true, episode.Labels
		matches = append(matches, c)

		if slack > 0 {
			break
		}
	}

	return matches
}

// within reports whether whole has every label of part.
func within(part, whole labels.Labels) bool {
	all := true
	part.Range(func(label labels.Label) { all = all && whole.Get(label.Name) == label.Value })

	return all
}
