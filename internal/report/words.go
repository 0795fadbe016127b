package report

import (
	"math"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Seconds writes a time to the millisecond, as Prometheus does and as a flag takes it: "15s", "1h30m", "15d".
func Seconds(seconds float64) string {
	return model.Duration(time.Duration(math.Round(seconds*1000)) * time.Millisecond).String()
}

// A Change is by how much a count rose or, below 0, fell.
type Change struct {
	Amount           float64
	Singular, Plural string
}

// By returns a [Change].
func By[N Number](amount N, singular, plural string) Change {
	return Change{Amount: float64(amount), Singular: singular, Plural: plural}
}

// Size says "12 restarts", whichever way the count went.
func (c Change) Size() string { return Quantity(math.Abs(c.Amount), c.Singular, c.Plural) }

// Changes lists those that are not 0, as in "80 more reads and 1 fewer restart".
func Changes(changes ...Change) string {
	var phrases []string

	for _, c := range changes {
		switch {
		case c.Amount > 0:
			phrases = append(phrases, strings.Replace(c.Size(), " ", " more ", 1))
		case c.Amount < 0:
			phrases = append(phrases, strings.Replace(c.Size(), " ", " fewer ", 1))
		}
	}

	return List(phrases...)
}

// RoundTo rounds to a number of decimal places.
func RoundTo(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}
