package metrics

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// WriteText writes the series in Prometheus's text format, version 0.0.4.
func (s Snapshot) WriteText(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)

	for metric := Reads; int(metric) < len(catalogue); metric++ {
		name, described := metric.Name(), false

		for _, r := range s.rows {
			for i := r.layout.starts[metric]; i < r.layout.starts[metric+1]; i++ {
				if !described {
					fmt.Fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, metric.Help(), name, metric.Kind())

					described = true
				}

				if _, err := out.Write(appendSample(out.AvailableBuffer(), name, r.labels, r.layout.details[i], r.values[i])); err != nil {
					return fmt.Errorf("write series: %w", err)
				}
			}
		}
	}

	if err := out.Flush(); err != nil {
		return fmt.Errorf("write series: %w", err)
	}

	return nil
}

func appendSample(line []byte, name, labels, details string, value int64) []byte {
	line = append(line, name...)

	if labels != "" || details != "" {
		line = append(append(line, '{'), labels...)
		if labels != "" && details != "" {
			line = append(line, ',')
		}

		line = append(append(line, details...), '}')
	}

	return append(strconv.AppendInt(append(line, ' '), value, 10), '\n')
}

// formatLabels returns labels as they stand between a sample's braces.
func formatLabels(labels []Label) string {
	var text string

	for _, label := range labels {
		value := label.Value
		if strings.ContainsAny(value, "\\\"\n") {
			value = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
		}

		text = joinLabels(text, label.Name+`="`+value+`"`)
	}

	return text
}

func joinLabels(a, b string) string {
	if a == "" {
		return b
	}

	return a + "," + b
}
