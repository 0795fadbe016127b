package store

import "github.com/watchbill/watchbill/controller"

// The annex holds what is good to know of a pipeline, but decides no round. It needs no new format: it is stored as
// a string among the fields that an action has changed, under the empty name, which sorts first and which no field has.
// A release that does not know it passes over it, and leaves it out of its own commits.
//
// It is a series of sections, in the order below. A reader takes those that it knows, and may find fewer.
const annexName = ""

// annex codes the sections. Add a new one at the end.
func (c *coder) annex(r *Record) {
	history := &r.History

	c.text(&history.Ruleset)
	c.numbers(&r.State.Period.WorkerRounds, &r.State.Period.PeakQueue)

	for i := range list(c, &history.Earlier) {
		account := &history.Earlier[i]
		c.text(&account.Ruleset)
		c.progress(&account.Rounds, &account.Totals)
		c.numbers(&account.Totals.Dropped)
	}

	if length := c.length(len(r.Details)); c.decoding {
		r.Details, c.data = append(r.Details, c.data[:length]...), c.data[length:]
	} else {
		c.data = append(c.data, r.Details...)
	}
}

// changed codes the table of changed fields with the annex in it. When decoding it returns the annex.
func (c *coder) changed(r *Record) (annex string) {
	changed := &r.State.Controller.Changed

	if c.decoding {
		c.values(changed)
		annex = (*changed)[annexName].Text()

		if delete(*changed, annexName); len(*changed) == 0 {
			*changed = nil
		}

		return annex
	}

	var buffer [256]byte

	inner := coder{data: buffer[:0]}
	if inner.annex(r); allZero(inner.data) {
		c.values(changed)

		return ""
	}

	name := annexName
	c.length(1 + len(*changed))
	c.text(&name)
	c.value(controller.String(string(inner.data)))
	c.entries(*changed)

	return ""
}

func (c *coder) decodeAnnex(annex string, r *Record) {
	if annex == "" {
		return
	}

	inner := coder{data: []byte(annex), decoding: true}
	inner.annex(r)
	c.damaged = c.damaged || inner.damaged
}

// allZero reports whether data codes only zeros and empty texts and lists.
func allZero(data []byte) bool {
	for _, b := range data {
		if b != 0 {
			return false
		}
	}

	return true
}
