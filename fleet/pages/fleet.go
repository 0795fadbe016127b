package pages

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// mostBars keeps a chart of hundreds of rulesets readable.
const mostBars = 10

// Fleet is [Status] for a browser, with headline figures and charts.
func Fleet(s *store.Summary) report.Page {
	page := Status(s)
	page.Title, page.Subject = "Fleet", s.Prefix+" on "+report.Quantity(len(s.Nodes), "node", "nodes")
	page.Tables[0].Title = "Health"

	if s.Pipelines == 0 {
		return page
	}

	page.Lookup = report.Link("Go to a pipeline by name", "pipelines/")

	needALook := report.Figure{Label: "Need a look", Value: report.Count(countAttention(s))}
	if len(s.OlderNodes) > 0 {
		needALook.Note = "or more"
	}

	reads := report.Figure{Label: "Reads per second", Value: rate(s.ReadsPerSecond), Note: "by the pipelines' controllers"}
	if s.ReadsUnknown > 0 {
		reads.Value, reads.Note = report.Text("unknown"), describeReadRate(s)
	}

	series := report.Figure{Label: "Series", Value: report.Text("unknown"), Note: describePrice(s)}
	if s.Series != nil {
		series.Value = report.Count(*s.Series)
	}

	page.Figures = []report.Figure{
		{Label: "Pipelines", Value: report.Count(s.Pipelines), Note: report.Count(s.Ready).String() + " ready"}, needALook, reads, series,
	}

	byRuleset := map[string]float64{}
	for _, r := range s.Rulesets {
		byRuleset[r.Ruleset] = r.ReadsPerSecond
	}

	page.Charts = []report.Chart{readsChart("Reads per second by field", s.ReadsByField), readsChart("Reads per second by ruleset", byRuleset)}

	return page
}

// Bills prices the fleet's series as cost does by default, but for the bytes, which it takes to be one per sample.
// It returns none if the series are unknown, or there are none.
func Bills(s *store.Summary) []cost.Bill {
	if s.Series == nil || *s.Series == 0 {
		return nil
	}

	load := cost.Load{Series: *s.Series, SamplesPerSecond: float64(*s.Series) / pricing.DefaultScrapeInterval.Seconds()}

	return cost.DefaultPrices().Bills(load, int64(load.SamplesPerSecond*pricing.DefaultRetention.Seconds()))
}

// describePrice gives the highest bill, as cost does.
func describePrice(s *store.Summary) string {
	bills := Bills(s)
	if len(bills) == 0 {
		return ""
	}

	bill := cost.MostExpensive(bills)

	return fmt.Sprintf("%s per month at %s", report.Money(bill.USD), bill.Service)
}

func describeSeries(s *store.Summary) string {
	switch {
	case s.Series == nil:
		return "unknown, since a node has just joined or runs an earlier release"
	case *s.Series == 0:
		return "0"
	default:
		return fmt.Sprintf("%s; %s if scraped every %s", report.Count(*s.Series), describePrice(s), pricing.DefaultScrapeInterval)
	}
}

func priceTable(s *store.Summary) report.Table {
	table := report.Table{
		Title: "Price of the series", Columns: []string{"SERVICE", "PER MONTH", "PRICES AS OF"}, HTMLOnly: true,
		Note: fmt.Sprintf("For a scrape every %s, kept for %s at one byte per sample. These are list prices, not confirmed, and leave out "+
			"the nodes' own series. The highest is the one given above. 'watchbill cost' takes your prices and settings, and shows what causes the cost.",
			pricing.DefaultScrapeInterval, report.Seconds(pricing.DefaultRetention.Seconds())),
	}

	for _, bill := range Bills(s) {
		table.Add(report.Text(bill.Service), report.Money(bill.USD), report.Text(bill.AsOf))
	}

	return table
}

// rate keeps about three digits of a small number.
func rate(perSecond float64) report.Cell {
	if perSecond == 0 {
		return report.Count(0)
	}

	return report.Decimal(perSecond, max(0, 2-int(math.Floor(math.Log10(perSecond)))))
}

func describeReadRate(s *store.Summary) string {
	switch known := rate(s.ReadsPerSecond).String() + " per second"; {
	case s.ReadsUnknown == 0:
		return known
	case s.ReadsPerSecond == 0:
		return "not known for " + report.Quantity(s.ReadsUnknown, "pipeline", "pipelines")
	default:
		return known + ", and not known for " + report.Quantity(s.ReadsUnknown, "more pipeline", "more pipelines")
	}
}

func largestFirst(reads map[string]float64) []string {
	names := slices.SortedFunc(maps.Keys(reads), func(a, b string) int { return cmp.Or(cmp.Compare(reads[b], reads[a]), cmp.Compare(a, b)) })

	return slices.DeleteFunc(names, func(name string) bool { return reads[name] == 0 })
}

func readsTable(s *store.Summary) report.Table {
	table := report.Table{Title: "Reads", Columns: []string{"FIELD", "PER SECOND", "SHARE"}}

	for _, field := range largestFirst(s.ReadsByField) {
		table.Add(report.Text(field), rate(s.ReadsByField[field]), report.Percent(s.ReadsByField[field]/s.ReadsPerSecond))
	}

	if s.Lagging > 0 {
		table.Note = "A pipeline that lags counts as if it kept its pace."
	}

	return table
}

func readsChart(title string, reads map[string]float64) report.Bars {
	chart, names := report.Bars{Title: title, Series: []report.BarSeries{{Name: "reads per second"}}}, largestFirst(reads)

	var rest float64

	for i, name := range names {
		if i < mostBars {
			chart.Add(name, reads[name])
		} else {
			rest += reads[name]
		}
	}

	if rest > 0 {
		chart.Add(report.Quantity(len(names)-mostBars, "other", "others"), rest)
	}

	return chart
}
