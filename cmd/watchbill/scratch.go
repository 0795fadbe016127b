package main

import (
	"os"
	"sync"
)

// A scratchFolder takes all of the process's temporary files, since work that is abandoned cannot remove its own.
type scratchFolder struct {
	mutex        sync.Mutex
	path, parent string
}

// create does nothing if it cannot make a folder. Work that needs one then reports the failure.
func (s *scratchFolder) create() {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	if path, err := os.MkdirTemp("", "watchbill-"); err == nil {
		s.path, s.parent = path, os.TempDir()
		_ = os.Setenv("TMPDIR", path) // it fails only for a NUL byte
	}
}

// remove may be called from any goroutine, and more than once.
func (s *scratchFolder) remove() {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	if s.path != "" {
		_ = os.Setenv("TMPDIR", s.parent)
		_ = os.RemoveAll(s.path) // what is left is the system's to clean up
		s.path = ""
	}
}

// abandoned is the end of an [interruption] of work that may have temporary files.
func (s *scratchFolder) abandoned() error {
	s.remove()

	return errAbandoned
}
