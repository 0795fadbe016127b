package cost

import (
	"fmt"
	"math"
	"sort"

	"github.com/dustin/go-humanize"

	"github.com/watchbill/watchbill/internal/gate"
)

// A Resource is something that a budget limits.
type Resource string

// The resources, by the names that budgets use.
const (
	ResourceSeries Resource = "series" // active series
	ResourceBytes  Resource = "bytes"  // block bytes over the retention
	ResourceUSD    Resource = "usd"    // per month, at the most expensive service priced
)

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

// A Verdict holds one absolute limit against what is used.
type Verdict struct {
	Resource Resource `json:"resource"`
	Most     float64  `json:"limit"`
	Used     float64  `json:"used"`
	Exceeded bool     `json:"exceeded"`

	// ExceededAt is the least size at which the limit is exceeded, if Reach found one.
	ExceededAt int64 `json:"exceededAt,omitempty"`

	// ExceededAtResources is the least number of resources, such as pods, at which it is exceeded, where that is known.
	ExceededAtResources int64 `json:"exceededAtResources,omitempty"`
}

// Check returns a verdict for each of the budget's absolute limits on a resource. To use all of a limit is within it.
func (u Usage) Check(budget gate.Budget) []Verdict {
	var verdicts []Verdict

	for _, limit := range budget {
		if limit.IsHeld(Measures()) {
			resource := Resource(limit.Figure)
			used := u.of(resource)
			verdicts = append(verdicts, Verdict{Resource: resource, Most: limit.Most, Used: used, Exceeded: used > limit.Most})
		}
	}

	return verdicts
}

// Reach returns the least size from 1 to largest whose usage exceeds the limit,
// or 0 if none does. Usage must not fall as size grows.
func (v Verdict) Reach(largest int64, usageAt func(size int64) Usage) int64 {
	sizes := int(min(largest, math.MaxInt))

	within := sort.Search(sizes, func(i int) bool { return usageAt(int64(i)+1).of(v.Resource) > v.Most })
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

// Exceeded describes each limit that is exceeded.
func Exceeded(verdicts []Verdict) (limits []string) {
	for _, verdict := range verdicts {
		if verdict.Exceeded {
			limits = append(limits, verdict.String())
		}
	}

	return limits
}
