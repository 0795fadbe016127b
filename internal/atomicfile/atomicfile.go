// Package atomicfile writes a user's file whole or not at all, so that a full disk loses nothing.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// Write replaces the file at path, or the one that it links to, and keeps its permissions.
// After an error the old file is as it was. What is no regular file, such as /dev/stdout, is written in place.
func Write(path string, data []byte) error {
	write, target := maybe.WriteFile, path

	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		write = os.WriteFile
	} else if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}

	err := write(target, data, 0o666)

	// The temporary file's name means nothing to the user.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}

	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}

	return nil
}
