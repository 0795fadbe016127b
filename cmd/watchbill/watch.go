package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/store"
)

// A watch reads again after leastPause, or after pauseFactor times as long as the last reading took. It cannot
// wait for etcd's events instead, since a quiet round writes nothing.
const (
	leastPause  = 500 * time.Millisecond
	pauseFactor = 4
)

// A watcher writes each item when it first appears, and whenever its row changes.
type watcher[T any] struct {
	listing[T]

	cmd  *cobra.Command
	rows rowWriter
	// shown holds the names of the items of the last reading, by the text of their rows.
	shown map[string]string
}

// watch follows the items until the context ends. It fails only if the first reading does, or the output.
func (l listing[T]) watch(ctx context.Context, cmd *cobra.Command, output format, items iter.Seq2[T, error]) error {
	w := watcher[T]{listing: l, cmd: cmd, rows: rowWriter{w: cmd.OutOrStdout(), output: output, columns: l.columns}}

	for warned := ""; ; {
		began, first := time.Now(), w.shown == nil

		switch readErr, err := w.update(items); {
		case ctx.Err() != nil:
			return nil
		case err != nil || first && readErr != nil:
			return errors.Join(readErr, err)
		case readErr == nil:
			warned = ""
		case readErr.Error() != warned:
			warned = readErr.Error()
			cmd.PrintErrf("warning: %s; still trying\n", warned)
		}

		select {
		case <-time.After(max(leastPause, pauseFactor*time.Since(began))):
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *watcher[T]) update(items iter.Seq2[T, error]) (readErr, writeErr error) {
	current, names := map[string]string{}, map[string]bool{}

	for item, err := range items {
		if errors.Is(err, store.ErrNotFound) && w.shown != nil {
			break
		}

		if err != nil {
			return err, w.rows.flush()
		}

		row := w.row(&item)
		text, name := fmt.Sprint(row), row[0].String()
		current[text], names[name] = name, true

		switch _, same := w.shown[text]; {
		case same:
		case w.rows.output.structured():
			err = w.writeWhole(item)
		default:
			err = w.rows.add(row)
		}

		if err != nil {
			return nil, err
		}
	}

	writeErr = w.rows.flush()

	for _, name := range slices.Sorted(maps.Values(w.shown)) {
		if !names[name] {
			w.cmd.PrintErrf("%s is gone\n", name)
		}
	}

	w.shown = current

	return nil, writeErr
}

// writeWhole writes one document of a stream, as kubectl does.
func (w *watcher[T]) writeWhole(item T) error {
	if w.rows.output == formatYAML {
		if _, err := io.WriteString(w.rows.w, "---\n"); err != nil {
			return err
		}
	}

	return w.rows.output.write(w.rows.w, item, nil)
}
