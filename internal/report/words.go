package report

import (
	"fmt"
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

// List joins items as a sentence does: "a", "a and b", "a, b and c".
func List(items ...string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}

	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Moment writes a time to the minute, in UTC.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// MoreOrFewer compares a count with a baseline, as in "20% more bytes". Within 0.05% they are "as many".
func MoreOrFewer[N Number](count, baseline N, plural string) string {
	switch change := math.Round((float64(count)/float64(baseline)-1)*1000) / 1000; {
	case count == baseline || change == 0:
		return "as many " + plural
	case baseline == 0:
		return Count(count).String() + " " + plural + " instead of none"
	case count == 0:
		return "no " + plural
	case change < 0:
		return Percent(-change).String() + " fewer " + plural
	default:
		return Percent(change).String() + " more " + plural
	}
}

// SomeOf lists the first few names.
func SomeOf(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}

	return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), Count(len(names)-most))
}

// Quantity returns a number and a noun that agrees with it, such as "1 restart"
// or "1,200 restarts". A fraction keeps one decimal place below 100, and two digits below 1.
func Quantity[N Number](n N, singular, plural string) string {
	value := float64(n)

	number := trimZeros(grouped(value, 1))
	if math.Abs(value) < 1 {
		number = significant(value, 2)
	} else if math.Abs(value) >= 100 {
		number = grouped(value, 0)
	}

	if number == "1" {
		return "1 " + singular
	}

	return number + " " + plural
}
