package input

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is what messages call standard input.
const Stdin = "<stdin>"

// A File is one that a user named, or that is in a folder that they named.
type File struct {
	Path string
	// Info is nil beside an error.
	Info fs.FileInfo
}

// A Filter says whether to take an entry of a folder. A link is not a folder to it, whatever the link leads to.
type Filter func(fs.DirEntry) bool

// All takes everything but version control, editors' locks, and the ..data folders behind a mounted ConfigMap's links.
func All(entry fs.DirEntry) bool {
	name := entry.Name()

	return !slices.Contains([]string{".git", ".hg", ".terraform"}, name) && !strings.HasPrefix(name, "..") && !strings.HasPrefix(name, ".#")
}

// ReadEach gives read each file that [Files] finds at paths, or stdin for the path "-". It stops at the first error.
func ReadEach(stdin io.Reader, filter Filter, paths []string, read func(name string, r io.Reader) error) error {
	for file, err := range Files(filter, paths...) {
		switch {
		case file.Path == "-":
			err = read(Stdin, stdin)
		case err != nil:
			err = FileError(file.Path, err)
		default:
			err = readFile(file.Path, read)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

func readFile(path string, read func(name string, r io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return FileError(path, err)
	}
	defer file.Close()

	return read(path, file)
}

// Files yields the files at paths, and those in and beneath the folders among them that pass the filter, each once.
// It follows links, and goes on after an error. A pipe is yielded only if it was named, as by <(helm template .).
func Files(filter Filter, paths ...string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		w := walker{filter: filter, yield: yield, seen: map[string]bool{}}

		for _, path := range paths {
			if !w.visit(path, true) {
				return
			}
		}
	}
}

// A walker's methods report whether the walk is to go on.
type walker struct {
	filter Filter
	yield  func(File, error) bool
	// seen has the paths with their links resolved, so that nothing is yielded twice and no loop is followed.
	seen map[string]bool
}

func (w *walker) visit(path string, named bool) bool {
	info, err := os.Stat(path)
	if err != nil {
		if target, notLink := os.Readlink(path); notLink == nil {
			err = &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("it is a broken link to %s; fix or remove it", target)}
		}

		return w.yield(File{Path: path}, err)
	}

	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		if w.seen[resolved] {
			return true
		}

		w.seen[resolved] = true
	}

	switch {
	case info.IsDir():
		return w.visitFolder(path)
	case named || info.Mode().IsRegular():
		return w.yield(File{Path: path, Info: info}, nil)
	default:
		return true
	}
}

func (w *walker) visitFolder(path string) bool {
	entries, err := os.ReadDir(path)
	if err != nil {
		return w.yield(File{Path: path}, err)
	}

	for _, entry := range entries {
		if w.filter(entry) && !w.visit(filepath.Join(path, entry.Name()), false) {
			return false
		}
	}

	return true
}
