package drops

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/audit"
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
	return "# Written by watchbill " + f.Command + "\n"
}

// Names lists the files that the command may write or remove.
func (f Folder) Names() []string {
	return append([]string{GuideFile, PrometheusFile, ServiceMonitorFile}, f.Others...)
}

// Check refuses a folder that holds any of the command's files, unless the command wrote them there before.
func (f Folder) Check() error {
	if guide, _ := os.ReadFile(filepath.Join(f.Path, GuideFile)); bytes.HasPrefix(guide, []byte(f.title())) {
		return nil
	}

	for _, name := range f.Names() {
		path := filepath.Join(f.Path, name)

		if _, err := os.Lstat(path); err == nil {
			return setting.Errorf("{emit} would overwrite %s, which it did not write; name a new folder", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return setting.Errorf("{emit} %s: %w", f.Path, errors.Unwrap(err))
		}
	}

	return nil
}

// Write puts a guide and files in place of all that the command wrote before, and returns their paths.
func (f Folder) Write(waived gap.List, guide string, files []audit.File) ([]string, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.Path, 0o777); err != nil {
		return nil, err
	}

	files = append([]audit.File{{Name: GuideFile, Data: []byte(f.title() + "\n" + waivers(waived) + guide)}}, files...)

	for _, name := range f.Names() {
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

// waivers returns the paragraphs with which a guide begins. The gaps quote users' text, so they are set as code.
func waivers(gaps gap.List) string {
	if len(gaps) == 0 {
		return ""
	}

	text := "**These gaps in the evidence were waived.** A reader that they hide may lose what it reads.\n\n"
	for _, g := range gaps {
		text += "    " + report.Printable(g.ID+": "+g.Reason) + "\n"
	}

	return text + "\n"
}
