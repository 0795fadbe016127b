package main

import (
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// A foundFile is a file that a flag names, or that is in a folder that it names.
type foundFile struct {
	path string
	info fs.FileInfo
}

// filesIn yields the files at paths and in the folders beneath them, each once. It follows links, and goes on
// after an error. A pipe is yielded only if it was named, as by <(helm template .).
func filesIn(paths []string) iter.Seq2[foundFile, error] {
	return func(yield func(foundFile, error) bool) {
		w := walker{yield: yield, seen: map[string]bool{}}

		for _, path := range paths {
			if !w.visit(filepath.Clean(path), true) {
				return
			}
		}
	}
}

// A walker's methods report whether the walk is to go on.
type walker struct {
	yield func(foundFile, error) bool
	// seen has the paths with their links resolved, so that nothing is yielded twice and no loop is followed.
	seen map[string]bool
}

func (w *walker) visit(path string, named bool) bool {
	info, err := os.Stat(path)
	if err != nil {
		if target, notLink := os.Readlink(path); notLink == nil {
			err = fmt.Errorf("%s is a broken link to %s, which may hold queries; fix or remove it", path, target)
		}

		return w.yield(foundFile{}, err)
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
		return w.yield(foundFile{path: path, info: info}, nil)
	default:
		return true
	}
}

// visitFolder leaves out version control, and the ..data folders behind a mounted ConfigMap's links.
func (w *walker) visitFolder(path string) bool {
	entries, err := os.ReadDir(path)
	if err != nil {
		return w.yield(foundFile{}, err)
	}

	for _, entry := range entries {
		name := entry.Name()
		if name == ".git" || name == ".hg" || name == ".terraform" || strings.HasPrefix(name, "..") || strings.HasPrefix(name, ".#") {
			continue
		}

		if !w.visit(filepath.Join(path, name), false) {
			return false
		}
	}

	return true
}
