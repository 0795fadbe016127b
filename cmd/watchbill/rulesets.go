package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// A setFlag gains a value for a param each time it is given.
type setFlag []controller.Setting

func (s *setFlag) Type() string { return "name=value" }

func (s *setFlag) String() string { return "" }

func (s *setFlag) Set(text string) error {
	setting, err := controller.ParseSetting(text)
	*s = append(*s, setting)

	return err
}

func (s *setFlag) register(flags *pflag.FlagSet) {
	flags.Var(s, "set", "change a param in every ruleset that has it; may repeat")
}

// rulesetFiles returns the entries of --ruleset that are named as files are.
func rulesetFiles(entries []string) (files []string) {
	for _, entry := range entries {
		if name := strings.TrimSpace(entry); yamlfile.Named(filepath.Base(name)) {
			files = append(files, name)
		}
	}

	return files
}

// resolveRulesets returns the names that the entries of --ruleset stand for. An entry that is a file stands for its
// rulesets, which are put first in docs. Where two have one name, as two revisions do, they are named after their files.
func resolveRulesets(cmd *cobra.Command, docs *spec.Documents, entries []string) ([]string, error) {
	type choice struct {
		name, file string
		ruleset    *spec.Ruleset
	}

	var choices []choice

	count := map[string]int{}

	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		isLoaded := slices.ContainsFunc(docs.Rulesets, func(r spec.Ruleset) bool { return r.Metadata.Name == entry })

		if isLoaded || !yamlfile.Named(filepath.Base(entry)) {
			choices = append(choices, choice{name: entry})
			count[entry]++

			continue
		}

		file, err := spec.LoadAmong(nil, func(string, []byte) bool { return true }, entry)
		if err != nil {
			return nil, err
		}

		if err := spareNamed(cmd, entry, file.TraceFiles()); err != nil {
			return nil, err
		}

		if len(file.Rulesets) == 0 {
			return nil, badInput(fmt.Errorf("--ruleset: %s holds no Ruleset; give an autoscaler's manifest with -f", entry))
		}

		for _, ruleset := range file.Rulesets {
			c := choice{name: ruleset.Metadata.Name, file: nameAfter(entry), ruleset: &ruleset}
			if len(file.Rulesets) > 1 {
				c.file = c.name + "-" + c.file
			}

			choices = append(choices, c)
			count[c.name]++
		}
	}

	var names []string

	for _, c := range choices {
		if c.ruleset != nil {
			if count[c.name] > 1 {
				c.name, c.ruleset.Metadata.Name = c.file, c.file
			}

			docs.Rulesets = slices.Insert(docs.Rulesets, 0, *c.ruleset)
		}

		names = append(names, c.name)
	}

	return names, nil
}

// nameAfter turns a path into a document's name: old/five.yaml gives old-five.yaml.
func nameAfter(path string) string {
	path = strings.ReplaceAll(filepath.ToSlash(filepath.Clean(path)), "../", "up/")

	return strings.Trim(regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(path, "-"), "-_.")
}
