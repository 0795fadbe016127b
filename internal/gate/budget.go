package gate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Limit is the most of a figure or, if it is relative, the greatest share by which it may exceed the baseline's.
type Limit struct {
	Figure   string  `json:"figure"`
	Most     float64 `json:"limit"`
	Relative bool    `json:"relative"`
}

// A Budget has at most one absolute and one relative limit for each figure.
type Budget []Limit

// Add reads limits such as series=+5%, which is relative, or restarts=10,series=100k,bytes=50GB,exceededShare=1%.
func (b *Budget) Add(text string, measures []Measure) error {
	for part := range strings.SplitSeq(text, ",") {
		limit, err := parseLimit(part, measures)
		if err != nil {
			return err
		}

		if slices.ContainsFunc(*b, func(l Limit) bool { return l.Figure == limit.Figure && l.Relative == limit.Relative }) {
			return fmt.Errorf("%s is limited twice", limit.Figure)
		}

		*b = append(*b, limit)
	}

	return nil
}

func parseLimit(text string, measures []Measure) (Limit, error) {
	if !strings.Contains(text, "=") {
		return Limit{}, fmt.Errorf("%q is not a limit; write them like %s=1000, with no commas in numbers", text, measures[0].Key)
	}

	name, amount, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "=")

	var keys []string

	for _, m := range measures {
		if m.Under != "" {
			continue
		}

		if strings.EqualFold(m.Key, name) {
			return m.parseLimit(amount)
		}

		keys = append(keys, m.Key)
	}

	return Limit{}, fmt.Errorf("unknown figure %q%s", name, hint.For(name, keys))
}

func (m Measure) parseLimit(amount string) (Limit, error) {
	number, isPercent := strings.CutSuffix(strings.TrimPrefix(amount, "$"), "%")
	signed, isShare := strings.IndexAny(number, "+-") == 0, m.Unit == report.UnitPercent

	most, err := m.parseAmount(number)
	if isPercent {
		most /= 100
	}

	switch {
	case err != nil || math.IsNaN(most) || math.IsInf(most, 0) || most < -1:
		return Limit{}, fmt.Errorf("%s=%s is not a limit; write it like 300, 100k, 50GB for bytes, or +5%% for a change", m.Key, amount)
	case signed != isPercent && (signed || !isShare):
		return Limit{}, fmt.Errorf("%s=%s is ambiguous; an absolute limit has no sign, "+
			"and a change from the baseline has a sign and is in percent, like %[1]s=+5%%", m.Key, amount)
	case isShare && !signed && most > 1:
		return Limit{}, fmt.Errorf("%s=%s is more than all the time; write a share like %[1]s=1%%", m.Key, amount)
	}

	return Limit{Figure: m.Key, Most: most, Relative: signed}, nil
}

func (m Measure) parseAmount(text string) (float64, error) {
	amount, err := strconv.ParseFloat(text, 64)

	switch {
	case err == nil:
		return amount, nil
	case m.Unit == report.UnitBytes:
		bytes, err := humanize.ParseBytes(text)

		return float64(bytes), err
	default: // Not humanize.ParseSI, to which 1m is a thousandth.
		return strconv.ParseFloat(strings.NewReplacer("k", "e3", "m", "e6").Replace(strings.ToLower(text)), 64)
	}
}

// A Verdict holds one limit against one figure of a subject.
type Verdict struct {
	Limit

	Used float64 `json:"used"`
	// Allowed is the most that the limit lets the figure be.
	Allowed  float64 `json:"allowed"`
	Exceeded bool    `json:"exceeded"`

	measure Measure
	before  float64
}

// IsHeld reports whether the limit is an absolute one on a measure that is [Measure.Held], and so is not for a gate.
func (l Limit) IsHeld(measures []Measure) bool {
	return !l.Relative && slices.ContainsFunc(measures, func(m Measure) bool { return m.Held && m.Key == l.Figure })
}

// judge holds the figures to the limits. What the baseline lacks counts as 0 there, so that nothing new passes unseen.
func (s *Study) judge(limits Budget, before, after Subject) ([]Verdict, error) {
	const rounding = 1e-12

	verdicts := []Verdict{}

	for _, limit := range limits {
		for _, m := range s.Measures {
			if m.Key != limit.Figure && (m.Under != limit.Figure || !limit.Relative) {
				continue
			}

			if limit.Relative && slices.Contains(after.Shared, m.Key) {
				continue
			}

			used, known := after.Figures[m.Key]
			if _, knownBefore := before.Figures[m.Key]; !known || limit.Relative && before.Figures != nil && !knownBefore {
				return nil, setting.Errorf("{budget} limits %s, which is not known for %s; give a price, or limit another figure", m.Key, after.Name)
			}

			v := Verdict{Limit: limit, Used: used, Allowed: limit.Most, measure: m, before: before.Figures[m.Key]}
			v.Figure = m.Key

			if limit.Relative {
				v.Allowed = v.before * (1 + limit.Most)
			}

			v.Exceeded = used > v.Allowed*(1+rounding)
			verdicts = append(verdicts, v)
		}
	}

	return verdicts, nil
}

// Check holds a result to absolute limits, with no baseline.
// It returns what is over the budget, and apart from that any fault in the limits.
func (s *Study) Check(result []byte, limits Budget) (over, err error) {
	subjects, err := s.Subjects(result, s.Documents)
	if err != nil {
		return nil, err
	}

	phrases, err := s.overLimits(subjects, limits)

	return (&Changes{Exceeded: phrases}).Err(), err
}

// overLimits says in words which absolute limits each subject exceeds.
func (s *Study) overLimits(subjects []Subject, limits Budget) ([]string, error) {
	phrases := []string{}

	for _, subject := range only(subjects, false) {
		verdicts, err := s.judge(limits, Subject{}, subject)
		if err != nil {
			return nil, err
		}

		phrases = append(phrases, pair{after: subject}.exceeded(verdicts)...)
	}

	return phrases, nil
}

// AddExceeded takes in the limits that the command checked itself and found exceeded, a line of over for each. Over may be nil.
func (c *Changes) AddExceeded(over error) {
	if over != nil {
		c.Passed, c.Exceeded = false, append(c.Exceeded, strings.Split(over.Error(), "\n")...)
	}
}

// Err names each limit that is exceeded, and is nil if none is.
func (c *Changes) Err() error {
	if len(c.Exceeded) > 0 {
		return errors.New("over the budget: " + strings.Join(c.Exceeded, "; "))
	}

	return nil
}

func (p pair) exceeded(verdicts []Verdict) []string {
	var phrases []string

	for _, v := range verdicts {
		amount, limit := v.measure.cell(v.Used).String(), v.limit()

		switch rate := p.after.Rate; {
		case v.Relative && v.measure.Spent:
			amount = growth(v.before, v.Used) + " (" + p.perMonth(v.measure) + ")"
		case v.Relative:
			amount = growth(v.before, v.Used)
		case v.measure.Spent:
			monthly, _ := rate.monthly(v.Used)
			amount, limit = report.Spending(v.Used, rate.Seconds, monthly), limit+" "+report.Period(rate.Seconds)
		}

		if v.Exceeded {
			phrases = append(phrases, fmt.Sprintf("%s of %s, %s where the limit is %s", v.measure.Label, p.after.Name, amount, limit))
		}
	}

	return phrases
}

func (v Verdict) limit() string {
	if v.Relative {
		return fmt.Sprintf("%+.6g%%", 100*v.Most)
	}

	return v.measure.cell(v.Most).String()
}

// growth says "+13.7%", "-2%", "unchanged" or "up from 0".
func growth(before, after float64) string {
	switch {
	case after == before:
		return "unchanged"
	case before == 0:
		return "up from 0"
	case after > before:
		return "+" + report.Percent(after/before-1).String()
	default:
		return report.Percent(after/before - 1).String()
	}
}
