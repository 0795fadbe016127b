package promdata

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb"
)

// A blockMeta is a block's meta.json, with the section that Thanos and Mimir add.
type blockMeta struct {
	tsdb.BlockMeta

	Thanos struct {
		Labels     map[string]string `json:"labels"`
		Downsample struct {
			Resolution int64 `json:"resolution"`
		} `json:"downsample"`
	} `json:"thanos"`

	dir     string
	deleted bool // It has a deletion mark.
}

// readMetas describes the blocks at or directly under path.
func readMetas(path string) ([]blockMeta, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}

	// A block that is being written or deleted has a suffix such as ".tmp-for-creation".
	candidates := []string{path}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == "" {
			candidates = append(candidates, filepath.Join(path, entry.Name()))
		}
	}

	var metas []blockMeta

	for _, dir := range candidates {
		text, err := os.ReadFile(filepath.Join(dir, "meta.json"))
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		} else if err != nil {
			continue
		}

		meta := blockMeta{dir: dir}
		if json.Unmarshal(text, &meta) != nil {
			return nil, fmt.Errorf("open block %s: its meta.json is damaged", filepath.Base(dir))
		}

		_, err = os.Stat(filepath.Join(dir, "deletion-mark.json"))
		meta.deleted = err == nil
		metas = append(metas, meta)
	}

	return metas, nil
}

// persistedUntil returns the time from which the write-ahead log is replayed. As in
// Prometheus, a block of only some samples or series does not stand for the log.
func persistedUntil(metas []blockMeta) int64 {
	until := int64(math.MinInt64)

	for _, meta := range metas {
		if hints := &meta.Compaction; !hints.FromOutOfOrder() && !hints.FromStaleSeries() && !hints.FromSelectedSeries() {
			until = max(until, meta.MaxTime)
		}
	}

	return until
}

// currentBlocks returns the raw blocks that no other has replaced, the newest first, and counts the downsampled ones.
func currentBlocks(metas []blockMeta) (current []blockMeta, downsampled int) {
	var raw []blockMeta

	for _, meta := range metas {
		switch {
		case meta.deleted:
		case meta.Thanos.Downsample.Resolution > 0:
			downsampled++
		case !slices.ContainsFunc(raw, func(other blockMeta) bool { return other.ULID == meta.ULID }):
			raw = append(raw, meta)
		}
	}

	for _, meta := range raw {
		if !slices.ContainsFunc(raw, func(other blockMeta) bool { return other.replaces(meta) }) {
			current = append(current, meta)
		}
	}

	slices.SortStableFunc(current, func(a, b blockMeta) int { return cmp.Compare(b.MaxTime, a.MaxTime) })

	return current, downsampled
}

// replaces reports whether the block was compacted from the other, at once or in several steps.
func (m blockMeta) replaces(other blockMeta) bool {
	if slices.ContainsFunc(m.Compaction.Parents, func(parent tsdb.BlockDesc) bool { return parent.ULID == other.ULID }) {
		return true
	}

	// Mimir splits a block into shards that have the same sources.
	const shard = "__compactor_shard_id__"

	ours, theirs := m.Compaction.Sources, other.Compaction.Sources
	if len(theirs) == 0 || len(ours) <= len(theirs) || m.Thanos.Labels[shard] != other.Thanos.Labels[shard] {
		return false
	}

	for _, id := range theirs {
		if !slices.Contains(ours, id) {
			return false
		}
	}

	return true
}

// external returns the labels that Thanos adds to the block's series, without those that Mimir keeps for itself.
func (m blockMeta) external() labels.Labels {
	builder := labels.NewBuilder(labels.EmptyLabels())

	for name, text := range m.Thanos.Labels {
		if !strings.HasPrefix(name, model.ReservedLabelPrefix) {
			builder.Set(name, text)
		}
	}

	return builder.Labels()
}
