package deploy_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/watchbill/watchbill/dashboards"
)

var update = flag.Bool("update", false, "rewrite the generated files")

// The chart and the Compose file share these copies.
func TestDashboardsAndRulesAreCurrent(t *testing.T) {
	boards, err := dashboards.Dashboards()
	must(t, err)

	rules, err := dashboards.Rules(dashboards.Options{})
	must(t, err)

	for folder, files := range map[string][]dashboards.File{"dashboards": boards, "rules": rules} {
		dir := filepath.Join(chart, "files", folder)

		if *update {
			must(t, os.RemoveAll(dir))
			must(t, os.MkdirAll(dir, 0o777))

			for _, file := range files {
				must(t, os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o666))
			}
		}

		if found, err := os.ReadDir(dir); err != nil || len(found) != len(files) {
			t.Fatalf("%s has %d files (%v), want %d; run make generate", dir, len(found), err, len(files))
		}

		for _, file := range files {
			if path := filepath.Join(dir, file.Name); readFile(t, path) != string(file.Data) {
				t.Errorf("%s is out of date; run make generate", path)
			}
		}
	}
}
