package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

var update = flag.Bool("update", false, "rewrite the generated files")

const referenceOpening = `# Command reference

Each command's ` + "`--help`, as `make generate`" + ` writes it. Results go to standard output, and progress and logs to standard error.
The exit code is 0 for success, 1 for a failure or a missed budget, and 2 for bad usage or input.
`

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/cli.md"

	var page strings.Builder

	page.WriteString(referenceOpening)

	for _, cmd := range commandsFrom(newRootCommand()) {
		if !strings.Contains(cmd.Example, "watchbill ") {
			t.Errorf("%s shows no example", cmd.CommandPath())
		}

		var help strings.Builder

		cmd.SetOut(&help)

		if err := cmd.Help(); err != nil {
			t.Fatal(err)
		}

		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s```\n", cmd.CommandPath(), help.String())
	}

	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}

	if diff := cmp.Diff(readPage(t, path), page.String()); diff != "" {
		t.Errorf("%s is out of date; run make generate (-page +help):\n%s", path, diff)
	}
}

func commandsFrom(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsFrom(sub)...)
	}

	return all
}

var (
	linkPattern    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor    = regexp.MustCompile(`[^\w -]`)
)

func TestLinksInDocsLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}

	readme := readPage(t, "../../README.md")

	for _, page := range pages {
		if !strings.Contains(readme, "(docs/"+filepath.Base(page)) {
			t.Errorf("the README does not link to %s", page)
		}
	}

	for _, page := range append(pages, "../../README.md", "../../CONTRIBUTING.md") {
		for _, link := range linkPattern.FindAllStringSubmatch(readPage(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}

			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(readPage(t, target)), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func anchorsOf(page string) []string {
	var anchors []string

	for _, heading := range headingPattern.FindAllStringSubmatch(page, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}

	return anchors
}

func readPage(t *testing.T, path string) string {
	t.Helper()

	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}

	return string(page)
}
