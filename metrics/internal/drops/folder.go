package drops

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/record"
)

// The files that every command may write.
const (
	GuideFile          = "README.md"
	PrometheusFile     = "prometheus-drops.yml"
	ServiceMonitorFile = "servicemonitor-drops.yml"
)

// A Folder is where a command writes its advice. The guide's first line says which command that was.
type Folder struct {
	Path, Command string

	// Others are the further files that the command may write.
	Others []string
}

func (f Folder) title() string {
	return record.Mark + f.Command + "\n"
}

// Names lists the files that the command may write or remove.
func (f Folder) Names() []string {
	return append(f.replaced(), record.File)
}

func (f Folder) replaced() []string {
	return append([]string{GuideFile, PrometheusFile, ServiceMonitorFile}, f.Others...)
}

// Check refuses a folder that holds any of the command's files, unless the command wrote them there before.
// A record of drops is added to, so it need only be readable.
func (f Folder) Check() error {
	if _, err := f.record(); err != nil {
		return err
	}

	if guide, _ := os.ReadFile(filepath.Join(f.Path, GuideFile)); bytes.HasPrefix(guide, []byte(f.title())) {
		return nil
	}

	for _, name := range f.replaced() {
		path := filepath.Join(f.Path, name)

		if _, err := os.Lstat(path); err == nil {
			return setting.Errorf("{emit} would overwrite %s, which it did not write; name a new folder", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return setting.Errorf("{emit} %s: %w", f.Path, errors.Unwrap(err))
		}
	}

	return nil
}

func (f Folder) record() (record.Record, error) {
	path := filepath.Join(f.Path, record.File)
	if _, err := os.Lstat(path); err != nil {
		return record.Record{}, nil //nolint:nilerr // Check reports a folder that cannot be used.
	}

	return record.Read(path)
}

// Advice is what a command writes.
type Advice struct {
	// Guide is Markdown.
	Guide string
	Files []audit.File

	// Waived are the gaps in the evidence, and Run the drops.
	Waived gap.List
	Run    record.Run
}

// RunOf returns the entry in the record for some drops.
func RunOf(jobs []Job, in audit.Inputs, waived gap.List) record.Run {
	run := record.Run{Match: in.Match, Waivers: waived.Waived(), Excluded: in.Excluded}

	for _, job := range ordered(jobs) {
		entry := record.Job{Name: job.Name, Labels: job.JobLabels}
		for _, metric := range job.Metrics {
			entry.Metrics = append(entry.Metrics, metric.Name)
		}

		run.Jobs = append(run.Jobs, entry)
	}

	return run
}

// Write puts advice in place of all that the command wrote before, adds its drops to the record, and returns the files' paths.
func (f Folder) Write(advice Advice) ([]string, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.Path, 0o777); err != nil {
		return nil, err
	}

	earlier, err := f.record()
	if err != nil {
		return nil, err
	}

	text, err := os.ReadFile(filepath.Join(f.Path, record.File))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	dropped, err := earlier.With(advice.Run, time.Now()).Rewrite(text)
	if err != nil {
		return nil, err
	}

	// The record comes before the rules, so that no drop is ever written without it.
	files := append([]audit.File{
		{Name: GuideFile, Data: []byte(f.title() + "\n" + advice.terms() + advice.Guide)},
		{Name: record.File, Data: dropped},
	}, advice.Files...)

	for _, name := range f.replaced() {
		if slices.ContainsFunc(files, func(file audit.File) bool { return file.Name == name }) {
			continue
		}
		if err := os.Remove(filepath.Join(f.Path, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}

	var paths []string

	for _, file := range files {
		path := filepath.Join(f.Path, file.Name)
		if err := atomicfile.Write(path, file.Data); err != nil {
			return nil, err
		}

		paths = append(paths, path)
	}

	return paths, nil
}

// terms returns the paragraphs with which a guide begins. They quote users' text, so that is set as code.
func (a Advice) terms() (text string) {
	block := func(heading string, lines []string) {
		if len(lines) > 0 {
			text += heading + "\n\n    " + strings.Join(lines, "\n    ") + "\n\n"
		}
	}

	var gaps, globs []string

	for _, g := range a.Waived {
		gaps = append(gaps, report.Printable(g.ID+": "+g.Reason))
	}
	for _, glob := range a.Run.Excluded {
		globs = append(globs, report.Printable(glob))
	}

	block("**These gaps in the evidence were waived.** A reader that they hide may lose what it reads.", gaps)
	block("The files that match these globs were left out of the evidence.", globs)

	return text
}

// Trial is the step of a guide that comes before the drops are applied.
const Trial = "Try the drops for a week first. Set `query_log_file` in Prometheus, wait, and run `watchbill inspect --dropped " + record.File +
	" --query-log FILE` with your rules and dashboards. It fails if anything read what these rules drop. Keep running it in CI afterwards."
