package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAReportsCommandLineIsQuotedAndHoldsNoSecret(t *testing.T) {
	got := commandLine([]string{
		"inspect", "--prometheus", "https://me:p@ss@host/path?key=secret", "--header", "Authorization: secret", "--user=me:secret", "--match", `{job="it's"}`,
	})

	want := `watchbill inspect --prometheus 'https://REDACTED@host/path?REDACTED' --header REDACTED --user=REDACTED --match '{job="it'\''s"}'`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAReportsChecksumsCoverTheFilesThatAreRead(t *testing.T) {
	folder := t.TempDir()

	for _, name := range []string{"HPA.YAML", "notes.txt", "replicas"} {
		if err := os.WriteFile(filepath.Join(folder, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}

	// A link to a file or a folder is read by its own name.
	elsewhere := t.TempDir()
	if err := errors.Join(os.Symlink("notes.txt", filepath.Join(folder, "other.yaml")), os.Symlink(elsewhere, filepath.Join(folder, "built")),
		os.WriteFile(filepath.Join(elsewhere, "far.yaml"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}

	cmd := newBacktestCommand()
	if err := cmd.ParseFlags([]string{"-f", folder, "--recorded", filepath.Join(folder, "replicas")}); err != nil {
		t.Fatal(err)
	}

	origin := strings.Join(originOf(cmd), "\n")

	for name, want := range map[string]bool{"HPA.YAML": true, "replicas": true, "notes.txt": false, "other.yaml": true, "built/far.yaml": true} {
		if got := strings.Contains(origin, filepath.Join(folder, name)); got != want {
			t.Errorf("%s has a checksum: %t, want %t", name, got, want)
		}
	}
}

func TestAReportsChecksumsCoverAllTheEvidenceOfUse(t *testing.T) {
	folder := t.TempDir()
	covered := map[string]bool{"rules/alerts.rules": true, "rules/.git/index.json": false, "linked/board.jsonnet": true, "queries.log": true}

	for name := range covered {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("abc"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}

	t.Chdir(folder)

	if err := os.Rename("linked", "elsewhere"); err != nil {
		t.Fatal(err)
	}

	if err := os.Symlink("elsewhere", "linked"); err != nil {
		t.Fatal(err)
	}

	cmd := newInspectCommand()
	if err := cmd.ParseFlags([]string{"--rules", "rules", "--dashboards", "linked", "--query-log", "queries.log"}); err != nil {
		t.Fatal(err)
	}

	// This is the SHA-256 of "abc" in FIPS 180.
	const sum = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

	origin := originOf(cmd)

	for name, want := range covered {
		if got := slices.Contains(origin, sum+"  "+filepath.FromSlash(name)); got != want {
			t.Errorf("%s has its checksum: %t, want %t", name, got, want)
		}
	}
}

func TestASweepsNumbersOfRulesNameNoFolder(t *testing.T) {
	cmd := newSweepCommand()
	if err := cmd.ParseFlags([]string{"--rules", "1,5"}); err != nil {
		t.Fatal(err)
	}

	if origin := strings.Join(originOf(cmd), "\n"); strings.Contains(origin, "origin_test.go") {
		t.Errorf("the report lists the working folder:\n%s", origin)
	}
}
