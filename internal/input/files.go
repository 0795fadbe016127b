package input

import (
	"fmt"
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
	// InFolder says that the user named only a folder above it, so it may be meant for another program.
	InFolder bool
	// Info is nil beside an error.
	Info fs.FileInfo
}

// A Walk reads folders with their subfolders. It enters each once, however many links lead to it.
type Walk struct {
	// Take chooses among a folder's entries. A broken link counts as a folder, since it may have led to one.
	Take func(name string, isFolder bool) bool
	// MergeLinks takes a file once however many links lead to it.
	// Otherwise a link is a file of its own, since its place matters to what it is read with.
	MergeLinks bool
}

// Everything takes all but version control, editors' locks, and the ..data folders behind a mounted ConfigMap's links.
func Everything() Walk {
	return Walk{MergeLinks: true, Take: func(name string, _ bool) bool {
		return !slices.Contains([]string{".git", ".hg", ".terraform"}, name) && !strings.HasPrefix(name, "..") && !strings.HasPrefix(name, ".#")
	}}
}

// Files yields the files at paths, and those that it takes in the folders among them. It yields no file twice,
// and goes on after an error. A pipe is yielded only if it was named, as by <(helm template .).
func (w Walk) Files(paths ...string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		visitor := walker{Walk: w, yield: yield, seen: map[string]bool{}}

		for _, path := range paths {
			if !visitor.visit(File{Path: path}) {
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

func (w *walker) visit(file File) bool {
	var err error
	if file.Info, err = os.Stat(file.Path); err != nil {
		if target, notLink := os.Readlink(file.Path); notLink == nil {
			err = &fs.PathError{Op: "read", Path: file.Path, Err: fmt.Errorf("it is a broken link to %s; fix or remove it", target)}
		}

		return w.yield(file, err)
	}

	identify := Place
	if w.MergeLinks || file.Info.IsDir() {
		identify = resolve
	}

	identity := identify(file.Path)
	if w.seen[identity] {
		return true
	}

	w.seen[identity] = true

	switch {
	case file.Info.IsDir():
		return w.visitFolder(file.Path)
	case !file.InFolder || file.Info.Mode().IsRegular():
		return w.yield(file, nil)
	default:
		return true
	}
}

func (w *walker) visitFolder(folder string) bool {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return w.yield(File{Path: folder}, err)
	}

	for _, entry := range entries {
		path, isFolder := filepath.Join(folder, entry.Name()), entry.IsDir()

		if entry.Type() == fs.ModeSymlink {
			target, err := os.Stat(path)
			isFolder = err != nil || target.IsDir()
		}

		if w.Take(entry.Name(), isFolder) && !w.visit(File{Path: path, InFolder: true}) {
			return false
		}
	}

	return true
}

// Place returns one spelling for all the paths of an entry in a folder. The entry need not exist.
func Place(path string) string {
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// resolve returns an absolute path without links, as far as there is one. A pipe has none.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}

	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}

	return path
}
