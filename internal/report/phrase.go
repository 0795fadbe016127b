package report

import (
	"fmt"
	"math"
	"strings"
	"time"
)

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

// Warnings carries into a report the warnings that a terminal gets on standard error.
func Warnings(warnings []string) Table {
	table := Table{Title: "Warnings", Columns: []string{"About the input"}, HTMLOnly: true, Warnings: true}
	for _, warning := range warnings {
		table.Add(Text(warning))
	}

	return table
}
