package crd_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/kube/internal/crd"
)

var update = flag.Bool("update", false, "rewrite the generated files")

// The tests of deploy install these files on a real API server.
func TestCRDsAreCurrent(t *testing.T) {
	const root = "../../../.."

	files, err := crd.Generate(root)
	if err != nil {
		t.Fatal(err)
	}

	for name, want := range files {
		path := filepath.Join(root, "deploy/helm/watchbill/files/crds", name)

		if *update {
			if err := os.WriteFile(path, want, 0o666); err != nil {
				t.Fatal(err)
			}
		}

		got, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}

		if diff := cmp.Diff(string(got), string(want)); diff != "" {
			t.Errorf("%s is out of date; run make generate:\n%s", name, diff)
		}
	}
}
