package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite the generated files")

const referenceOpening = `# Command reference

` + "`watchbill COMMAND --help`" + ` says what a command does. This page has each one's examples and flags; [shared flags](#shared-flags) are described once.
Results go to standard output, and progress and warnings to standard error.
The exit code is 0 for success, 1 for a failure or a missed gate, and 2 for bad usage or input.
`

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/cli.md"

	commands := newRootCommand().Commands()
	shared := sharedFlags(commands)
	page := referenceOpening

	for _, cmd := range commands {
		if !strings.Contains(cmd.Example, "watchbill ") {
			t.Errorf("%s shows no example", cmd.CommandPath())
		}

		page += referenceSection(cmd, shared)
	}

	page += fmt.Sprintf("\n## Shared flags\n\n```text\n%s```\n", shared.FlagUsages())

	if *update {
		if err := os.WriteFile(path, []byte(page), 0o666); err != nil {
			t.Fatal(err)
		}
	}

	if diff := cmp.Diff(readPage(t, path), page); diff != "" {
		t.Errorf("%s is out of date; run make generate (-page +help):\n%s", path, diff)
	}
}

func referenceSection(cmd *cobra.Command, shared *pflag.FlagSet) string {
	var (
		own    pflag.FlagSet
		others []string
	)

	own.SortFlags = true

	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if common := shared.Lookup(f.Name); common != nil && helpLine(common) == helpLine(f) {
			others = append(others, "`--"+f.Name+"`")
		} else {
			own.AddFlag(f)
		}
	})

	text := cmd.Example + "\n"
	if own.HasAvailableFlags() {
		text += "\n" + own.FlagUsages()
	}

	section := fmt.Sprintf("\n## %s\n\n%s.\n\n```text\n%s```\n", cmd.Use, cmd.Short, text)
	if len(others) > 0 {
		section += "\nShared: " + strings.Join(others, ", ") + ".\n"
	}

	return section
}

// sharedFlags holds each flag that several commands describe alike. Of two descriptions of one name, it has the more common.
func sharedFlags(commands []*cobra.Command) *pflag.FlagSet {
	uses := map[string]int{}
	commonest := map[string]*pflag.Flag{}

	for _, cmd := range commands {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			uses[helpLine(f)]++

			if best := commonest[f.Name]; best == nil || uses[helpLine(f)] > uses[helpLine(best)] {
				commonest[f.Name] = f
			}
		})
	}

	shared := pflag.NewFlagSet("", pflag.ContinueOnError)

	for _, f := range commonest {
		if uses[helpLine(f)] > 1 {
			shared.AddFlag(f)
		}
	}

	return shared
}

func helpLine(f *pflag.Flag) string {
	var alone pflag.FlagSet

	alone.AddFlag(f)

	return alone.FlagUsages()
}
