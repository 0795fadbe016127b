package spec

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/internal/hint"
)

// sameIndex is the member that is fed, between two sets of one size.
const sameIndex = -1

// A Stage is a Pipeline or a set that feeds or is fed.
type Stage struct {
	// Feeds is the name of the next stage, or empty.
	Name, Feeds string
	// First is the index of its first member in the group.
	First, Count int
}

// Stages returns those of the group, each after all that feed it.
func (g *Group) Stages() (stages []Stage) {
	parts := slices.DeleteFunc(slices.Clone(g.parts), func(p *part) bool { return p.feeds == nil && !p.isFed })
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.ahead, a.ahead) })

	for _, p := range parts {
		stage := Stage{Name: p.header.Metadata.Name, First: p.first, Count: p.count}
		if p.feeds != nil {
			stage.Feeds = p.feeds.header.Metadata.Name
		}

		stages = append(stages, stage)
	}

	return stages
}

// link finds what the part feeds.
func (g *Group) link(p *part) error {
	name, at := p.spec.Feeds, p.origin.feeds
	if name == "" {
		return nil
	}

	p.feeds, p.fed = g.find(name)

	same := g.named(name)
	isSet := len(same) > 0 && same[len(same)-1].set != nil

	switch {
	case p.feeds != nil && isSet:
		return p.errorf(at, "it feeds %q, which is the name of both a pipeline and a set; rename one", name)
	case p.feeds != nil:
		return nil
	case !isSet:
		var others []string

		for _, other := range g.parts {
			if other != p {
				others = append(others, other.header.Metadata.Name)
			}
		}

		if len(others) == 0 {
			return p.errorf(at, "it feeds %q, but environment %q has no other pipeline or set", name, g.Name())
		}

		return p.errorf(at, "it feeds %q, which is no pipeline or set of environment %q%s", name, g.Name(), hint.For(name, others))
	}

	p.feeds, p.fed = same[0], sameIndex

	switch p.feeds.count {
	case p.count:
	case 1:
		p.fed = 0
	default:
		return p.errorf(at, "it has a count of %d and feeds %s, whose count is %d; "+
			"member i feeds member i, so give both one count, or feed a single pipeline",
			p.count, p.feeds, p.feeds.count)
	}

	return nil
}

// measureChains counts the stages after each part. It refuses feeds in which items would go round for ever, or through too many stages.
func measureChains(parts []*part) (err error) {
	const maxStages = 100

	for _, p := range parts {
		for next := p.feeds; next != nil && p.ahead < maxStages; next = next.feeds {
			if next == p {
				return p.errorf(p.origin.feeds, "what it feeds to %q comes back to it, so no item would ever leave; "+
					"remove spec.feeds from one of them", p.spec.Feeds)
			}

			p.ahead++
		}

		if p.ahead == maxStages && err == nil { // unless it leads into a circle, which a later part finds
			err = p.errorf(p.origin.feeds, "it begins a chain that is past the limit of %d stages", maxStages)
		}
	}

	return err
}
