package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	linkPattern    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor    = regexp.MustCompile(`[^\w -]`)
)

// manual returns the paths of the pages under docs.
func manual(t *testing.T) []string {
	t.Helper()

	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}

	return append(pages, guides(t)...)
}

func TestLinksInDocsLeadSomewhere(t *testing.T) {
	pages, readme := manual(t), readPage(t, "../../README.md")

	for _, page := range pages {
		if !strings.Contains(readme, "("+strings.TrimPrefix(page, "../../")) {
			t.Errorf("the README does not link to %s", page)
		}
	}

	for _, page := range append(pages, "../../README.md", "../../CONTRIBUTING.md", "../../CHANGELOG.md") {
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
