// Package atomicfile writes a user's file whole or not at all, so that a full disk loses nothing.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces the file at path, or the one that it links to, and keeps its permissions.
// After an error the old file is as it was. What is no regular file, such as /dev/stdout, is written in place.
func Write(path string, data []byte) error {
	return Stream(path, 0o666, func(w io.Writer) error {
		_, err := w.Write(data)

		return err
	})
}

// Stream is [Write] for contents that fill makes as it goes. A new file gets the given permissions.
func Stream(path string, permissions fs.FileMode, fill func(io.Writer) error) error {
	var err error

	if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() {
		err = fillInPlace(path, fill)
	} else {
		err = replace(path, permissions, fill)
	}

	// The temporary file's name means nothing to the user.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}

	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}

	return nil
}

func fillInPlace(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}

	return errors.Join(fill(file), file.Close())
}

func replace(path string, permissions fs.FileMode, fill func(io.Writer) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}

	pending, err := renameio.NewPendingFile(path, renameio.WithPermissions(permissions), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // what is left is only a temporary file

	if err := fill(pending); err != nil {
		return err
	}

	return pending.CloseAtomicallyReplace()
}
