package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var record = flag.Bool("record", false, "record this commit as the latest release")

func TestReleasedFlagsKeepWorking(t *testing.T) {
	var facts []string

	for _, cmd := range commandsFrom(newRootCommand()) {
		facts = append(facts, cmd.CommandPath())

		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			name := cmd.CommandPath() + " --" + f.Name
			facts = append(facts, fmt.Sprintf("%s takes %s, by default %q", name, f.Value.Type(), f.DefValue))

			if f.Shorthand != "" {
				facts = append(facts, name+" is -"+f.Shorthand)
			}
		})
	}

	if err := keepsReleased("testdata/released/flags.golden", facts); err != nil {
		t.Error(err)
	}
}

// TestReleasedOutputKeepsItsKeysAndTotals runs testdata/released/*.txtar. There "keeps NAME [PATTERN]" holds
// the last output to NAME.golden: a CSV's columns, or those of a JSON's keys that the docs name, and the values of the keys that match.
func TestReleasedOutputKeepsItsKeysAndTotals(t *testing.T) {
	folder, err := filepath.Abs("testdata/released")
	if err != nil {
		t.Fatal(err)
	}

	undocumented := undocumentedIn(t, manual(t))

	keeps := func(ts *testscript.TestScript, _ bool, args []string) {
		output, pinned := ts.ReadFile("stdout"), regexp.MustCompile("^$")
		if len(args) > 1 {
			pinned = regexp.MustCompile(args[1])
		}

		facts := columnsOf(output)
		if json.Valid([]byte(output)) {
			facts = keysOf("", json.RawMessage(output), pinned)

			if *record {
				facts = slices.DeleteFunc(facts, undocumented)
			}
		}

		ts.Check(keepsReleased(filepath.Join(folder, args[0]+".golden"), facts))
	}

	testscript.Run(t, testscript.Params{
		Dir:                 folder,
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"keeps": keeps, "eventually": eventuallyPrints},
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("WATCHBILL_WEB_LISTEN_ADDRESS", "127.0.0.1:0")
			env.Setenv("DOCUMENTS", filepath.Join(folder, "documents"))

			return nil
		},
	})
}

// undocumentedIn returns a test for a fact that gives only the type of a key, which the pages do not name. No release promises it.
func undocumentedIn(t *testing.T, pages []string) func(fact string) bool {
	word, named := regexp.MustCompile(`[a-zA-Z]\w*`), map[string]bool{}

	for _, page := range pages {
		for _, code := range regexp.MustCompile("(?s)```.*?```|`.*?`").FindAllString(readPage(t, page), -1) {
			for _, key := range word.FindAllString(code, -1) {
				named[key] = true
			}
		}
	}

	return func(fact string) bool {
		path, _, isType := strings.Cut(fact, " is ")

		return isType && slices.ContainsFunc(word.FindAllString(path, -1), func(key string) bool { return !named[key] })
	}
}

// keepsReleased fails if a line of the file is not among the facts. More facts are welcome.
func keepsReleased(path string, facts []string) error {
	slices.Sort(facts)
	facts = slices.Compact(facts)

	if *record {
		return os.WriteFile(path, []byte(strings.Join(facts, "\n")+"\n"), 0o666)
	}

	released, err := os.ReadFile(path)
	if err != nil {
		return err
	}

	lost := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(released)), "\n"), func(fact string) bool {
		return slices.Contains(facts, fact)
	})
	if len(lost) > 0 {
		return fmt.Errorf("these lines of %s no longer hold:\n%s", path, strings.Join(lost, "\n"))
	}

	return nil
}

func columnsOf(csv string) []string {
	header, _, _ := strings.Cut(csv, "\n")

	var facts []string
	for i, name := range strings.Split(header, ",") {
		facts = append(facts, fmt.Sprintf("column %02d is %s", i+1, name))
	}

	return facts
}

var indexPattern = regexp.MustCompile(`\[\d+\]`)

// keysOf gives the type of every leaf of a JSON value, and the value of each whose path is pinned.
func keysOf(path string, value json.RawMessage, pinned *regexp.Regexp) []string {
	var (
		object map[string]json.RawMessage
		list   []json.RawMessage
		facts  []string
	)

	switch {
	case json.Unmarshal(value, &object) == nil:
		for key, inner := range object {
			facts = append(facts, keysOf(path+"."+key, inner, pinned)...)
		}
	case json.Unmarshal(value, &list) == nil:
		for i, inner := range list {
			facts = append(facts, keysOf(fmt.Sprintf("%s[%d]", path, i), inner, pinned)...)
		}
	case pinned.MatchString(path):
		facts = []string{fmt.Sprintf("%s = %s", path, value)}
	default:
		facts = []string{indexPattern.ReplaceAllString(path, "[]") + " is " + typeOf(value)}
	}

	return facts
}

func typeOf(leaf json.RawMessage) string {
	switch leaf[0] {
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	default:
		return "a number"
	}
}

func commandsFrom(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsFrom(sub)...)
	}

	return all
}
