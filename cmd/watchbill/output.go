package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A format is the value of -o.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
	formatCSV   format = "csv"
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
	}

	var text bytes.Buffer

	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)

	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}

	encoded := text.Bytes()

	if *f == formatYAML {
		var err error
		if encoded, err = spec.ToYAML(encoded); err != nil {
			return err
		}
	}

	_, err := w.Write(encoded)

	return err
}

// An outputPath is a file to write. It is checked as the flag is read, so that
// a slip in it does not cost the user a finished study.
type outputPath string

func (p *outputPath) Type() string { return "file" }

func (p *outputPath) String() string { return string(*p) }

func (p *outputPath) Set(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return errors.New("that is a folder; name a file")
	}

	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}

	*p = outputPath(path)

	return nil
}

// outputFlags are -o and --report, which every study command has.
type outputFlags struct {
	format format
	report outputPath
}

func (f *outputFlags) register(cmd *cobra.Command) {
	f.format.register(cmd)
	cmd.Flags().Var(&f.report, "report", "also write the result as one self-contained HTML page")
}

// write writes result, which has JSON tags, or its page; and the report.
func (f *outputFlags) write(cmd *cobra.Command, result any, page report.Page) error {
	if f.report == "" {
		return f.format.write(cmd.OutOrStdout(), result, page)
	}

	// The report comes first, since a reader that leaves, as head does, ends the process.
	if err := errors.Join(f.writeReport(page), f.format.write(cmd.OutOrStdout(), result, page)); err != nil {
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

	if err := os.WriteFile(string(f.report), html.Bytes(), 0o666); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}

	return nil
}
