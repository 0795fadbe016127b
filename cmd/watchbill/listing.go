package main

import (
	"bytes"
	"io"
	"iter"
	"strings"

	"github.com/watchbill/watchbill/bench/report"
)

// itemsPerPage bounds what a listing holds in memory.
const itemsPerPage = 2000

// A listing writes any number of items as one table, or as one object {"items": [...]}, a page at a time.
type listing[T any] struct {
	// columns are the CSV's headings. A table has them in capitals.
	columns []string
	row     func(*T) []report.Cell
}

// write returns how many items there were. After an error the JSON is left open, so no reader takes it for whole.
func (l listing[T]) write(w io.Writer, output format, items iter.Seq2[T, error]) (count int, err error) {
	page := []T{}

	for item, err := range items {
		if err != nil {
			return count, err
		}

		if len(page) == itemsPerPage {
			if err := l.writePage(w, output, page, count == len(page), false); err != nil {
				return count, err
			}

			page = page[:0]
		}

		page = append(page, item)
		count++
	}

	if count == 0 && output == formatTable {
		return 0, nil
	}

	return count, l.writePage(w, output, page, count == len(page), true)
}

// writePage renders a page as if it were the whole, and trims the beginning and end that other pages write.
func (l listing[T]) writePage(w io.Writer, output format, page []T, first, last bool) error {
	var table report.Table

	for _, column := range l.columns {
		if output == formatTable {
			column = strings.ToUpper(column)
		}

		table.Columns = append(table.Columns, column)
	}

	for i := range page {
		table.Add(l.row(&page[i])...)
	}

	var rendered bytes.Buffer
	if err := output.write(&rendered, map[string][]T{"items": page}, table); err != nil {
		return err
	}

	text, opening := rendered.Bytes(), "\n"
	if output == formatJSON {
		opening = "[\n"
	}

	if !first {
		_, text, _ = bytes.Cut(text, []byte(opening))
	}

	if !last && output == formatJSON {
		text = append(bytes.TrimSuffix(text, []byte("\n  ]\n}\n")), ",\n"...)
	}

	_, err := w.Write(text)

	return err
}
