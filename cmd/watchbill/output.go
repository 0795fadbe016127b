package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

// A format is the value of -o.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
	formatCSV   format = "csv"
	// formatMarkdown is for studies only.
	formatMarkdown format = "markdown"
)

func (f *format) Type() string { return "format" }

func (f *format) String() string { return string(*f) }

func (f *format) Set(text string) error {
	if !slices.Contains([]format{formatTable, formatJSON, formatYAML, formatCSV}, format(text)) {
		return errors.New("choose from table, json, yaml, csv")
	}

	*f = format(text)

	return nil
}

func (f *format) register(cmd *cobra.Command) {
	*f = formatTable
	cmd.Flags().VarP(f, "output", "o", "table, json, yaml or csv")
}

// A presentation is a result as people and spreadsheets read it: a report.Page or a report.Table.
type presentation interface {
	WriteText(w io.Writer) error
	WriteCSV(w io.Writer) error
}

// write writes value, which has JSON tags, or else its presentation.
func (f *format) write(w io.Writer, value any, shown presentation) error {
	switch *f {
	case formatTable:
		return shown.WriteText(w)
	case formatCSV:
		return shown.WriteCSV(w)
	case formatYAML:
		return stream.YAML(w, value)
	default:
		return stream.JSON(w, value)
	}
}

// An interruptibleWriter fails once its context has ended, so that Ctrl-C stops a long output.
type interruptibleWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w interruptibleWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}

	return w.w.Write(data)
}

// A studyFormat is the value of a study's -o, which can also be markdown.
type studyFormat struct{ format }

func (f *studyFormat) Set(text string) error {
	if format(text) == formatMarkdown {
		f.format = formatMarkdown
	} else if err := f.format.Set(text); err != nil {
		return fmt.Errorf("%w, markdown", err)
	}

	return nil
}

func (f *studyFormat) write(w io.Writer, result any, page report.Page) error {
	if f.format == formatMarkdown {
		return page.WriteMarkdown(w)
	}

	return f.format.write(w, result, page)
}

// outputFlags are -o and --report, which every study command has.
type outputFlags struct {
	format studyFormat
	report outputPath
}

func (f *outputFlags) register(cmd *cobra.Command) {
	f.format = studyFormat{formatTable}
	cmd.Flags().VarP(&f.format, "output", "o", "table, json, yaml, csv, or markdown for a comment on a pull request")
	cmd.Flags().Var(&f.report, "report", "also write the result as one self-contained HTML page")
}

// write writes result, which has JSON tags, or its page; and the report.
func (f *outputFlags) write(cmd *cobra.Command, result any, page report.Page) error {
	out := interruptibleWriter{cmd.Context(), cmd.OutOrStdout()}
	if f.report == "" {
		return f.format.write(out, result, page)
	}

	page.Date = time.Now()
	if page.Origin == nil {
		page.Origin = originOf(cmd)
	}

	// The report comes first, since a reader that leaves, as head does, ends the process.
	if err := errors.Join(f.writeReport(page), f.format.write(out, result, page)); err != nil {
		return err
	}

	cmd.PrintErrf("wrote %s\n", f.report)

	return nil
}

func (f *outputFlags) writeReport(page report.Page) error {
	var html bytes.Buffer
	if err := page.WriteHTML(&html); err != nil {
		return err
	}

	return atomicfile.Write(string(f.report), html.Bytes())
}
