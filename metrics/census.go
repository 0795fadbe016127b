package metrics

// A Census counts the series that one [Exporter] would hold, without holding them.
// Its memory grows with the label combinations that pipelines share, not with the
// pipelines. The zero Census is empty. All its views must come from one [Selection].
type Census struct {
	own    int64                 // series that belong to one pipeline alone
	shared map[sharedGroup]int64 // how many copies of its series each group has
}

type sharedGroup struct {
	labels string
	view   *View
}

// Add counts in a pipeline that has run some rounds, from round 0.
func (c *Census) Add(view *View, p Pipeline, rounds int64) {
	copies := min(rounds, 1)
	if view.selection.Has(LabelRound) {
		copies = rounds
	}

	if view.selection.Has(LabelPipeline) {
		c.own += copies * int64(len(view.series))
	} else {
		c.share(sharedGroup{labels: formatLabels(view.Labels(p)), view: view}, copies)
	}
}

// Merge counts in the pipelines of other, which must be different ones.
func (c *Census) Merge(other *Census) {
	c.own += other.own

	for group, copies := range other.shared {
		c.share(group, copies)
	}
}

func (c *Census) share(group sharedGroup, copies int64) {
	if c.shared == nil {
		c.shared = make(map[sharedGroup]int64)
	}

	c.shared[group] = max(c.shared[group], copies)
}

// Series returns the count.
func (c *Census) Series() int64 {
	type identity struct {
		labels string
		series Series
	}

	// Without the ruleset label, different views can have series in common.
	copiesOf := make(map[identity]int64)

	for group, copies := range c.shared {
		for _, series := range group.view.series {
			id := identity{group.labels, series}
			copiesOf[id] = max(copiesOf[id], copies)
		}
	}

	total := c.own
	for _, copies := range copiesOf {
		total += copies
	}

	return total
}
