package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

const (
	// writesAnnotation is on a flag that names a folder, and lists the files that the command may replace in it.
	writesAnnotation = "writes"
	// editsAnnotation is on an output that may replace the input which it is a changed copy of.
	// Its command calls spareInputs itself, once it knows that input.
	editsAnnotation = "edits"
)

// An outputPath is a file to write. It is checked as the flag is read, so that
// a slip in it does not cost the user a finished study.
type outputPath string

func (p *outputPath) Type() string { return "file" }

func (p *outputPath) String() string { return string(*p) }

func (p *outputPath) Set(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.IsDir():
		return errors.New("that is a folder; name a file")
	case info.Mode().Perm()&0o222 == 0:
		return errors.New("that file is read-only; name another")
	}

	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}

	*p = outputPath(path)

	return nil
}

// writeFile replaces a file whole, and says so.
func writeFile(cmd *cobra.Command, path outputPath, data []byte) error {
	if err := atomicfile.Write(string(path), data); err != nil {
		return err
	}

	cmd.PrintErrf("wrote %s\n", path)

	return nil
}

// studiedFlags name the files that decide a result.
func studiedFlags() []string {
	return []string{"filename", "ruleset", "load", "recorded", "manual", "prices", "rules", "dashboards", "query-log", "baseline", "dropped"}
}

// inputFlags name all the files that a command with an output reads.
func inputFlags() []string {
	return append(studiedFlags(), "from", "http.config.file", "grafana.http.config.file", "cacert", "cert", "key")
}

// pathsOf returns the paths that a flag names, and how the folders among them are read.
func pathsOf(cmd *cobra.Command, name string) (paths []string, walk input.Walk) {
	flag := cmd.Flags().Lookup(name)
	if flag == nil {
		return nil, walk
	}

	paths = []string{flag.Value.String()}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		paths = list.GetSlice()
	}

	switch name {
	case "ruleset":
		return rulesetFiles(paths), yamlfile.Walk()
	case "filename":
		return paths, input.Walk{Take: isDocumentOrTrace}
	default:
		return paths, input.Everything()
	}
}

func isDocumentOrTrace(name string, isFolder bool) bool {
	return yamlfile.Walk().Take(name, isFolder) || strings.EqualFold(filepath.Ext(name), ".csv")
}

// An output is a file that a flag has the command write.
type output struct {
	flag *pflag.Flag
	path string
	// present is nil if there is no such file yet.
	present fs.FileInfo
}

// outputsOf leaves out devices and pipes, which lose nothing.
func outputsOf(cmd *cobra.Command) (outputs []output) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			return
		}

		var paths []string
		if _, isFile := flag.Value.(*outputPath); isFile {
			paths = []string{flag.Value.String()}
		}

		for _, name := range flag.Annotations[writesAnnotation] {
			paths = append(paths, filepath.Join(flag.Value.String(), name))
		}

		for _, path := range paths {
			if present, err := os.Stat(path); err != nil || present.Mode().IsRegular() {
				outputs = append(outputs, output{flag, path, present})
			}
		}
	})

	return outputs
}

// guardFiles refuses a command line on which an output is also an input, or another output. Every command passes it before its work.
func guardFiles(cmd *cobra.Command) error {
	outputs := outputsOf(cmd)

	for i, later := range outputs {
		for _, earlier := range outputs[:i] {
			if input.Place(earlier.path) == input.Place(later.path) || os.SameFile(earlier.present, later.present) {
				return badInput(fmt.Errorf("--%s and --%s would both write %s; name another file", earlier.flag.Name, later.flag.Name, later.path))
			}
		}
	}

	outputs = slices.DeleteFunc(outputs, func(o output) bool { return o.flag.Annotations[editsAnnotation] != nil })

	return cmp.Or(spareInputs(cmd, outputs), spareData(outputs))
}

// spareData refuses to turn a file that is named as data into a page, as a forgotten -f before its name would.
func spareData(outputs []output) error {
	for _, o := range outputs {
		if o.flag.Name == "report" && o.present != nil && o.present.Size() > 0 && isDocumentOrTrace(o.present.Name(), false) {
			return badInput(fmt.Errorf("--report would overwrite %s with HTML; name a file such as report.html", o.path))
		}
	}

	return nil
}

// spareInputs refuses the outputs that would replace a file which the command line gives as an input.
func spareInputs(cmd *cobra.Command, outputs []output) error {
	err := spare(outputs, "the command reads", filesAt(cmd.Flags().Args(), input.Everything()))

	for _, name := range inputFlags() {
		guarded := outputs

		// What --emit wrote before is no evidence where it is found in a folder, and its record is added to.
		paths, walk := pathsOf(cmd, name)
		if name == "dropped" || (name == "rules" || name == "dashboards") && !slices.ContainsFunc(paths, isEmitted(cmd)) {
			guarded = slices.DeleteFunc(slices.Clone(outputs), func(o output) bool { return o.flag.Name == "emit" })
		}

		err = errors.Join(err, spare(guarded, "--"+name+" reads", filesAt(paths, walk)))
	}

	return err
}

// isEmitted returns the test of whether a path leads to a file that --emit would replace.
func isEmitted(cmd *cobra.Command) func(path string) bool {
	outputs := slices.DeleteFunc(outputsOf(cmd), func(o output) bool { return o.flag.Name != "emit" || o.present == nil })

	return func(path string) bool {
		return slices.ContainsFunc(outputs, func(o output) bool {
			info, err := os.Stat(path)

			return err == nil && os.SameFile(info, o.present)
		})
	}
}

// spareNamed is for the files that an input names, which a command knows only once it has read that.
func spareNamed(cmd *cobra.Command, by string, paths []string) error {
	return spare(outputsOf(cmd), by+" names", filesAt(paths, input.Everything()))
}

// spare compares files and not their paths, so no link or other spelling gets past it. It walks no folder for outputs that are new.
func spare(outputs []output, which string, inputs iter.Seq[fs.FileInfo]) error {
	if !slices.ContainsFunc(outputs, func(o output) bool { return o.present != nil }) {
		return nil
	}

	for read := range inputs {
		for _, o := range outputs {
			if os.SameFile(read, o.present) {
				return badInput(fmt.Errorf("--%s would overwrite %s, which %s; write it elsewhere", o.flag.Name, o.path, which))
			}
		}
	}

	return nil
}

// filesAt yields the files at paths, and for "-" what standard input comes from. It leaves errors to the command that reads them.
func filesAt(paths []string, walk input.Walk) iter.Seq[fs.FileInfo] {
	return func(yield func(fs.FileInfo) bool) {
		if stdin, err := os.Stdin.Stat(); err == nil && slices.Contains(paths, "-") && !yield(stdin) {
			return
		}

		for file, err := range walk.Files(paths...) {
			if err == nil && !yield(file.Info) {
				return
			}
		}
	}
}
