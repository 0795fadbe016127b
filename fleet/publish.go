package fleet

import (
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/metrics"
)

// openFeed gives a pipeline that has a ruleset its place in the exporter.
func (t *term) openFeed(exporter *metrics.Exporter) {
	if t.ruleset != nil && t.feed == nil {
		metadata := &t.pipeline.Document().Metadata
		t.feed = exporter.Open(t.ruleset.view, metrics.Pipeline{Name: metadata.Name, Labels: metadata.Labels})
	}
}

// closeFeed removes the pipeline's series.
func (t *term) closeFeed() {
	if t.feed != nil {
		t.feed.Close()
		t.feed, t.tally = nil, nil
	}
}

// publish exports the rounds that have been counted or, if there are none, just the gauges.
func (t *term) publish() {
	if !t.unpublished {
		if t.ruleset == nil || t.ruleset.seriesPerRound || !t.gaugesKnown() {
			return
		}

		t.borrowTally()
		t.ruleset.meter.SetGauges(t.tally, t.pipeline)
	}

	t.feed.Publish(t.round()-1, t.tally)
	t.unpublished = false
	t.returnTally()
}

// borrowTally gives the term a tally, unless it has one. Its gauges are set, since the next round may miss a field.
func (t *term) borrowTally() {
	if t.tally != nil {
		return
	}

	t.tally = t.ruleset.takeTally()
	if t.round() > 0 {
		t.ruleset.meter.SetGauges(t.tally, t.pipeline)
	}
}

// returnTally spares a waiting pipeline a second copy of its series. While a field is missing, only the tally
// knows the value that its gauge keeps, so the term holds on to it.
func (t *term) returnTally() {
	if t.allFieldsRead() {
		t.ruleset.putTally(t.tally)
		t.tally = nil
	}
}

// gaugesKnown is false until a round has read every field of the ruleset, unless none ever will.
func (t *term) gaugesKnown() bool {
	return t.round() > 0 && (t.allFieldsRead() || !t.runnable())
}

func (t *term) allFieldsRead() bool {
	for i := range t.ruleset.fields {
		if t.pipeline.LastRead(i) == (controller.Value{}) {
			return false
		}
	}

	return true
}
