package main

import (
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/pflag"
)

// A flag that the guard does not know would leave its file open to an output.
func TestEveryFlagThatNamesAFileIsKnownToTheGuard(t *testing.T) {
	namesFile := regexp.MustCompile(`\b(file|folder)\b`)
	// These are refused unless they are new or empty, or name no file.
	exempt := []string{"tsdb-dir", "print-prices", "name", "at"}

	for _, cmd := range newRootCommand().Commands() {
		if cmd.Flags().Lookup("report") == nil {
			continue
		}

		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			_, isOutput := flag.Value.(*outputPath)
			known := isOutput || flag.Annotations[writesAnnotation] != nil || slices.Contains(append(inputFlags(), exempt...), flag.Name)

			if namesFile.MatchString(flag.Usage) && !known {
				t.Errorf("%s --%s is neither an output nor among inputFlags", cmd.Name(), flag.Name)
			}
		})
	}
}
