package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
)

// find returns the index of a column, whose name may be in any case.
func (l listing[T]) find(column string) (int, error) {
	index := slices.IndexFunc(l.columns, func(name string) bool { return strings.EqualFold(name, column) })
	if index < 0 {
		return 0, badInput(fmt.Errorf("--sort-by: unknown column %q; choose from %s", column, strings.Join(l.columns, ", ")))
	}

	return index, nil
}

// writeSorted is write in the order of a column. It has to read all the items first, and keeps of each only what it will write.
func (l listing[T]) writeSorted(w io.Writer, output format, items iter.Seq2[T, error], column int) (count int, err error) {
	type entry struct {
		key   report.Cell
		place int
		kept  []byte
	}

	var entries []*entry

	if !slices.Contains(l.inTable, l.columns[column]) && l.inTable != nil {
		l.inTable = append(slices.Clip(l.inTable), l.columns[column])
	}
	shown := l.in(output)

	for item, err := range items {
		if err != nil {
			return 0, err
		}

		e := &entry{key: l.row(&item)[column], place: len(entries)}
		entries = append(entries, e)

		if !output.structured() {
			e.kept = report.Pack(shown.row(&item))
		} else if e.kept, err = json.Marshal(item); err != nil {
			return 0, err
		}
	}

	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Or(a.key.Compare(b.key), cmp.Compare(a.place, b.place)) })

	sorted := listing[json.RawMessage]{columns: shown.columns, row: func(kept *json.RawMessage) []report.Cell { return report.Packed(*kept).Cells() }}

	return sorted.write(w, output, func(yield func(json.RawMessage, error) bool) {
		for _, e := range entries {
			if !yield(e.kept, nil) {
				return
			}
		}
	})
}
