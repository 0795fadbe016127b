package queries

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// logPipeline matches a LogQL stream selector and the pipe after it, which PromQL does not have.
	logPipeline = regexp.MustCompile("[\"`]\\s*\\}\\s*\\|[=~>\\s]")

	// celSyntax matches a logical operator, a method's call or a constructor of CEL, in which Kubernetes' policies are written.
	celSyntax  = regexp.MustCompile(`&&|\|\||[\w)\]]\.\??\w+\(|\b(?:has\(\w+\.|JSONPatch\s*\{|Object\s*\{)`)
	quotedText = regexp.MustCompile(quoted)

	// pointer matches a path or a token that a tool replaces with the query, such as <path:vault/rules#down> or %QUERY%.
	pointer = regexp.MustCompile(`^[^\s(){}\[\]]*(?:[/<%@]|\.(?:promql|txt)\b)[^\s(){}\[\]]*\s*$`)
)

func isLogQL(text string) bool {
	if !logPipeline.MatchString(text) {
		return false
	}

	_, err := parse(text)

	return err != nil
}

// isCEL looks only outside strings and placeholders, where no PromQL has that syntax.
func isCEL(text string) bool {
	return celSyntax.MatchString(quotedText.ReplaceAllString(placeholder.ReplaceAllString(text, ""), ""))
}

// usesOf returns what a query reads or, if it does not parse, might read.
func (s *Set) usesOf(name, text string, at place) []Use {
	expression, err := parse(text)
	if err != nil {
		return s.notParsed(name, text, at, err)
	}

	return UsesOf(expression)
}

// notParsed accounts for a query that is not PromQL, and returns everything that it might read.
func (s *Set) notParsed(name, text string, at place, err error) []Use {
	switch {
	case helmAction.MatchString(text):
		s.skip(at, notUnderstood, "%s: %s", name, renderAdvice)

		if strings.HasPrefix(strings.TrimSpace(text), "{{") || hidesMetric(text) {
			s.references.templates = append(s.references.templates, template{place: at, cargo: ofOtherQueries})
		}
	case hidesMetric(text) || pointer.MatchString(text):
		s.filledInLater(at, "the query of "+name)
	default:
		s.skip(at, notUnderstood, "%s has a query that does not parse (%v), so every name in it counts as used", name, err)
	}

	s.search(text, at, wordsOnly)

	return guessUses(text)
}

// hidesMetric reports whether a placeholder stands for a whole metric or query, as in sum(${METRIC}), and not for a number or part of a name.
func hidesMetric(text string) bool {
	const hole = "watchbill_placeholder"

	if !placeholder.MatchString(text) {
		return false
	}
	if expression, err := parse(placeholder.ReplaceAllString(text, "1")); err == nil {
		return len(UsesOf(expression)) == 0
	}

	expression, err := parse(placeholder.ReplaceAllString(text, hole))

	return err == nil && slices.ContainsFunc(UsesOf(expression), func(use Use) bool { return use.Name() == hole })
}

func (s *Set) filledInLater(at place, what string) {
	s.skipForGap(at, "a placeholder stands for %s", what)
	s.addGap(gapPlaceholder, at.String(), fmt.Sprintf("At %s, a placeholder stands for %s, which may read any metric.", at, what),
		"Give the file with its values filled in, and leave this one out with --exclude.")
}
