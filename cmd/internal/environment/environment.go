// Package environment lets WATCHBILL_<FLAG> stand in for a flag, alike in every binary.
package environment

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Read sets each flag that the command line left out from WATCHBILL_<FLAG>.
// Given names, it sets only those flags.
func Read(flags *pflag.FlagSet, names ...string) error {
	if len(names) == 0 {
		flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	}

	for _, name := range names {
		variable := "WATCHBILL_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))

		value := os.Getenv(variable)
		if value == "" || flags.Changed(name) {
			continue
		}

		if err := flags.Set(name, value); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}

	return nil
}
