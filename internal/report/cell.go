package report

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Unit says how a number is written for people.
type Unit int

// The units of cells and of charts' axes.
const (
	UnitPlain   Unit = iota // 12,345
	UnitBytes               // 12.3 kB, in powers of 1,000
	UnitMoney               // $12.35, in US dollars
	UnitPercent             // 12.3%, from the fraction 0.123
	UnitSeconds             // 2m 3s, from seconds
	UnitTime                // Jan 2 15:04, in UTC, from Unix seconds
)

// A Number is any value that a [Cell] can hold.
type Number interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float64
}

// A Cell is a text or a number. People see a number rounded and with its unit;
// CSV holds it bare. The zero Cell is empty.
type Cell struct {
	text       string
	href       string
	items      []string
	section    bool
	numeric    bool
	signed     bool
	value      float64
	unit       Unit
	places     int
	difference float64
}

// Text returns a cell of plain text.
func Text(text string) Cell {
	return Cell{text: text}
}

// Link returns a text that, in HTML, leads to a relative address. With any other address it is plain text.
func Link(text, href string) Cell {
	return Cell{text: text, href: href}
}

// Items returns short texts, such as "workers=4". HTML sets them apart, and the other formats put a space between them.
func Items(items ...string) Cell {
	return Cell{text: strings.Join(items, " "), items: items}
}

// Count returns a whole number, rounding n if it must.
func Count[N Number](n N) Cell {
	return Cell{numeric: true, value: math.Round(float64(n))}
}

// Decimal returns a number that is shown with the given decimal places.
func Decimal(value float64, places int) Cell {
	return Cell{numeric: true, value: value, places: places}
}

// Bytes returns a size.
func Bytes[N Number](n N) Cell {
	return Cell{numeric: true, value: math.Round(float64(n)), unit: UnitBytes}
}

// Money returns an amount of US dollars.
func Money(dollars float64) Cell {
	return Cell{numeric: true, value: dollars, unit: UnitMoney}
}

// Percent returns a share: 0.25 is shown as 25%, and stays 0.25 in CSV.
func Percent(fraction float64) Cell {
	return Cell{numeric: true, value: fraction, unit: UnitPercent}
}

// Duration returns a length of time, which CSV holds in seconds.
func Duration(d time.Duration) Cell { return Elapsed(d.Seconds()) }

// Elapsed is [Duration] for a number of seconds.
func Elapsed[N Number](seconds N) Cell {
	return Cell{numeric: true, value: float64(seconds), unit: UnitSeconds}
}

// Against returns c with its difference from baseline beside it, as in
// "10 (-46)". A difference too small to show is left out, and CSV has none.
func (c Cell) Against(baseline Cell) Cell {
	if c.numeric && baseline.numeric {
		c.difference = c.value - baseline.value
	}

	return c
}

// Worth returns a text that [Cell.Compare] takes for a number, as "1m30s" is 90.
func (c Cell) Worth(value float64) Cell {
	c.value = value

	return c
}

// Signed returns c as a change, which has a plus sign if it is a rise. CSV has none.
func (c Cell) Signed() Cell {
	c.signed = true

	return c
}

// String returns the value as people see it, for use in a sentence. A number
// that is not finite, such as a share of nothing, is a dash.
func (c Cell) String() string {
	switch {
	case !c.numeric:
		return c.text
	case !finite(c.value):
		return "-"
	case c.signed && c.value > 0:
		return "+" + c.unit.format(c.value, c.places)
	default:
		return c.unit.format(c.value, c.places)
	}
}

// change returns the signed difference from the baseline, or "".
func (c Cell) change() string {
	if c.difference == 0 {
		return ""
	}

	c.value = c.difference
	if text := c.Signed().String(); !isZero(text) {
		return text
	}

	return ""
}

// isZero reports whether a number as written shows no size.
func isZero(number string) bool { return !strings.ContainsAny(number, "123456789") }

func (u Unit) format(value float64, places int) string {
	if value < 0 {
		size := u.format(-value, places)
		if isZero(size) {
			return size
		}

		return "-" + size
	}

	value = math.Abs(value) // a zero may have a sign

	switch u {
	case UnitBytes:
		return formatBytes(value)
	case UnitMoney:
		return formatMoney(value)
	case UnitPercent:
		return formatPercent(value)
	case UnitSeconds:
		return formatSeconds(value)
	case UnitTime:
		return time.Unix(int64(value), 0).UTC().Format("Jan 2 15:04")
	default:
		return grouped(value, places)
	}
}

func formatBytes(value float64) string {
	if value < 1000 {
		return grouped(value, 0) + " B"
	}

	scaled, prefix := humanize.ComputeSI(RoundToDigits(value, 3))

	return significant(scaled, 3) + " " + prefix + "B"
}

func formatMoney(dollars float64) string {
	switch {
	case dollars > 0 && dollars < 0.005:
		return "<$0.01"
	case dollars < 100:
		return "$" + grouped(dollars, 2)
	default:
		return "$" + grouped(dollars, 0)
	}
}

func formatPercent(fraction float64) string {
	// A small share is not none. Below a billionth it is taken for an error of rounding.
	if fraction > 1e-9 && fraction < 0.00005 {
		return significant(100*fraction, 1) + "%"
	}

	if fraction < 0.01 {
		return trimZeros(grouped(100*fraction, 2)) + "%"
	}

	return trimZeros(grouped(100*fraction, 1)) + "%"
}

// formatSeconds keeps the two largest units.
func formatSeconds(seconds float64) string {
	pair := func(large, small float64, largeName, smallName string) string {
		rounded := math.Round(seconds/small) * small
		text := grouped(math.Floor(rounded/large), 0) + largeName

		if rest := math.Mod(rounded, large) / small; rest > 0 {
			text += " " + grouped(rest, 0) + smallName
		}

		return text
	}

	switch {
	case seconds > 0 && seconds < 1:
		return significant(1000*seconds, 3) + "ms"
	case seconds < minute:
		return significant(seconds, 3) + "s"
	case seconds < hour:
		return pair(minute, 1, "m", "s")
	case seconds < day:
		return pair(hour, minute, "h", "m")
	default:
		return pair(day, hour, "d", "h")
	}
}

// grouped writes value with fixed decimal places and commas between thousands.
func grouped(value float64, places int) string {
	whole, fraction, found := strings.Cut(strconv.FormatFloat(value, 'f', places, 64), ".")

	number, _ := strconv.ParseFloat(whole, 64)
	if !found {
		return humanize.Commaf(number)
	}

	return humanize.Commaf(number) + "." + fraction
}

// significant writes value to at most the given number of digits.
func significant(value float64, digits int) string {
	return strconv.FormatFloat(RoundToDigits(value, digits), 'f', -1, 64)
}

// RoundToDigits rounds to a number of significant digits.
func RoundToDigits(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)

	return rounded
}

func trimZeros(decimal string) string {
	return strings.TrimSuffix(strings.TrimRight(decimal, "0"), ".")
}

func finite(value float64) bool {
	return !math.IsNaN(value) && !math.IsInf(value, 0)
}

// RoundTo rounds to a number of decimal places.
func RoundTo(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}
