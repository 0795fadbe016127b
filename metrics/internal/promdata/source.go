// Package promdata reads the series of a Prometheus, from its data folder or through
// its query API. The two give the same answer for the same data, and neither is changed.
package promdata

import (
	"context"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
)

// A Source is a [Folder] or a [Server]. Its methods call visit from one goroutine
// at a time, in an order that is repeatable but differs between the two. The times
// and values of a visited series may be overwritten afterwards.
type Source interface {
	// Info describes the source. Its warnings grow as the source is read.
	Info() Info

	// List visits the labels of each series that has a chunk in the selected time, perhaps more than once.
	List(ctx context.Context, selection Selection, visit func(labels.Labels) error) error

	// Active visits each series that is still being written at the end, as [ActiveRule] says, with its last few samples.
	Active(ctx context.Context, matchers []*labels.Matcher, visit func(promapi.Series) error) error

	// Read visits each selected series that has a sample, once. The API hides
	// staleness markers, so a server gives one to each series that has ended with one, or long ago.
	Read(ctx context.Context, selection Selection, visit func(promapi.Series) error) error

	// Survey visits active series as Active does, but perhaps only a sample of them, each with how many it stands for.
	Survey(ctx context.Context, survey Survey, visit func(series promapi.Series, weight float64)) error

	Close() error
}

// Info describes a source.
type Info struct {
	// From and To bound the samples, in milliseconds, both included. A server's
	// To is its present time, and its From is 0, since the API does not tell.
	From, To int64

	// Stored is nil for a server.
	Stored *Stored

	// External names the external labels that all of a Thanos bucket's blocks have.
	External []string

	// Scrapes is of the series that Active last visited.
	Scrapes Scrapes

	Warnings []string

	// Partial is set if series may be missing. Offer nothing that depends on their absence.
	Partial bool
}

// A Selection is the samples to read.
type Selection struct {
	// From and To are in milliseconds, both included.
	From, To int64

	// Matchers choose the series; all if there is none.
	Matchers labels.Selector

	// Only, if it is not nil, narrows Read to these series. A server is asked for little else.
	Only []labels.Labels
}

// wanted returns the test of whether a series is one of Only.
func (s Selection) wanted() func(labels.Labels) bool {
	hashes := make(map[uint64]bool, len(s.Only))
	for _, series := range s.Only {
		hashes[series.Hash()] = true
	}

	return func(series labels.Labels) bool { return s.Only == nil || hashes[series.Hash()] }
}
