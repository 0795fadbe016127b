package store

import (
	"encoding/json"
	"errors"
	"slices"
	"sort"

	"github.com/watchbill/watchbill/fleet/spec"
)

// A Serial numbers the changes to a fleet's documents. It is the etcd revision after the one that the
// writer read, and always above the serial before. It is stored in the values, so a copy of them in
// another etcd means the same.
type Serial int64

// The header is written with every change to the documents, on condition that it is as the writer read it.
// Without a header a fleet is empty, whatever else is stored, which lets a restore appear all at once.
type header struct {
	Format int    `json:"format"`
	Serial Serial `json:"serial"`
}

func decodeHeader(value []byte) (header, error) {
	var decoded header
	err := json.Unmarshal(value, &decoded)

	switch {
	case decoded.Format > newestFormat:
		return header{}, newerFormat(decoded.Format)
	case err == nil && (decoded.Format < 1 || decoded.Serial < 1):
		return header{}, errors.New("it has no format or no serial")
	default:
		return decoded, err
	}
}

// An envelope is a document as it is stored.
type envelope[D any] struct {
	// Serial is that of the document's last change.
	Serial Serial `json:"serial"`
	// Growths give the incarnations of the document's pipelines, in order of index.
	Growths []growth `json:"growths,omitempty"`
	// Unfinished marks an environment while an apply of several transactions changes it. No node takes up a part of that change.
	Unfinished bool `json:"unfinished,omitempty"`
	Document   D    `json:"document"`
}

// A growth created the pipelines from an index on, up to the next growth's.
type growth struct {
	From        int    `json:"from"`
	Incarnation Serial `json:"incarnation"`
}

func (e *envelope[D]) incarnation(index int) Serial {
	after := sort.Search(len(e.Growths), func(i int) bool { return e.Growths[i].From > index })
	if after == 0 {
		return 0
	}

	return e.Growths[after-1].Incarnation
}

// resize returns the growths of a document that goes from one count of pipelines to another.
func resize(growths []growth, from, to int, serial Serial) []growth {
	kept := slices.DeleteFunc(slices.Clone(growths), func(g growth) bool { return g.From >= to })
	if to > from {
		return append(kept, growth{From: from, Incarnation: serial})
	}

	return kept
}

// decodeEnvelope also checks the little that a node could not survive, should a key be written by hand.
func decodeEnvelope[D any](value []byte, sound func(*envelope[D]) bool) (*envelope[D], error) {
	decoded := new(envelope[D])
	if err := json.Unmarshal(value, decoded); err != nil {
		return nil, err
	}
	if decoded.Serial < 1 || !sound(decoded) {
		return nil, errors.New("it is not a document as apply stores one")
	}

	return decoded, nil
}

func soundSpec(s *spec.PipelineSpec) bool {
	return s.Interval > 0 && (s.Simulation.Arrivals > 0 || s.Environment != "") && s.Simulation.RoundSeconds() > 0
}

func soundPipeline(e *envelope[spec.Pipeline]) bool {
	return soundSpec(&e.Document.Spec) && e.incarnation(0) > 0
}

func soundSet(e *envelope[spec.PipelineSet]) bool {
	set := &e.Document.Spec

	return soundSpec(&set.Template.Spec) && set.Count <= maxPipelines && (set.Count == 0 || e.incarnation(0) > 0)
}

func soundEnvironment(e *envelope[spec.Environment]) bool {
	return e.Document.Metadata.Name != "" && e.incarnation(0) > 0
}

func soundRuleset(e *envelope[spec.Ruleset]) bool {
	return e.Document.Metadata.Name != ""
}
