package tracecsv

import (
	"math"
	"net"
	"slices"
	"strings"
	"time"
)

// A calendar reads timestamps, taking 01/02/2024 one way or the other. A
// timestamp without a zone is UTC, so that a file means the same everywhere.
type calendar struct {
	layouts []string
	// last is the layout that fitted last, and most likely fits the next.
	last string
	// dayOrMonth says that a timestamp was read whose day and month another calendar would swap.
	dayOrMonth bool
}

func newCalendar(dayFirst bool) *calendar {
	dates := []string{"1/2/2006", "1/2/06", "1-2-2006"}
	if dayFirst {
		dates = []string{"2/1/2006", "2/1/06", "2-1-2006"}
	}

	// Only a date with slashes may have a year of two digits. In 24.01.31 or 24-Jan-31, the year may as well come first.
	dates = append(dates, "2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006")

	c := calendar{layouts: []string{"2/Jan/2006:15:04:05 Z0700"}} // as in a web server's access log

	for _, date := range dates {
		c.layouts = append(c.layouts, date)

		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " Z0700 UTC"} {
				c.layouts = append(c.layouts, date+" "+clock+zone)
			}
		}
	}

	return &c
}

func (c *calendar) parse(text string) (time.Time, bool) {
	if at, ok := numericTime(text); ok {
		return at, true
	}

	text = strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ", ", " "))), " ")
	if afterDate := len(time.DateOnly); len(text) > afterDate && text[afterDate] == 'T' {
		text = text[:afterDate] + " " + text[afterDate+1:]
	}

	if at, err := time.Parse(c.last, text); err == nil && c.last != "" {
		return at, true
	}

	for _, layout := range c.layouts {
		if at, err := time.Parse(layout, text); err == nil {
			c.last = layout
			c.dayOrMonth = c.dayOrMonth || slices.Contains([]string{"1/2", "2/1", "1-2", "2-1"}, layout[:3])

			return at, true
		}
	}

	return time.Time{}, false
}

// timestampTest returns a function that reports whether either calendar reads a text. It is quick for texts of one layout.
func timestampTest() func(text string) bool {
	calendars := []*calendar{newCalendar(true), newCalendar(false)}

	return func(text string) bool {
		return slices.ContainsFunc(calendars, func(c *calendar) bool {
			_, ok := c.parse(text)

			return ok
		})
	}
}

// numericTime reads Unix time in seconds, milliseconds, microseconds or nanoseconds, or a
// spreadsheet's count of days. For the years 1990 to 2099 these do not overlap.
func numericTime(text string) (time.Time, bool) {
	const (
		earliest, latest = 631_152_000, 4_102_444_800
		spreadsheetEpoch = 25_569 // 1 January 1970, in a spreadsheet's days
		day              = 86_400
	)

	if strings.Contains(text, ":") {
		return time.Time{}, false
	}

	number, ok := pointNotation().parse(strings.Replace(text, ",", ".", 1))
	if !ok {
		return time.Time{}, false
	}

	for _, seconds := range []float64{number, number / 1e3, number / 1e6, number / 1e9, math.Round((number - spreadsheetEpoch) * day)} {
		if seconds >= earliest && seconds < latest {
			return time.UnixMilli(int64(math.Round(seconds * 1000))), true
		}
	}

	return time.Time{}, false
}

func isNumericTime(text string) bool {
	_, ok := numericTime(text)

	return ok
}

// isDate reports whether text is shaped like a date: a digit among at least three parts, and no number or IP address.
func isDate(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("-/. ", r) })
	if len(parts) < 3 || isNumber(text) {
		return false
	}

	if host, _, _ := strings.Cut(text, ":"); net.ParseIP(host) != nil {
		return false
	}

	numbers := 0

	for _, part := range parts[:3] {
		if part[0] >= '0' && part[0] <= '9' {
			numbers++
		}
	}

	return numbers >= 2 && !strings.ContainsAny(text, ";\t")
}

// A timeline is a column of timestamps, as one calendar reads it.
type timeline struct {
	calendar *calendar
	first    time.Time
	// offsets holds each cell's distance from the first, up to a cell that the calendar cannot read.
	offsets []time.Duration
}

// parseTimes reads every cell. Since distances are what matters, 01/02/2024 is
// ambiguous only if the two readings space the points differently.
func parseTimes(cells []cell) (timeline, error) {
	dayFirst, err := readTimeline(cells, newCalendar(true))
	if err != nil || len(dayFirst.offsets) == len(cells) && !dayFirst.calendar.dayOrMonth {
		return dayFirst, err
	}

	monthFirst, err := readTimeline(cells, newCalendar(false))
	if err != nil {
		return timeline{}, err
	}

	switch days, months := len(dayFirst.offsets), len(monthFirst.offsets); {
	case max(days, months) == 0:
		return timeline{}, cells[0].errorf("%.40q is not a timestamp in a known form; write it as 2024-01-31 14:05:00, "+
			"with all four digits of the year", cells[0].text)
	case max(days, months) < len(cells):
		bad := cells[max(days, months)]

		return timeline{}, bad.errorf("%.40q is not a timestamp like %q on line %d; write it as 2024-01-31 14:05:00, "+
			"or remove whichever row is a title, a total or a note", bad.text, cells[0].text, cells[0].line)
	case days < len(cells):
		return monthFirst, nil
	case months < len(cells), slices.Equal(dayFirst.offsets, monthFirst.offsets):
		return dayFirst, nil
	}

	i := 0
	for dayFirst.offsets[i] == monthFirst.offsets[i] {
		i++
	}

	return timeline{}, cells[i].errorf("timestamp %q is ambiguous: the day or the month may come first; "+
		"write dates as 2024-01-31", cells[i].text)
}

func readTimeline(cells []cell, c *calendar) (timeline, error) {
	const mostYears = 100 // either way, so that any two distances differ by less than a Duration holds

	times := readAll(cells, c.parse)
	read := timeline{calendar: c, offsets: make([]time.Duration, len(times))}

	for i, at := range times {
		if years := at.Year() - times[0].Year(); years < -mostYears || years > mostYears {
			return timeline{}, cells[i].errorf("timestamp %q is over %d years from %q on line %d; fix or remove the stray one",
				cells[i].text, mostYears, cells[0].text, cells[0].line)
		}

		read.first, read.offsets[i] = times[0], at.Sub(times[0])
	}

	return read, nil
}
