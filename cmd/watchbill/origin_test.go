package main

import (
	"os"
	"path/filepath"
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

	cmd := newBacktestCommand()
	if err := cmd.ParseFlags([]string{"-f", folder, "--recorded", filepath.Join(folder, "replicas")}); err != nil {
		t.Fatal(err)
	}

	origin := strings.Join(originOf(cmd), "\n")

	for name, want := range map[string]bool{"HPA.YAML": true, "replicas": true, "notes.txt": false} {
		if got := strings.Contains(origin, filepath.Join(folder, name)); got != want {
			t.Errorf("%s has a checksum: %t, want %t", name, got, want)
		}
	}
}
