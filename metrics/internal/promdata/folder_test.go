package promdata_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunks"

	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
)

// addBlock writes a block of one series, and sets its meta.json's "compaction" or "thanos" from JSON text.
func addBlock(t *testing.T, folder, metric string, at int, sections string) string {
	t.Helper()

	series := storage.NewListSeries(labels.FromStrings("__name__", metric), chunks.GenerateSamples(at, 3))

	dir, err := tsdb.CreateBlock([]storage.Series{series}, folder, 0, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}

	meta, err := os.ReadFile(filepath.Join(dir, "meta.json"))
	if err == nil && sections != "" { // Of two keys with one name, the later wins.
		err = os.WriteFile(filepath.Join(dir, "meta.json"), fmt.Appendf(meta[:strings.LastIndex(string(meta), "}")], ",%s}", sections), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}

	return dir
}

func listed(t *testing.T, folder *promdata.Folder) []string {
	return answers(t, folder, promdata.Selection{From: folder.Info().From, To: folder.Info().To})["List"]
}

func TestOnlyAWholeBlockStandsForTheLog(t *testing.T) {
	for hint, want := range map[string]int{"from-out-of-order": 2, "from-stale-series": 2, "from-selected-series": 2, "none": 1} {
		db := promtest.OpenTSDB(t, time.Hour)
		db.Append(0, labels.FromStrings("__name__", "logged"), 1000, 1)
		db.Commit()

		addBlock(t, db.DB.Dir(), "compacted", 2000, fmt.Sprintf(`"compaction": {"hints": [%q]}`, hint))

		if got := listed(t, openFolder(t, db.DB.Dir())); len(got) != want {
			t.Errorf("with the hint %s, the series are %q", hint, got)
		}
	}
}

func TestThanosBucket(t *testing.T) {
	const downsampled = `"thanos": {"labels": {"cluster": "east"}, "downsample": {"resolution": 300000}}`

	bucket := t.TempDir()
	addBlock(t, bucket, "a", 0, `"thanos": {"labels": {"cluster": "east", "__org_id__": "shop"}}`)
	addBlock(t, bucket, "aggregates", 0, downsampled)

	source := addBlock(t, bucket, "replaced", 0, "")
	addBlock(t, bucket, "a", 0, fmt.Sprintf(`"thanos": {"labels": {"cluster": "west"}}, "compaction": {"parents": [{"ulid": %q}]}`, filepath.Base(source)))

	if err := os.WriteFile(filepath.Join(addBlock(t, bucket, "deleted", 0, ""), "deletion-mark.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}

	folder := openFolder(t, bucket)
	if diff := cmp.Diff([]string{`{__name__="a", cluster="east"}`, `{__name__="a", cluster="west"}`}, listed(t, folder)); diff != "" {
		t.Error(diff)
	}
	if warnings := folder.Info().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "downsampled") {
		t.Errorf("the warnings are %q", warnings)
	}

	if _, err := promdata.OpenFolder(time.Time{}, addBlock(t, t.TempDir(), "aggregates", 0, downsampled)); err == nil ||
		!strings.Contains(err.Error(), "give the raw blocks") {
		t.Errorf("a downsampled block alone gave %v", err)
	}
}

func TestDamagedBlocksAreRefused(t *testing.T) {
	for file, want := range map[string]string{"meta.json": "meta.json is damaged", "index": "read block"} {
		dir := addBlock(t, t.TempDir(), "a", 0, "")

		if err := errors.Join(os.Chmod(filepath.Join(dir, file), 0o600), os.Truncate(filepath.Join(dir, file), 20)); err != nil {
			t.Fatal(err)
		}
		if _, err := promdata.OpenFolder(time.Time{}, dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s cut short: %v", file, err)
		}
	}
}

func TestOnlyDamageBeforeTheEndOfTheLogLosesSeries(t *testing.T) {
	for name, test := range map[string]struct {
		damage  func([]byte) []byte
		partial bool
	}{
		"a half-written record": {func(log []byte) []byte { return log[:len(log)-10] }, false},
		"a flipped byte":        {func(log []byte) []byte { log[len(log)/2] ^= 0xff; return log }, true},
	} {
		db := promtest.OpenTSDB(t, time.Hour)
		for i := range 20 {
			db.Append(0, labels.FromStrings("__name__", fmt.Sprint("m", i)), 1000, 1)
			db.Commit()
		}

		log, err := os.ReadFile(filepath.Join(db.DB.Dir(), "wal/00000000"))
		if err != nil {
			t.Fatal(err)
		}

		dir := t.TempDir()
		if err := os.CopyFS(dir, fstest.MapFS{"wal/00000000": {Data: test.damage(log)}}); err != nil {
			t.Fatal(err)
		}

		if info := openFolder(t, dir).Info(); info.Partial != test.partial || len(info.Warnings) != 1 {
			t.Errorf("with %s, partial is %v, with the warnings %q", name, info.Partial, info.Warnings)
		}
	}
}
