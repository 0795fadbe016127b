package report

// Span says a length of time in a sentence: "80 minutes", "1 day", "30 hours", "7.5 days". It takes seconds.
func Span[N Number](length N) string {
	switch seconds := float64(length); {
	case seconds >= 2*day || seconds == day:
		return Quantity(seconds/day, "day", "days")
	case seconds >= 2*hour || seconds == hour:
		return Quantity(seconds/hour, "hour", "hours")
	case seconds >= 2*minute || seconds == minute:
		return Quantity(seconds/minute, "minute", "minutes")
	default:
		return Quantity(seconds, "second", "seconds")
	}
}

// Period follows an amount that was spent in so many seconds: "per day", "in 80 minutes". With 0, the parts of the amount differ in their periods.
func Period[N Number](seconds N) string {
	switch float64(seconds) {
	case 0:
		return "in the whole run"
	case hour:
		return "per hour"
	case day:
		return "per day"
	case 30 * day:
		return "per month"
	default:
		return "in " + Span(seconds)
	}
}

// Spending says "$25,837 per day ($775,110 per month)". The monthly amount comes first if the other has no one [Period].
func Spending[N Number](dollars float64, seconds N, perMonth float64) string {
	spent, monthly := Money(dollars).String()+" "+Period(seconds), Money(perMonth).String()+" per month"

	switch {
	case seconds == 0:
		return monthly + " (" + spent + ")"
	case Money(dollars).String() == Money(perMonth).String():
		return monthly
	default:
		return spent + " (" + monthly + ")"
	}
}
