package tune

import (
	"math"
	"slices"
	"strconv"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/setting"
)

// A space is the settings that a search may try.
type space interface {
	dimensions() []dimension
	// compile returns the ruleset of a point, for a case and the others of its world. It is safe for concurrent use.
	compile(p point, c *backtest.Case) (*controller.Ruleset, error)
	// recovers reports whether the autoscaler would still scale up once its pods are full. No other point is advised.
	recovers(p point) bool
	// traps says where the settings of a point are likely to surprise.
	traps(p point) []string
	// changes lists how a point differs from today's settings.
	changes(p point) []autoscaler.Change
	// edit returns the user's file with the settings of a point.
	edit(file []byte, p point) ([]byte, error)
}

// A dimension is one setting. It has some levels, in an order in which neighbours are alike.
type dimension struct {
	levels int
	// today is the level that the user has now.
	today int
	// isHeadroom says that a lower level is sure to be safer.
	isHeadroom bool
}

// A point has a level for each dimension.
type point []int

func todayOf(s space) point {
	today := point{}
	for _, d := range s.dimensions() {
		today = append(today, d.today)
	}

	return today
}

// dimensionOf adds today's value to the sorted values, and returns their dimension.
func dimensionOf[T ~int64 | ~float64](values []T, today T) (dimension, []T) {
	values = slices.Compact(slices.Sorted(slices.Values(append(values, today))))

	return dimension{levels: len(values), today: slices.Index(values, today)}, values
}

// spread returns up to count values from low to high, with so many significant digits. They are
// evenly spaced in ratio if the range is wide and positive, and otherwise in difference.
func spread(low, high float64, count, digits int) []float64 {
	values := make([]float64, count)

	for i := range values {
		share := float64(i) / float64(count-1)

		value := low*(1-share) + high*share
		if low > 0 && high > 10*low {
			value = low * math.Pow(high/low, share)
		}

		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
		values[i] = min(max(value, low), high)
	}

	return slices.Compact(values)
}

// integers returns every whole number from low to high, or a spread of them if they are many.
func integers(low, high int64) (values []int64) {
	const most = 100

	if float64(high)-float64(low) < most {
		for value := low; value <= high && value >= low; value++ {
			values = append(values, value)
		}

		return values
	}

	values = []int64{low, high}
	for _, value := range spread(float64(low), float64(high), most, 3)[1:] {
		if value < float64(high) {
			values = append(values, max(low, int64(math.Round(value))))
		}
	}

	return values
}

// checkVaried refuses a name that is none of the known ones.
func checkVaried(varied, known []string) error {
	for _, name := range varied {
		if !slices.Contains(known, name) {
			return setting.Errorf("{vary}: unknown setting %q%s", name, hint.For(name, known))
		}
	}

	return nil
}

func isVaried(varied []string, name string) bool {
	return len(varied) == 0 || slices.Contains(varied, name)
}
