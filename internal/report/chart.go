package report

// A Chart is [Lines], [Bars] or [Scatter]. One with nothing to draw is left out.
type Chart interface {
	layOut(colours *palette) drawing
}

// An Axis says what a direction of a chart measures. A linear Y axis includes zero.
// If all the values of a count are whole, so are its ticks.
type Axis struct {
	Label string
	Unit  Unit
	// Log spaces the axis by ratio. Points at or below zero are then left out.
	Log bool
}

// A Point is a position in a chart. One that is not finite is left out, and leaves a gap in a line.
type Point struct {
	X, Y float64
}

// Lines is a chart of series over a shared X axis. A series with more points than the chart has room
// for is drawn as the highest value of each interval, shaded down to the lowest, so no peak is lost.
type Lines struct {
	Title string
	// Note says how to read the chart, beneath it.
	Note   string
	X, Y   Axis
	Series []Series
	Ranges []Range
	Bands  []Band
	// Steps holds each value until the next point, as suits a count of workers.
	Steps bool
	// Wide takes the whole width of the page, as suits a long time.
	Wide bool
}

// A Series is one line. Series of one name have one colour throughout a page.
type Series struct {
	Name string
	// Legend, if set, is shown in place of the name.
	Legend string
	Points []Point
	// Dashed marks a line that was not measured, such as a limit or a projection.
	Dashed bool
}

// A Range shades the area between two lines with the same X values, such as two percentiles. It has the colour of the series of its name.
type Range struct {
	Name      string
	Low, High []Point
}

// A Band shades a stretch of the X axis. Bands of one name have one colour.
type Band struct {
	Name     string
	From, To float64
	// Alarm draws it in a red that shows even if the band is a thin line.
	Alarm bool
}

// Bars is a chart of horizontal bars, from the top down, each with its value at its end.
type Bars struct {
	Title string
	Note  string
	Unit  Unit
	// Categories name the groups of bars.
	Categories []string
	Series     []BarSeries
	// Stacked joins a category's bars end to end, where they are parts of a whole.
	Stacked bool
	// Log gives bars that are not stacked the length of their logarithm. Values up to 1 have none.
	Log bool
}

// Add appends a category, with a value for each of the series.
func (b *Bars) Add(category string, values ...float64) {
	b.Categories = append(b.Categories, category)
	for i, value := range values {
		b.Series[i].Values = append(b.Series[i].Values, value)
	}
}

// A BarSeries has one value for each category.
type BarSeries struct {
	Name string
	// Legend is as in a [Series].
	Legend string
	Values []float64
}

// Scatter is a chart of labelled points. A label with no room is given beneath the chart, and its point gets a letter.
type Scatter struct {
	Title string
	Note  string
	X, Y  Axis
	Marks []Mark
}

// A Mark is a labelled point.
type Mark struct {
	Label string
	X, Y  float64
	// Frontier highlights a mark that no other beats, and joins it to its like.
	Frontier bool
}

// A drawing is a chart ready for chart.html. Nothing here measures text: the browser lays it out, and the marks stretch to fill the rest.
type drawing struct {
	Title, Note string
	Legend      []legendEntry
	Wide, Tall  bool

	// Plot is for lines and scatters. Key, if any, names its lettered marks from "a" on.
	Plot *plot
	Key  []string

	// Groups are for bars, which start at Zero percent of the width.
	Groups []barGroup
	Zero   float64
}
