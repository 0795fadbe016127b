package main

import (
	"bytes"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

// itemsPerPage bounds the rows that a listing holds in memory.
const itemsPerPage = 2000

// A listing writes any number of items as one table, or as one object {"items": [...]}, as it reads them.
type listing[T any] struct {
	// columns are the CSV's headings. A table has them in capitals. The first is the item's name.
	columns []string
	row     func(*T) []report.Cell
	// inTable, if set, are the columns that fit a terminal, in their order there.
	inTable []string
}

// in returns the listing with only the columns that a format shows.
func (l listing[T]) in(output format) listing[T] {
	if output == formatCSV || l.inTable == nil {
		return l
	}

	indexes := make([]int, len(l.inTable))
	for i, column := range l.inTable {
		indexes[i] = slices.Index(l.columns, column)
	}

	return listing[T]{columns: l.inTable, row: func(item *T) []report.Cell {
		all, row := l.row(item), make([]report.Cell, len(indexes))
		for i, index := range indexes {
			row[i] = all[index]
		}

		return row
	}}
}

// record returns the table of one item.
func (l listing[T]) record(item *T) report.Table {
	return report.Table{Columns: l.columns, Rows: [][]report.Cell{l.row(item)}}
}

// write returns how many items there were. After an error the JSON is left open, so no reader takes it for whole.
func (l listing[T]) write(w io.Writer, output format, items iter.Seq2[T, error]) (count int, err error) {
	if output.structured() {
		counted := func(yield func(T, error) bool) {
			items(func(item T, err error) bool {
				if err == nil {
					count++
				}

				return yield(item, err)
			})
		}

		err := output.write(w, itemList[T]{counted}, nil)

		return count, err
	}

	rows := rowWriter{w: w, output: output, columns: l.columns}

	for item, err := range items {
		if err == nil {
			err = rows.add(l.row(&item))
		}

		if err != nil {
			return count, err
		}

		count++
	}

	return count, rows.flush()
}

// structured reports whether the format shows whole items, rather than rows.
func (f *format) structured() bool { return *f == formatJSON || *f == formatYAML }

type itemList[T any] struct {
	Items stream.List[T] `json:"items"`
}

// A rowWriter writes one table or CSV file in pieces. A column never gets narrower than it has been.
type rowWriter struct {
	w       io.Writer
	output  format
	columns []string

	pending [][]report.Cell
	widest  []report.Cell
	begun   bool
}

func (r *rowWriter) add(row []report.Cell) error {
	if r.widest == nil {
		r.widest = append(r.widest, row...)
	}

	for i, cell := range row {
		if len(cell.String()) > len(r.widest[i].String()) {
			r.widest[i] = cell
		}
	}

	r.pending = append(r.pending, row)
	if len(r.pending) < itemsPerPage {
		return nil
	}

	return r.flush()
}

// flush renders the pending rows as if they were the whole table, and leaves out what has been written before.
func (r *rowWriter) flush() error {
	if len(r.pending) == 0 && (r.begun || r.output != formatCSV) {
		return nil
	}

	table, skip := report.Table{Rows: r.pending}, 0

	for _, column := range r.columns {
		if r.output != formatCSV {
			column = strings.ToUpper(column)
		}

		table.Columns = append(table.Columns, column)
	}

	if r.begun {
		table.Rows, skip = append([][]report.Cell{r.widest}, r.pending...), 2
	}

	var rendered bytes.Buffer
	if err := r.output.write(&rendered, nil, table); err != nil {
		return err
	}

	r.pending, r.begun = nil, true
	_, err := r.w.Write(bytes.SplitAfterN(rendered.Bytes(), []byte("\n"), skip+1)[skip])

	return err
}
