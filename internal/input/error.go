package input

import (
	"errors"
	"fmt"
	"io/fs"
)

// An Error is a fault in a user's file.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the file as a whole.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}

	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// A Position is a place in a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an [Error] at the position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{File: p.File, Line: p.Line, Err: fmt.Errorf(format, args...)}
}

// FileError returns an [Error] of a file as a whole, which names the file once.
func FileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}

	return &Error{File: name, Err: err}
}
