// Package setting lets a library's error name a setting in plain words, and a
// command show the same error with its own flag in that place.
package setting

import (
	"fmt"
	"regexp"
	"strings"
)

// Errorf is [fmt.Errorf] with the names of settings between braces in the format:
//
//	setting.Errorf("{scrape interval} %s is out of range", interval)
//
// The error reads "scrape interval 2h is out of range". Braces in the arguments are only text.
func Errorf(format string, args ...any) error {
	return &namingError{error: render(format, args, func(name string) string { return name }), format: format, args: args}
}

// Rename returns the message of err, with what rename returns in place of each setting's name.
func Rename(err error, rename func(name string) string) string {
	message := err.Error()

	for pending := []error{err}; len(pending) > 0; pending = pending[1:] {
		//nolint:errorlint // This visits every error in the tree.
		switch e := pending[0].(type) {
		case *namingError:
			message = strings.Replace(message, e.Error(), render(e.format, e.args, rename).Error(), 1)
			pending = append(pending, e.error)
		case interface{ Unwrap() error }:
			pending = append(pending, e.Unwrap())
		case interface{ Unwrap() []error }:
			pending = append(pending, e.Unwrap()...)
		}
	}

	return message
}

type namingError struct {
	error

	format string
	args   []any
}

func (e *namingError) Unwrap() error { return e.error }

func render(format string, args []any, rename func(string) string) error {
	named := regexp.MustCompile(`\{[A-Za-z][A-Za-z. -]*\}`).ReplaceAllStringFunc(format, func(braced string) string {
		return rename(strings.Trim(braced, "{}"))
	})

	return fmt.Errorf(named, args...)
}
