package bench

import (
	"fmt"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// summaryTable has a column for each ruleset.
func (c *Costing) summaryTable() report.Table {
	table := report.Table{Title: "Cost", Columns: []string{""}}
	fields := map[string]bool{}

	for _, r := range c.Results {
		table.Columns = append(table.Columns, r.Ruleset)

		for field := range r.Reads.PerDayByField {
			fields[field] = true
		}
	}

	row := func(name string, cell func(Price) report.Cell) {
		cells := []report.Cell{report.Text(name)}
		for _, r := range c.Results {
			cells = append(cells, cell(r.Price))
		}

		table.Add(cells...)
	}
	between := func(low, high int64) report.Cell {
		return report.Text(fmt.Sprintf("%s to %s", report.Bytes(low), report.Bytes(high)))
	}

	row("pipelines", func(p Price) report.Cell { return report.Count(p.Pipelines) })
	row("active series", func(p Price) report.Cell { return report.Count(p.Series) })
	row("the nodes' own series, not priced", func(p Price) report.Cell { return report.Count(p.NodeSeries) })
	row("series ever seen", func(p Price) report.Cell { return report.Count(p.SeriesEverSeen) })
	row("samples per second", func(p Price) report.Cell { return report.Decimal(p.SamplesPerSecond, 1) })
	row("size of one scrape of all nodes", func(p Price) report.Cell { return report.Bytes(p.ScrapeBytes) })

	table.AddSection("Managed services")

	for i, bill := range c.Results[0].Bills {
		row(bill.Service+", per month", func(p Price) report.Cell { return report.Money(p.Bills[i].USD) })
	}

	table.AddSection("Blocks")
	row("chunks", func(p Price) report.Cell { return report.Bytes(p.Bytes.Chunks) })
	row("index", func(p Price) report.Cell { return report.Bytes(p.Bytes.Index) })
	row("blocks", func(p Price) report.Cell { return report.Bytes(p.Bytes.Total) })
	row("method", func(p Price) report.Cell { return report.Text(MethodText(p)) })
	row("bytes per sample", func(p Price) report.Cell { return report.Decimal(p.BytesPerSample, 2) })
	row("blocks by rule of thumb, 1 to 2 B per sample", func(p Price) report.Cell { return between(p.Spreadsheet.Low, p.Spreadsheet.High) })

	table.AddSection("Your own server")
	row("WAL", func(p Price) report.Cell { return report.Bytes(p.Disk.WAL) })
	row("head chunks", func(p Price) report.Cell { return report.Bytes(p.Disk.HeadChunks) })
	row("room to compact and expire", func(p Price) report.Cell { return report.Bytes(p.Disk.Headroom) })
	row("disk to provision", func(p Price) report.Cell { return report.Bytes(p.Disk.Peak) })
	row("memory", func(p Price) report.Cell { return between(p.Memory.Low, p.Memory.High) })

	table.AddSection("Reads by the controllers")
	row("reads per pipeline and round", func(p Price) report.Cell { return report.Decimal(p.Reads.PerRound, 2) })
	row("reads per day", func(p Price) report.Cell { return report.Count(p.Reads.PerDay) })

	for _, field := range slices.Sorted(maps.Keys(fields)) {
		row("reads of "+field, func(p Price) report.Cell { return report.Count(p.Reads.PerDayByField[field]) })
	}

	row("reads in rounds with no action", func(p Price) report.Cell { return report.Percent(p.Reads.IdleShare) })

	return table
}

// sideBySide makes a table with a row for each name, and for each ruleset a
// column for each heading. The function gives a ruleset's cells through put.
func (c *Costing) sideBySide(title, kind string, headings []string, cells func(r CostResult, put func(name string, cells ...report.Cell))) report.Table {
	table, rows := report.Table{Title: title, Columns: []string{kind}}, map[string]int{}

	// Several rulesets leave room for two columns each.
	if len(c.Results) > 1 {
		headings, table.Above = headings[:2], []string{""}

		for _, r := range c.Results {
			table.Above = append(table.Above, r.Ruleset, r.Ruleset)
		}
	}

	for i, r := range c.Results {
		table.Columns = append(table.Columns, headings...)

		cells(r, func(name string, cells ...report.Cell) {
			if _, found := rows[name]; !found {
				rows[name] = len(table.Rows)
				table.Add(append([]report.Cell{report.Text(name)}, make([]report.Cell, len(c.Results)*len(headings))...)...)
			}

			copy(table.Rows[rows[name]][1+i*len(headings):][:len(headings)], cells)
		})
	}

	return table
}

func (c *Costing) metricTable() report.Table {
	return c.sideBySide("By metric", "metric", []string{"series", "bytes", "share"}, func(r CostResult, put func(string, ...report.Cell)) {
		for _, m := range r.ByMetric {
			put(m.Metric, report.Count(m.Series), report.Bytes(m.Bytes), report.Percent(float64(m.Bytes)/float64(r.Bytes.Total)))
		}
	})
}

func (c *Costing) savingsTable(title, kind string, list func(CostResult) []Saving, note string) report.Table {
	table := c.sideBySide(title, kind, []string{"series", "bytes", "per month"}, func(r CostResult, put func(string, ...report.Cell)) {
		for _, s := range list(r) {
			put(s.Name, report.Count(s.Series), ifPriced(s.Unpriced, report.Bytes(s.Bytes)), ifPriced(s.Unpriced, report.Money(s.USD)))
		}
	})
	table.Note = note + " Series are exact, and bytes come from a smaller sample."

	if len(c.Results) == 1 {
		table.Note += " Prices are those of " + c.Service + "."
	}

	return table
}

func ifPriced(unpriced string, cell report.Cell) report.Cell {
	if unpriced != "" {
		return report.Text("unknown")
	}

	return cell
}

func (c *Costing) whatIfTable() report.Table {
	table := c.sideBySide("Under other settings", "change", []string{"bytes", "per month", "series ever seen"}, func(r CostResult, put func(string, ...report.Cell)) {
		for _, s := range c.scenarios(r) {
			put(s.Change, ifPriced(s.Unpriced, report.Bytes(s.Bytes)), ifPriced(s.Unpriced, report.Money(s.USD)), report.Count(s.SeriesEverSeen))
		}
	})
	table.Note = "Bytes come from a smaller sample. Prices are those of " + c.Service + "."

	return table
}

func (c *Costing) growthTable() report.Table {
	first := c.Results[0]
	table := report.Table{Title: "At other sizes, under " + first.Ruleset, Columns: []string{"pipelines", "series", "blocks"}, HTMLOnly: true}

	for _, bill := range first.Bills {
		table.Columns = append(table.Columns, bill.Service)
	}

	for _, g := range first.Growth {
		cells := []report.Cell{report.Count(g.Pipelines), report.Count(g.Series), report.Bytes(g.Bytes)}
		for _, bill := range g.Bills {
			cells = append(cells, report.Money(bill.USD))
		}

		table.Add(cells...)
	}

	return table
}

func BudgetTable(prices []Price) report.Table {
	table := report.Table{
		Title: "Budget", Columns: []string{"ruleset", "pipelines", "resource", "used", "limit", "verdict", "exceeded at"},
		Note: "Series include the nodes' own. The last column is for more pipelines of the same kind; for bytes it is an estimate.",
	}

	if slices.ContainsFunc(prices, func(p Price) bool { return !Grows(p) }) {
		table.Note += " Without the pipeline label, series do not grow with the fleet, and bytes hardly do."
	}

	for _, p := range prices {
		for _, v := range p.Budget {
			amount := map[cost.Resource]func(float64) report.Cell{
				cost.ResourceSeries: report.Count[float64], cost.ResourceBytes: report.Bytes[float64], cost.ResourceUSD: report.Money,
			}[v.Resource]

			verdict, size := "within", "no size"
			if v.Exceeded {
				verdict, size = "over", "this size"
			}

			if v.ExceededAt > 0 {
				size = report.Quantity(v.ExceededAt, "pipeline", "pipelines")
			}

			table.Add(report.Text(p.Ruleset), report.Count(p.Pipelines), report.Text(string(v.Resource)), amount(v.Used), amount(v.Most), report.Text(verdict), report.Text(size))
		}
	}

	return table
}

// PriceRecords is the CSV form of prices.
func PriceRecords(prices []Price) report.Table {
	table := report.Table{Columns: []string{
		"ruleset", "pipelines", "labels", "series", "seriesEverSeen", "samples", "samplesPerSecond", "scrapeBytes",
		"chunkBytes", "indexBytes", "totalBytes", "method", "error", "walBytes", "headChunkBytes", "peakDiskBytes",
		"memoryLowBytes", "memoryHighBytes", "readsPerRound", "readsPerDay", "idleReadShare",
	}}

	for _, bill := range prices[0].Bills {
		table.Columns = append(table.Columns, "usd "+bill.Service)
	}

	for _, p := range prices {
		var errorBound float64
		if p.Projection != nil {
			errorBound = p.Projection.Error
		}

		cells := []report.Cell{
			report.Text(p.Ruleset), report.Count(p.Pipelines), report.Text(LabelList(p.Labels)), report.Count(p.Series), report.Count(p.SeriesEverSeen),
			report.Count(p.Samples), report.Decimal(p.SamplesPerSecond, 4), report.Bytes(p.ScrapeBytes),
			report.Bytes(p.Bytes.Chunks), report.Bytes(p.Bytes.Index), report.Bytes(p.Bytes.Total), report.Text(string(p.Method)), report.Percent(errorBound),
			report.Bytes(p.Disk.WAL), report.Bytes(p.Disk.HeadChunks), report.Bytes(p.Disk.Peak), report.Bytes(p.Memory.Low), report.Bytes(p.Memory.High),
			report.Decimal(p.Reads.PerRound, 4), report.Count(p.Reads.PerDay), report.Percent(p.Reads.IdleShare),
		}

		for _, bill := range p.Bills {
			cells = append(cells, report.Money(bill.USD))
		}

		table.Add(cells...)
	}

	return table
}
