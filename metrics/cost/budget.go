package cost

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Resource is something that a budget limits.
type Resource string

// The resources, by the names that budgets use.
const (
	ResourceSeries Resource = "series" // active series
	ResourceBytes  Resource = "bytes"  // block bytes over the retention
	ResourceUSD    Resource = "usd"    // per month, at the most expensive service priced
)

// A Limit is the most of a resource that may be used.
type Limit struct {
	Resource Resource `json:"resource"`
	Most     float64  `json:"limit"`
}

// A Budget is a list of limits, at most one for each resource. As a command-line
// flag it reads series=100k,bytes=50GB,usd=300, and may be repeated.
type Budget []Limit

// Set adds the limits in text.
func (b *Budget) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		limit, err := parseLimit(part)
		if err != nil {
			return err
		}

		if slices.ContainsFunc(*b, func(l Limit) bool { return l.Resource == limit.Resource }) {
			return fmt.Errorf("%s is limited twice", limit.Resource)
		}

		*b = append(*b, limit)
	}

	return nil
}

func parseLimit(text string) (Limit, error) {
	name, amount, found := strings.Cut(text, "=")
	resource := Resource(strings.ToLower(strings.TrimSpace(name)))
	amount = strings.TrimSpace(amount)

	if !found || !slices.Contains([]Resource{ResourceSeries, ResourceBytes, ResourceUSD}, resource) {
		return Limit{}, fmt.Errorf("%q is not a limit; write them like series=100k,bytes=50GB,usd=300, with no commas in numbers", text)
	}

	most, ok := parseAmount(resource, amount)
	if !ok || !isAmount(most) {
		return Limit{}, fmt.Errorf("%s=%s is not an amount; write it like series=100k, bytes=50GB or usd=300", resource, amount)
	}

	return Limit{Resource: resource, Most: most}, nil
}

func parseAmount(resource Resource, text string) (float64, bool) {
	if resource == ResourceUSD {
		text = strings.TrimPrefix(text, "$")
	}

	if amount, err := strconv.ParseFloat(text, 64); err == nil {
		return amount, true
	}

	if resource == ResourceBytes {
		bytes, err := humanize.ParseBytes(text)

		return float64(bytes), err == nil
	}

	// Not ParseSI, to which 1m is a thousandth.
	for suffix, exponent := range map[string]string{"k": "e3", "m": "e6"} {
		if number, found := strings.CutSuffix(strings.ToLower(text), suffix); found {
			amount, err := strconv.ParseFloat(number+exponent, 64)

			return amount, err == nil
		}
	}

	return 0, false
}

// String returns the budget as Set reads it.
func (b *Budget) String() string {
	var parts []string

	for _, limit := range *b {
		parts = append(parts, string(limit.Resource)+"="+strconv.FormatFloat(limit.Most, 'f', -1, 64))
	}

	return strings.Join(parts, ",")
}

// Type names the flag's value in help.
func (*Budget) Type() string {
	return "limits"
}

// Usage is how much of each resource is used.
type Usage struct {
	Series int64
	Bytes  int64
	USD    float64
}

func (u Usage) of(resource Resource) float64 {
	switch resource {
	case ResourceSeries:
		return float64(u.Series)
	case ResourceBytes:
		return float64(u.Bytes)
	default:
		return u.USD
	}
}

// A Verdict holds one limit against what is used.
type Verdict struct {
	Limit

	Used     float64 `json:"used"`
	Exceeded bool    `json:"exceeded"`

	// ExceededAt is the least size at which the limit is exceeded, if Reach found one.
	ExceededAt int64 `json:"exceededAt,omitempty"`

	// ExceededAtResources is the least number of resources, such as pods, at which it is exceeded, where that is known.
	ExceededAtResources int64 `json:"exceededAtResources,omitempty"`
}

// Check returns a verdict for each limit. To use all of a limit is within it.
func (b Budget) Check(usage Usage) []Verdict {
	var verdicts []Verdict

	for _, limit := range b {
		used := usage.of(limit.Resource)
		verdicts = append(verdicts, Verdict{Limit: limit, Used: used, Exceeded: used > limit.Most})
	}

	return verdicts
}

// Reach returns the least size from 1 to largest whose usage exceeds the limit,
// or 0 if none does. Usage must not fall as size grows.
func (l Limit) Reach(largest int64, usageAt func(size int64) Usage) int64 {
	sizes := int(min(largest, math.MaxInt))

	within := sort.Search(sizes, func(i int) bool { return usageAt(int64(i)+1).of(l.Resource) > l.Most })
	if within == sizes {
		return 0
	}

	return int64(within) + 1
}

// format writes an amount of the resource for people to read.
func (r Resource) format(amount float64) string {
	switch r {
	case ResourceSeries:
		return humanize.Comma(round(amount)) + " series"
	case ResourceBytes:
		return humanize.BytesN(uint64(amount), 3)
	default:
		return "$" + humanize.FormatFloat("#,###.##", amount) + " per month"
	}
}

// String says how the limit stands, such as "4,200 series is over the budget of 1,000 series".
func (v Verdict) String() string {
	stands := "within"
	if v.Exceeded {
		stands = "over"
	}

	return fmt.Sprintf("%s is %s the budget of %s", v.Resource.format(v.Used), stands, v.Resource.format(v.Most))
}
