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

// A Walk says how folders are read.
type Walk struct {
	// Take chooses among a folder's entries. A link is not a folder to it, whatever the link leads to.
	Take func(fs.DirEntry) bool
	// FollowLinks enters linked folders, and takes a file once however many links lead to it.
	// Otherwise a link is a file of its own, since its place matters to what it is read with.
	FollowLinks bool
}

// Everything takes all but version control, editors' locks, and the ..data folders behind a mounted ConfigMap's links.
func Everything() Walk {
	return Walk{FollowLinks: true, Take: func(entry fs.DirEntry) bool {
		name := entry.Name()

		return !slices.Contains([]string{".git", ".hg", ".terraform"}, name) && !strings.HasPrefix(name, "..") && !strings.HasPrefix(name, ".#")
	}}
}

// ReadEach gives read each file at paths, or stdin for the path "-". It stops at the first error.
func (w Walk) ReadEach(stdin io.Reader, paths []string, read func(name string, r io.Reader) error) error {
	var err error

	visitor := walker{Walk: w, seen: map[string]bool{}, yield: func(file File, fault error) bool {
		if fault != nil {
			err = FileError(file.Path, fault)
		} else {
			err = readFile(file.Path, read)
		}

		return err == nil
	}}

	for i := 0; i < len(paths) && err == nil; i++ {
		if paths[i] == "-" {
			err = read(Stdin, stdin)
		} else {
			visitor.visit(paths[i], true)
		}
	}

	return err
}

func readFile(path string, read func(name string, r io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return FileError(path, err)
	}
	defer file.Close()

	return read(path, file)
}

// Files yields the files at paths, and those that it takes in the folders among them. It yields no path twice,
// and goes on after an error. A pipe is yielded only if it was named, as by <(helm template .).
func (w Walk) Files(paths ...string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		visitor := walker{Walk: w, yield: yield, seen: map[string]bool{}}

		for _, path := range paths {
			if !visitor.visit(path, true) {
				return
			}
		}
	}
}

// A walker's methods report whether the walk is to go on.
type walker struct {
	Walk

	yield func(File, error) bool
	seen  map[string]bool
}

func (w *walker) visit(path string, named bool) bool {
	info, err := os.Stat(path)
	if err != nil {
		if target, notLink := os.Readlink(path); notLink == nil {
			err = &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("it is a broken link to %s; fix or remove it", target)}
		}

		return w.yield(File{Path: path}, err)
	}

	identity := filepath.Clean(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil && w.FollowLinks {
		identity = resolved
	}

	if w.seen[identity] {
		return true
	}

	w.seen[identity] = true

	switch {
	case info.IsDir() && (named || w.FollowLinks || !isLink(path)):
		return w.visitFolder(path)
	case named || info.Mode().IsRegular():
		return w.yield(File{Path: path, Info: info}, nil)
	default:
		return true
	}
}

func isLink(path string) bool {
	_, err := os.Readlink(path)

	return err == nil
}

func (w *walker) visitFolder(path string) bool {
	entries, err := os.ReadDir(path)
	if err != nil {
		return w.yield(File{Path: path}, err)
	}

	for _, entry := range entries {
		if w.Take(entry) && !w.visit(filepath.Join(path, entry.Name()), false) {
			return false
		}
	}

	return true
}
