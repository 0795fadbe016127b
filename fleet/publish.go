package fleet

import (
	"maps"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics"
)

// A member is what a term keeps for one of its pipelines, beside the state: its logbook and its series.
type member struct {
	store.Logbook

	ruleset *meteredRuleset
	feed    *metrics.Feed
	tally   metrics.Tally
}

// memberIDs yields the pipelines whose state the term has.
func (t *term) memberIDs(yield func(store.ID) bool) {
	for i := range t.members {
		if !yield(t.members[i].ID) {
			return
		}
	}
}

// takeSeries takes over those of the same pipeline under its earlier document, if their labels stay the same.
func (m *member) takeSeries(old *member, was, is *spec.Pipeline) {
	if m.ruleset != nil && m.ruleset.key == old.ruleset.key && maps.Equal(was.Metadata.Labels, is.Metadata.Labels) {
		m.feed, m.tally, old.feed = old.feed, old.tally, nil
	}
}

// openFeeds gives each member that has a ruleset its place in the node's exporter.
func (t *term) openFeeds(node *Node) {
	for i := range t.members {
		if m := &t.members[i]; m.ruleset != nil && m.feed == nil {
			metadata := &t.group.Member(i).Document().Metadata
			m.feed = node.exporterOf(m.ruleset.key.name).Open(m.ruleset.view, metrics.Pipeline{Name: metadata.Name, Labels: metadata.Labels})
		}
	}
}

// closeFeeds removes the members' series.
func (t *term) closeFeeds() {
	for i := range t.members {
		if m := &t.members[i]; m.feed != nil {
			m.feed.Close()
			m.feed, m.tally = nil, nil
		}
	}
}

// hideDeparted removes the series of the members that have left an environment. Its term may have to wait
// before it takes that up, while a pipeline of the same name has begun elsewhere.
func (t *term) hideDeparted(documents *store.Catalog) {
	for i := range t.members {
		if m := &t.members[i]; m.feed != nil && m.ID != t.id && documents.Dead(m.ID) {
			m.feed.Close()
		}
	}
}

// publish exports the rounds that have been counted or, if there are none, just the gauges.
func (t *term) publish() {
	for i := 0; t.group != nil && i < len(t.members); i++ {
		m, p := &t.members[i], t.group.Member(i)

		if !t.unpublished {
			// The gauges are not known until a round has read every field of the ruleset, unless none ever will.
			if m.ruleset.seriesPerRound || p.Round() == m.FirstRound || t.runnable() && !m.allFieldsRead(p) {
				continue
			}

			m.borrowTally(p)
			m.ruleset.meter.SetGauges(m.tally, p)
		}

		m.feed.Publish(p.Round()-1, m.tally)
		m.returnTally(p)
	}

	t.unpublished = false
}

// borrowTally gives the member a tally, unless it has one. Its gauges are set, since the next round may miss a field.
func (m *member) borrowTally(p *pipeline.Pipeline) {
	if m.tally != nil {
		return
	}

	m.tally = m.ruleset.takeTally()
	if p.Round() > m.FirstRound {
		m.ruleset.meter.SetGauges(m.tally, p)
	}
}

// returnTally spares a waiting pipeline a second copy of its series. While a field is missing, only the tally
// knows the value that its gauge keeps, so the member holds on to it.
func (m *member) returnTally(p *pipeline.Pipeline) {
	if m.allFieldsRead(p) {
		m.ruleset.putTally(m.tally)
		m.tally = nil
	}
}

func (m *member) allFieldsRead(p *pipeline.Pipeline) bool {
	for i := range m.ruleset.fields {
		if p.LastRead(i) == (controller.Value{}) {
			return false
		}
	}

	return true
}
