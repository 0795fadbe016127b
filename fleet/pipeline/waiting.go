package pipeline

import "slices"

// These bound the stored size of a [Waiting]. Past them, waiting items are spread evenly. A member
// that is fed can gain a stretch in every round, and a thousand of them must fit in one commit.
const (
	maxStretches    = 1000
	maxFedStretches = 128
)

// Waiting says when the items on the queue arrived. A pipeline's own arrivals are a function of the round, so it
// holds only a position in them, and the rounds that put another number on the queue.
//
// From the front, the queue is the Ahead items, what is left of Round's items,
// and then the items of every later round. Their sum is always [World.Queue].
type Waiting struct {
	// Ahead is the number of items that arrived all at once, such as the initial queue.
	// AheadSince is when, in seconds from the start of round 0.
	Ahead      int64 `json:"ahead,omitempty"`
	AheadSince int64 `json:"aheadSince,omitempty"`

	// Round is the oldest round whose items may still wait, and Taken how many of them have been processed.
	Round int64 `json:"round,omitempty"`
	Taken int64 `json:"taken,omitempty"`
	// Carry is what [World.Carry] was before that round.
	Carry int64 `json:"carry,omitempty"`

	// Stretches are in order, and none begins before Round.
	Stretches []Stretch `json:"stretches,omitempty"`

	// Generation is that of the document whose arrivals these are.
	Generation int64 `json:"generation,omitempty"`
}

// A Stretch is a run of rounds that each put the same number of items on the queue, which is not their own arrivals.
type Stretch struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Items is the number that each round kept: the first of its arrivals, as the others were dropped.
	Items int64 `json:"items"`
	// Spread says instead that the items arrived over the whole round.
	Spread bool `json:"spread,omitempty"`
	// Fed is the number that other members added to each round's arrivals.
	Fed int64 `json:"fed,omitempty"`
}

// resume fits the state to the pipeline's document. If that has other arrivals than
// those which filled the queue, their exact times are lost, and they are spread evenly.
func (w *Waiting) resume(p *Pipeline) {
	generation, world := p.doc.Metadata.Generation, &p.world
	w.Stretches = slices.Clone(w.Stretches)

	switch {
	case p.round == 0:
		*w = Waiting{Ahead: world.Queue, AheadSince: -world.Latency}
	case world.Queue == 0:
		w.clear(p.round, world.Carry)
	case generation != 0 && generation == w.Generation:
	case !w.explainsQueue(p):
		w.spread(p, p.round, world.Latency)
	}

	w.Generation = generation
}

// explainsQueue reports whether the document's arrivals add up to the queue.
func (w *Waiting) explainsQueue(p *Pipeline) bool {
	walk, items := *w, w.Ahead
	if walk.Carry >= p.partsPerItem() {
		return false
	}

	for walk.Round < p.round && items <= p.world.Queue {
		_, kept, carry := walk.oldestRound(p)
		if kept < walk.Taken {
			return false
		}

		items += kept - walk.Taken
		walk.pass(carry)
	}

	return items == p.world.Queue && walk.Carry == p.world.Carry
}

// clear describes an empty queue before a round.
func (w *Waiting) clear(round, carry int64) {
	w.Ahead, w.AheadSince, w.Round, w.Taken, w.Carry, w.Stretches = 0, 0, round, 0, carry, w.Stretches[:0]
}

// spread describes the queue, before the round next, as having arrived evenly over the last age seconds.
func (w *Waiting) spread(p *Pipeline, next, age int64) {
	queue, rounds := p.world.Queue, min(next, max(0, age-1)/p.roundLength+1)
	w.clear(next, p.world.Carry)

	for ; p.partsPerItem() > 1 && w.Round > next-rounds; w.Round-- {
		w.Carry = p.carryInto(w.Round-1, w.Carry)
	}

	w.Round = next - rounds
	w.noteEvenly(w.Round, next-1, queue)
}

// noteEvenly notes that so many items arrived evenly over some rounds.
func (w *Waiting) noteEvenly(from, to, items int64) {
	rounds := to - from + 1
	thinner := from + items%rounds

	w.note(Stretch{From: from, To: thinner - 1, Items: items/rounds + 1, Spread: true})
	w.note(Stretch{From: thinner, To: to, Items: items / rounds, Spread: true})
}

// coarsen joins neighbouring stretches into ones of up to so many rounds. It leaves the first, from which items may have been taken.
func (w *Waiting) coarsen(most int64) {
	rest := slices.Clone(w.Stretches[1:])
	w.Stretches = w.Stretches[:1]

	for len(rest) > 0 {
		count, items := 1, rest[0].total()
		for ; count < len(rest) && rest[count].From == rest[count-1].To+1 && rest[count].To < rest[0].From+most; count++ {
			items += rest[count].total()
		}

		if count == 1 {
			w.note(rest[0])
		} else {
			w.noteEvenly(rest[0].From, rest[count-1].To, items)
		}

		rest = rest[count:]
	}
}

func (s *Stretch) total() int64 { return s.Items * (s.To - s.From + 1) }

// note appends a stretch, unless it is empty or continues the last.
func (w *Waiting) note(s Stretch) {
	if s.To < s.From {
		return
	}

	if n := len(w.Stretches); n > 0 {
		if last := &w.Stretches[n-1]; last.To+1 == s.From && last.Items == s.Items && last.Spread == s.Spread && last.Fed == s.Fed {
			last.To = s.To

			return
		}
	}

	w.Stretches = append(w.Stretches, s)
}

// oldestRound returns how many items arrived in Round, how many of them the queue kept, and the carry after it.
func (w *Waiting) oldestRound(p *Pipeline) (arrived, kept, carry int64) {
	own := p.arrivalsIn(w.Round, w.Carry)
	arrived, carry = max(0, own.items), own.carry

	switch {
	case len(w.Stretches) == 0 || w.Stretches[0].From > w.Round:
		return arrived, arrived, carry
	case w.Stretches[0].Spread:
		return w.Stretches[0].Items, w.Stretches[0].Items, carry
	default:
		return max(arrived+w.Stretches[0].Fed, w.Stretches[0].Items), w.Stretches[0].Items, carry
	}
}

// pass moves on from Round. It writes to no stretch, so a copy of w can walk ahead.
func (w *Waiting) pass(carry int64) {
	if len(w.Stretches) > 0 && w.Stretches[0].To == w.Round {
		w.Stretches = w.Stretches[1:]
	}

	w.Round, w.Taken, w.Carry = w.Round+1, 0, carry
}

// advance takes in the round that the pipeline's world has just been through, and returns the age of the oldest item.
func (w *Waiting) advance(p *Pipeline) (seconds int64) {
	world := &p.world
	if world.Queue == 0 {
		w.clear(p.round+1, world.Carry)

		return 0
	}

	if world.Dropped > world.Arrivals {
		w.keepOldest(p, world.Processed+world.Queue)
	} else if world.Dropped > 0 || p.isFed { // also in a round that is fed nothing, so that the stretches can be joined
		w.note(Stretch{From: p.round, To: p.round, Items: world.Arrivals - world.Dropped, Fed: p.fed})
	}

	seconds = w.take(p, world.Processed)

	if len(w.Stretches) > maxFedStretches {
		w.bound(p, seconds)
	}

	return seconds
}

// bound keeps the stretches within their limit, after a round that left the oldest item with this age.
func (w *Waiting) bound(p *Pipeline, age int64) {
	most := maxStretches

	if p.isFed {
		most = maxFedStretches * 3 / 4 // so that this is not needed again in the next round
		w.coarsen((p.round - w.Round) / (maxFedStretches / 8))
	}

	if len(w.Stretches) > most {
		w.spread(p, p.round+1, age)
	}
}

// take removes the oldest items, and returns the age of the oldest that is left.
//
// Items arrive evenly within a round. So if the oldest came in round a, after taken others of
// that round's arrived, its age after round r is (r − a + (arrived − taken) ÷ arrived) × the round length.
func (w *Waiting) take(p *Pipeline, items int64) (seconds int64) {
	if items < w.Ahead {
		w.Ahead -= items

		return (p.round+1)*p.roundLength - w.AheadSince
	}

	items -= w.Ahead
	w.Ahead, w.AheadSince = 0, 0
	storage := w.Stretches

	for w.Round <= p.round {
		arrived, kept, carry := w.oldestRound(p)
		if items < kept-w.Taken {
			w.Taken += items
			seconds = (p.round-w.Round)*p.roundLength + scaleRounded(arrived-w.Taken, p.roundLength, arrived)

			break
		}

		items -= kept - w.Taken
		w.pass(carry)
	}

	if len(w.Stretches) < len(storage) {
		w.Stretches = append(storage[:0], w.Stretches...)
	}

	if len(w.Stretches) > 0 {
		w.Stretches[0].From = max(w.Stretches[0].From, w.Round)
	}

	return seconds
}

// putBack returns items to the front of the queue, with the times of those that arrived just before the
// oldest. It goes back no further than round 0 or a round without arrivals, and the rest arrive there at once.
// So they do in a pipeline that is fed, whose earlier arrivals are not known.
func (w *Waiting) putBack(p *Pipeline, items int64) {
	for w.Ahead == 0 {
		if items <= w.Taken {
			w.Taken -= items

			return
		}

		items -= w.Taken
		w.Taken, w.AheadSince = 0, w.Round*p.roundLength

		if w.Round == 0 || p.isFed {
			break
		}

		carry := p.carryInto(w.Round-1, w.Carry)

		arrived := p.arrivalsIn(w.Round-1, carry).items
		if arrived <= 0 {
			break
		}

		w.Round, w.Taken, w.Carry = w.Round-1, arrived, carry
	}

	w.Ahead += items
}

// keepOldest drops all but the oldest items.
func (w *Waiting) keepOldest(p *Pipeline, items int64) {
	w.Ahead = min(w.Ahead, items)
	items -= w.Ahead

	for walk := *w; walk.Round <= p.round; {
		_, kept, carry := walk.oldestRound(p)
		if items > 0 && items >= kept-walk.Taken {
			items -= kept - walk.Taken

			// A full queue can keep nothing for very long. Only a carried fraction needs those rounds one by one.
			if s := walk.Stretches; kept == 0 && len(s) > 0 && s[0].From <= walk.Round && p.partsPerItem() == 1 {
				walk.Round = s[0].To
			}

			walk.pass(carry)

			continue
		}

		// The last item to stay came in this round.
		last := Stretch{From: walk.Round, To: walk.Round, Items: walk.Taken + items}
		w.Stretches = w.Stretches[:len(w.Stretches)-len(walk.Stretches)]

		if len(walk.Stretches) > 0 && walk.Stretches[0].From <= walk.Round {
			cut := walk.Stretches[0]
			cut.To, last.Spread, last.Fed = walk.Round-1, cut.Spread, cut.Fed
			w.note(cut)
		}

		w.note(last)
		w.note(Stretch{From: walk.Round + 1, To: p.round})

		return
	}
}
