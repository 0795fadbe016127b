package drops

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/watchbill/watchbill/internal/setting"
)

// CheckFolder refuses a folder that holds any of the named files, unless a command wrote
// them there before: its guide is then in the folder, and begins with the title.
func CheckFolder(folder, guideFile, guideTitle string, names ...string) error {
	if guide, _ := os.ReadFile(filepath.Join(folder, guideFile)); bytes.HasPrefix(guide, []byte(guideTitle)) {
		return nil
	}

	for _, name := range names {
		path := filepath.Join(folder, name)

		if _, err := os.Lstat(path); err == nil {
			return setting.Errorf("{emit} would overwrite %s, which it did not write; name a new folder", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return setting.Errorf("{emit} %s: %w", folder, errors.Unwrap(err))
		}
	}

	return nil
}
