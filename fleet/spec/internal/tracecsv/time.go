package tracecsv

import (
	"math"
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
}

func newCalendar(dayFirst bool) *calendar {
	dates := []string{"1/2/2006", "1/2/06", "1-2-2006"}
	if dayFirst {
		dates = []string{"2/1/2006", "2/1/06", "2-1-2006"}
	}

	dates = append(dates, "2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2 2006", "January 2 2006")

	var c calendar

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

			return at, true
		}
	}

	return time.Time{}, false
}

// numericTime reads Unix seconds or milliseconds, or a spreadsheet's count of
// days. For the years 1990 to 2099 the three do not overlap.
func numericTime(text string) (time.Time, bool) {
	const (
		earliest, latest = 631_152_000, 4_102_444_800
		spreadsheetEpoch = 25_569 // 1 January 1970, in a spreadsheet's days
		day              = 86_400
	)

	number, ok := pointNotation().parse(strings.Replace(text, ",", ".", 1))
	if !ok {
		return time.Time{}, false
	}

	for _, seconds := range []float64{number, number / 1000, math.Round((number - spreadsheetEpoch) * day)} {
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

// isDate reports whether text is shaped like a date: a digit among at least three parts, and no number.
func isDate(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("-/. ", r) })
	if len(parts) < 3 || isNumber(text) {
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

// parseTimes returns each cell's distance from the first. Since only distances
// matter, 01/02/2024 is ambiguous only if the two readings space the points differently.
func parseTimes(cells []cell) ([]time.Duration, error) {
	dayFirst, err := distances(cells, newCalendar(true))
	if err != nil {
		return nil, err
	}

	monthFirst, err := distances(cells, newCalendar(false))
	if err != nil {
		return nil, err
	}

	switch {
	case max(len(dayFirst), len(monthFirst)) < len(cells):
		bad := cells[max(len(dayFirst), len(monthFirst))]

		return nil, bad.errorf("%.40q is not a timestamp like the others; write it as 2024-01-31 14:05:00, "+
			"or remove the row if it is a total or a note", bad.text)
	case len(dayFirst) < len(cells):
		return monthFirst, nil
	case len(monthFirst) < len(cells), slices.Equal(dayFirst, monthFirst):
		return dayFirst, nil
	}

	i := 0
	for dayFirst[i] == monthFirst[i] {
		i++
	}

	return nil, cells[i].errorf("timestamp %q is ambiguous: the day or the month may come first; write dates as 2024-01-31", cells[i].text)
}

// distances returns the distance from the first of each cell, up to one that the calendar cannot read.
func distances(cells []cell, c *calendar) ([]time.Duration, error) {
	const mostYears = 100 // either way, so that any two distances differ by less than a Duration holds

	times := readAll(cells, c.parse)
	offsets := make([]time.Duration, len(times))

	for i, at := range times {
		if years := at.Year() - times[0].Year(); years < -mostYears || years > mostYears {
			return nil, cells[i].errorf("timestamp %q is over %d years from %q on line %d; mend or remove the stray one",
				cells[i].text, mostYears, cells[0].text, cells[0].line)
		}

		offsets[i] = at.Sub(times[0])
	}

	return offsets, nil
}
