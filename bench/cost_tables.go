package bench

import (
	"fmt"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

// summaryTable has a column for each ruleset.
func (c *Costing) summaryTable() report.Table {
	table, fields := report.Table{Title: "Cost"}, map[string]int64{}
	for _, r := range c.Results {
		maps.Copy(fields, r.Reads.PerDayByField)
	}

	for _, r := range c.Results {
		report.AddSide(&table, r.Ruleset, r.summary(slices.Sorted(maps.Keys(fields))))
	}

	return table
}

// summary returns the figures of a price, with the reads of the given fields.
func (p Price) summary(fields []string) (rows []report.Column) {
	row := func(name string, cell report.Cell) { rows = append(rows, report.Col(name, "", cell)) }
	section := func(title string) { rows = append(rows, report.Section(title)) }
	between := func(low, high int64) report.Cell {
		return report.Text(fmt.Sprintf("%s to %s", report.Bytes(low), report.Bytes(high)))
	}

	row("pipelines", report.Count(p.Pipelines))
	row("active series", report.Count(p.Series))
	row("the nodes' own series, not priced", report.Count(p.NodeSeries))
	row("series ever seen", report.Count(p.SeriesEverSeen))
	row("samples per second", report.Decimal(p.SamplesPerSecond, 1))
	row("size of one scrape of all nodes", report.Bytes(p.ScrapeBytes))

	section("Managed services")

	for _, bill := range p.Bills {
		row(bill.Service+", per month", report.Money(bill.USD))
	}

	section("Blocks")
	row("chunks", report.Bytes(p.Bytes.Chunks))
	row("index", report.Bytes(p.Bytes.Index))
	row("blocks", report.Bytes(p.Bytes.Total))
	row("method", report.Text(p.Accuracy()))
	row("bytes per sample", report.Decimal(p.BytesPerSample, 2))
	row("blocks by rule of thumb, 1 to 2 B per sample", between(p.Spreadsheet.Low, p.Spreadsheet.High))

	section("Your own server")
	row("WAL", report.Bytes(p.Disk.WAL))
	row("head chunks", report.Bytes(p.Disk.HeadChunks))
	row("room to compact and expire", report.Bytes(p.Disk.Headroom))
	row("disk to provision", report.Bytes(p.Disk.Peak))
	row("memory", between(p.Memory.Low, p.Memory.High))

	section("Reads by the controllers")
	row("reads per pipeline and round", report.Decimal(p.Reads.PerRound, 2))
	row("reads per day", report.Count(p.Reads.PerDay))

	for _, field := range fields {
		row("reads of "+field, report.Count(p.Reads.PerDayByField[field]))
	}

	row("reads in rounds with no action", report.Percent(p.Reads.IdleShare))

	return rows
}

// A putRow takes one ruleset's cells in the row of a name.
type putRow func(name string, cells ...report.Cell)

// sideBySide makes a table with a row for each name, and for each ruleset a
// column for each heading. The function gives a ruleset's cells through put.
func (c *Costing) sideBySide(title, kind string, headings []string, cells func(r CostResult, put putRow)) report.Table {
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
	return c.sideBySide("By metric", "metric", []string{"series", "bytes", "share"}, func(r CostResult, put putRow) {
		for _, m := range r.ByMetric {
			put(m.Metric, report.Count(m.Series), report.Bytes(m.Bytes), report.Percent(float64(m.Bytes)/float64(r.Bytes.Total)))
		}
	})
}

// savingsTable has the savings without each label or rule, which kind names.
func (c *Costing) savingsTable(kind string, list func(CostResult) []Saving, note string) report.Table {
	table := c.sideBySide("Saved without each "+kind, kind, []string{"series", "bytes", "per month"}, func(r CostResult, put putRow) {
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
	headings := []string{"bytes", "per month", "series ever seen"}
	table := c.sideBySide("Under other settings", "change", headings, func(r CostResult, put putRow) {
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

	if first.Environments > 0 {
		table.Note = environmentsKeepTheirSize
	}

	for _, bill := range first.Bills {
		table.Columns = append(table.Columns, bill.Service+", per month")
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
