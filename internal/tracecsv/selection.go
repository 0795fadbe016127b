package tracecsv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/setting"
)

// A selection is the part of a table that makes one series.
type selection struct {
	*table
	Options

	// valueColumn is -1 if the rows are only counted.
	valueColumn int
	// rows are those with a value, as the file lists them, and offsets their times from the table's earliest row.
	rows    []row
	offsets []time.Duration
	// order lists the rows by time.
	order []int
}

func (t *table) series(options Options) (*Series, error) {
	c := selection{table: t, Options: options, valueColumn: -1}

	s, err := c.read()
	if err != nil {
		return nil, options.advise(err)
	}

	return s, nil
}

func (c *selection) read() (s *Series, err error) {
	if !c.counted() {
		if err := c.findValueColumn(); err != nil {
			return nil, err
		}

		if err := c.checkWidth(); err != nil {
			return nil, err
		}
	}

	if s, err = c.takeRows(); err != nil {
		return nil, err
	}

	values := slices.Repeat([]float64{1}, len(c.rows))
	if !c.counted() {
		if values, err = parseValues(cellsOf(c.rows, c.valueColumn), c.separator); err != nil {
			return nil, err
		}
	}

	if s.Points, err = c.points(values); err != nil {
		return nil, err
	}

	if c.Events {
		s.Length = s.lastRow() + 1

		return s, nil
	}

	s.findGaps()

	return s, c.checkOneSeries()
}

// takeRows selects the rows that have a value, and returns a series that knows the others and has no points yet.
func (c *selection) takeRows() (*Series, error) {
	earliest := slices.Min(c.times.offsets)
	s := &Series{Start: c.times.first.Add(earliest).UTC(), options: c.Options}
	c.rows = make([]row, 0, len(c.data))

	for i, r := range c.data {
		if after := c.times.offsets[i] - earliest; !c.counted() && isGap(r.at(c.valueColumn).text) {
			s.blanks = append(s.blanks, after)
		} else {
			c.order, c.rows, c.offsets = append(c.order, len(c.rows)), append(c.rows, r), append(c.offsets, after)
		}
	}

	if len(c.rows) == 0 {
		return nil, fmt.Errorf("no row has a value in column %s", cmp.Or(c.Column, strconv.Itoa(c.valueColumn+1)))
	}

	s.rows = len(c.rows)
	slices.Sort(s.blanks)
	slices.SortStableFunc(c.order, func(a, b int) int { return cmp.Compare(c.offsets[a], c.offsets[b]) })

	return s, nil
}

// points drops a row that merely repeats another, unless rows are events.
func (c *selection) points(values []float64) ([]Point, error) {
	points := make([]Point, 0, len(c.order))

	for n, i := range c.order {
		if n == 0 || c.Events || c.offsets[c.order[n-1]] != c.offsets[i] {
			points = append(points, Point{After: c.offsets[i], Value: values[i]})
		} else if earlier := c.order[n-1]; values[earlier] != values[i] {
			stamp := c.rows[i].at(c.timeColumn)

			return nil, stamp.errorf("timestamp %q is also on line %d, with another value; keep one series per file, "+
				"with the date and the time in one column, in UTC if the clocks changed", stamp.text, c.rows[earlier].line)
		}
	}

	return points, nil
}

// checkWidth refuses a row in which a comma has split a number in two.
func (c *selection) checkWidth() error {
	headings := widest(c.above)
	if c.separator != ',' || headings <= c.valueColumn {
		return nil
	}

	for _, r := range c.data {
		if len(r.cells) > headings && isNumber(r.cells[headings]) {
			return r.at(0).errorf("%d cells under %d headings; if a number has a comma in it, "+
				"quote the number or separate the columns with semicolons", len(r.cells), headings)
		}
	}

	return nil
}

// findValueColumn takes the column that was asked for, the one headed "value", or else the only one with numbers.
func (c *selection) findValueColumn() error {
	for _, r := range slices.Backward(c.above) {
		if column := r.named(cmp.Or(strings.TrimSpace(c.Column), "value")); column >= 0 && column != c.timeColumn {
			c.valueColumn = column

			return c.checkHeadingIsUnique(r)
		}
	}

	if c.Column != "" {
		return c.findNumberedColumn()
	}

	for _, r := range c.data {
		for column, text := range r.cells {
			if column == c.timeColumn || column == c.valueColumn || !isNumber(text) {
				continue
			}

			if c.valueColumn >= 0 {
				return c.twoColumns(r, column)
			}

			c.valueColumn = column
		}
	}

	return nil
}

func (c *selection) twoColumns(r row, other int) error {
	cure := setting.Errorf(`choose one with {column}, or head it "value"`)
	if c.Fixed {
		cure = errors.New(`head one "value"`)
	}

	return r.at(0).errorf("columns %d and %d both hold numbers; %w, and quote a number that has a comma in it", c.valueColumn+1, other+1, cure)
}

func (c *selection) checkHeadingIsUnique(headings row) error {
	later := row{cells: headings.cells[c.valueColumn+1:]}
	if again := later.named(headings.cells[c.valueColumn]); again >= 0 {
		return headings.at(0).errorf("columns %d and %d are both headed %.60q; rename one, or choose it by its number",
			c.valueColumn+1, c.valueColumn+again+2, headings.cells[c.valueColumn])
	}

	return nil
}

func (c *selection) findNumberedColumn() error {
	width := widest(c.data)

	if number, err := strconv.Atoi(c.Column); err == nil && number >= 1 && number <= width && number-1 != c.timeColumn {
		c.valueColumn = number - 1

		return nil
	}

	var headings []string

	for column := range width {
		if column != c.timeColumn {
			headings = append(headings, cmp.Or(c.heading(column), strconv.Itoa(column+1)))
		}
	}

	return fmt.Errorf("the file has no column %.60q of values%s", c.Column, hint.For(c.Column, headings))
}
