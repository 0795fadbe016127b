package report

import (
	"fmt"
	"time"
)

const day = 24 * time.Hour

// Span says a length of time in a sentence: "80 minutes", "1 day", "30 hours", "7.5 days". It takes seconds, since a run can outlast a [time.Duration].
func Span[N Number](length N) string {
	switch seconds := float64(length); {
	case seconds >= 2*day.Seconds() || seconds == day.Seconds():
		return Quantity(seconds/day.Seconds(), "day", "days")
	case seconds >= 2*time.Hour.Seconds() || seconds == time.Hour.Seconds():
		return Quantity(seconds/time.Hour.Seconds(), "hour", "hours")
	case seconds >= 2*time.Minute.Seconds() || seconds == time.Minute.Seconds():
		return Quantity(seconds/time.Minute.Seconds(), "minute", "minutes")
	default:
		return Quantity(seconds, "second", "seconds")
	}
}

// Period follows an amount that was spent in so many seconds: "per day", "in 80 minutes". With 0, the parts of the amount differ in their periods.
func Period[N Number](seconds N) string {
	switch float64(seconds) {
	case 0:
		return "in runs of different lengths"
	case time.Hour.Seconds():
		return "per hour"
	case day.Seconds():
		return "per day"
	default:
		return "in " + Span(seconds)
	}
}

// Spending says "$25,837 per day ($775,110 per month)". See [Period].
func Spending[N Number](dollars float64, seconds N, perMonth float64) string {
	if Money(dollars).String() == Money(perMonth).String() {
		return Money(perMonth).String() + " per month"
	}

	return fmt.Sprintf("%s %s (%s per month)", Money(dollars), Period(seconds), Money(perMonth))
}

// Elapsed is [Duration] for a number of seconds.
func Elapsed[N Number](seconds N) Cell {
	return Cell{numeric: true, value: float64(seconds), unit: UnitSeconds}
}
