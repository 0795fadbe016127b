package yamlfile

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/input"
)

// Named reports whether a file in a folder is taken for documents, by its name.
func Named(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// Walk takes the files of documents in a folder and its subfolders. What is hidden, such as .github, is other programs'.
func Walk() input.Walk {
	return input.Walk{Take: func(name string, isFolder bool) bool {
		return Named(name) || isFolder && !strings.HasPrefix(name, ".")
	}}
}

// ReadEach gives read each file that [Walk] finds at paths, once, or stdin for the path "-".
// It stops at the first error, and a folder with no such file is one.
func ReadEach(stdin io.Reader, paths []string, read func(input.File, io.Reader) error) error {
	seen := map[string]bool{}

	for _, path := range paths {
		var err error

		if path == "-" {
			err = read(input.File{Path: input.Stdin}, stdin)
		} else {
			err = readUnseen(path, seen, read)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

func readUnseen(path string, seen map[string]bool, read func(input.File, io.Reader) error) error {
	empty := true

	for file, err := range Walk().Files(path) {
		if err != nil {
			return input.FileError(file.Path, err)
		}

		empty = false

		if place := input.Place(file.Path); !seen[place] {
			seen[place] = true

			if err := readFile(file, read); err != nil {
				return err
			}
		}
	}

	if empty {
		return input.Position{File: path}.Errorf("the folder holds no .yaml, .yml or .json file")
	}

	return nil
}

func readFile(file input.File, read func(input.File, io.Reader) error) error {
	opened, err := os.Open(file.Path)
	if err != nil {
		return input.FileError(file.Path, err)
	}
	defer opened.Close()

	return read(file, opened)
}
