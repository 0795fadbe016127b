package queries

import (
	"regexp/syntax"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// escaped returns the name that a server stores, or curl is shown, if it does not accept UTF-8 names.
func escaped(name string) string {
	return model.EscapeName(name, model.UnderscoreEscaping)
}

// spellings returns a use and, if it has names such as shop.cart.items, the same use of their escaped forms.
func (u Use) spellings() []Use {
	plain, differs := u, false
	plain.Matchers, plain.grouping = slices.Clone(u.Matchers), slices.Clone(u.grouping)

	for i, label := range u.grouping {
		plain.grouping[i] = escaped(label)
		differs = differs || plain.grouping[i] != label
	}

	for i, matcher := range u.Matchers {
		name, value := escaped(matcher.Name), matcher.Value

		switch {
		case name != model.MetricNameLabel:
		case matcher.Type == labels.MatchEqual:
			value = escaped(value)
		case matcher.Type == labels.MatchRegexp:
			value = escapedPattern(value)
		}

		if name != matcher.Name || value != matcher.Value {
			plain.Matchers[i], differs = labels.MustNewMatcher(matcher.Type, name, value), true
		}
	}

	if !differs {
		return []Use{u}
	}

	return []Use{u, plain}
}

// escapedPattern returns a pattern that has underscores where another spells out what escaping replaces.
func escapedPattern(pattern string) string {
	parsed, err := syntax.Parse(pattern, syntax.Perl|syntax.DotNL)
	if err != nil || !escapeLiterals(parsed) {
		return pattern
	}

	return parsed.String()
}

func escapeLiterals(part *syntax.Regexp) (changed bool) {
	for i, char := range part.Rune {
		if part.Op == syntax.OpLiteral && !isWordRune(char) && char != ':' {
			part.Rune[i], changed = '_', true
		}
	}

	for _, sub := range part.Sub {
		changed = escapeLiterals(sub) || changed
	}

	return changed
}
