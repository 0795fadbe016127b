package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/examples"
	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/hint"
)

func newExamplesCommand() *cobra.Command {
	var dir string

	cmd := &cobra.Command{
		Use:   "examples [FILE | FOLDER]",
		Short: "List the example files, print one, or write them out",
		Example: `  watchbill examples --out examples
  watchbill examples six.yaml > mine.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen := "."
			if len(args) > 0 {
				chosen = strings.TrimPrefix(path.Clean(args[0]), "examples/")
			}

			files, err := readExamples(chosen)

			switch {
			case err != nil:
				return err
			case dir != "":
				return writeExamples(cmd.OutOrStdout(), dir, files)
			case files[0].name == chosen:
				_, err := cmd.OutOrStdout().Write(files[0].data)

				return err
			}

			for _, file := range files {
				fmt.Fprintln(cmd.OutOrStdout(), file.name)
			}

			return nil
		},
	}

	cmd.Flags().StringVar(&dir, "out", "", "`folder` to write to; no file in it is replaced")

	return cmd
}

type exampleFile struct {
	name string
	data []byte
}

// readExamples returns the file of this name, or those beneath the folder. It returns at least one.
func readExamples(chosen string) (files []exampleFile, err error) {
	var others []string

	err = fs.WalkDir(examples.Files(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) == ".go" {
			return err
		}

		if chosen != "." && !strings.HasPrefix(name+"/", chosen+"/") {
			others = append(others, name)

			return nil
		}

		data, err := fs.ReadFile(examples.Files(), name)
		files = append(files, exampleFile{name, data})

		return err
	})

	if err == nil && len(files) == 0 {
		advice := cmp.Or(hint.For(strings.TrimSuffix(chosen, ".yaml")+".yaml", others), "; watchbill examples lists them")

		return nil, badInput(fmt.Errorf("unknown example %q%s", chosen, advice))
	}

	return files, err
}

// writeExamples writes nothing if that would replace a file with other contents, which may be the user's work.
func writeExamples(out io.Writer, dir string, files []exampleFile) error {
	for _, file := range files {
		target := filepath.Join(dir, file.name)

		switch present, err := os.ReadFile(target); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !bytes.Equal(present, file.data):
			return fmt.Errorf("%s differs from the example, so nothing was written; move it, or name another folder", target)
		}
	}

	for _, file := range files {
		target := filepath.Join(dir, file.name)

		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}

		if err := atomicfile.Write(target, file.data); err != nil {
			return err
		}

		fmt.Fprintln(out, target)
	}

	return nil
}
