package drops_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/metrics/internal/drops"
	"github.com/watchbill/watchbill/metrics/internal/record"
)

const edited = `# Ask the platform team first.

apiVersion: watchbill.dev/v1
kind: Dropped
runs:
  # By hand.
  - waivers: [federation] # It was shut down.
    jobs:
      - name: api
        metrics:
          - b # Ours too.
  - time: "2026-03-01T00:00:00Z"
    waivers:
      - chart # It has no rules.
    cleared:
      - '{team="x"}'
    jobs:
      # The shop.
      - name: api
        jobLabels: [api]
        metrics:
          # Too large.
          - a
          - b # Agreed with Sam.
# The end.
`

// emitOver drops a, b and c of the job api in a folder that has a record. It returns the new text, less its heading, and its runs.
func emitOver(t *testing.T, text string) (string, []record.Run) {
	t.Helper()

	folder := drops.Folder{Path: t.TempDir(), Command: "inspect"}
	path := filepath.Join(folder.Path, record.File)
	must(t, os.WriteFile(path, []byte(text), 0o600))

	var texts [2]string

	for i := range texts {
		_, err := folder.Write(drops.Advice{Run: record.Run{Jobs: []record.Job{{Name: "api", Metrics: []string{"a", "b", "c"}}}}})
		must(t, err)

		texts[i] = string(readFile(t, folder.Path, record.File))
	}

	if strings.Count(texts[0], "#") != strings.Count(texts[1], "#") || !strings.HasPrefix(texts[1], record.Mark) {
		t.Errorf("the same advice changed\n%s\ninto\n%s", texts[0], texts[1])
	}

	after, err := record.Read(path)
	must(t, err)

	last := &after.Runs[len(after.Runs)-1]
	text, last.Time = strings.ReplaceAll(strings.SplitN(texts[1], "\n", 3)[2], last.Time, "NOW"), "NOW"

	return text, after.Runs
}

func TestTheRecordKeepsWhatAUserWrote(t *testing.T) {
	want := `# Ask the platform team first.

apiVersion: watchbill.dev/v1
kind: Dropped
runs:
  # By hand.
  - waivers: [federation] # It was shut down.
    jobs:
      - name: api
        metrics:
          - b # Ours too.
  - time: "NOW"
    jobs:
      # The shop.
      - name: api
        metrics:
          # Too large.
          - a
          - b # Agreed with Sam.
          - c
# The end.
# The run at 2026-03-01T00:00:00Z, which a later one replaced, had in waivers: "chart" # It has no rules.
# The run at 2026-03-01T00:00:00Z, which a later one replaced, had in cleared: "{team=\"x\"}"
`
	if got, _ := emitOver(t, edited); got != want {
		t.Error(cmp.Diff(want, got))
	}
}

func TestACommentSurvivesInEveryPlace(t *testing.T) {
	for _, text := range []string{edited, `---
apiVersion: watchbill.dev/v1
kind: Dropped
runs:
  - jobs: [{name: api, metrics: &same [a, d]}]
    waivers: []
  - jobs:
    - {name: db, metrics: *same}
    - name: web
      jobLabels: [
        x,
        z
      ]
      metrics: [e]
`, "apiVersion: watchbill.dev/v1\nkind: Dropped\nruns: []\n"} {
		_, want := emitOver(t, text)
		lines := strings.Split(text, "\n")

		for i, line := range lines {
			for _, form := range []string{"%s # note", "# note\n%s", "%s\n      # note\n"} {
				commented := strings.Join(slices.Concat(lines[:i], []string{fmt.Sprintf(form, line)}, lines[i+1:]), "\n")

				if got, runs := emitOver(t, commented); strings.Count(got, "# note") != 1 || !cmp.Equal(want, runs) {
					t.Errorf("this record\n%s\nbecame\n%s", commented, got)
				}
			}
		}
	}
}
