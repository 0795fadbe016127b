package queries

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/util/strutil"
)

// mentions is the net under the parser: all the text that no understood query explains.
type mentions struct {
	// words has the first place of each run of letters, digits and underscores, and
	// metricNames that of the words which say nothing about a label of the same name.
	words, metricNames map[string]place

	// texts are for finding names that have other characters. seen holds the same texts.
	texts []mention
	seen  map[string]depth
}

type mention struct {
	text  string
	place place
}

// A depth says how much to look for in a text.
type depth int

const (
	// wordsOnly is for text whose braces are not PromQL's, or whose selectors the caller has taken.
	wordsOnly depth = iota + 1

	// withSelectors also finds what reads a metric without spelling out its name.
	withSelectors
)

// commonKeys are keys in nearly every manifest or dashboard, and also the names of expensive labels.
const commonKeys = " id uid name namespace type kind mode version group state status path url image container "

const (
	quoted      = `(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`)"
	matcherText = `(\w+|` + quoted + `)\s*(=~|!~|!=|=)\s*(` + quoted + `)`
)

var (
	oneMatcher  = regexp.MustCompile(matcherText)
	nameMatcher = regexp.MustCompile(`__name__["']?\s*(=~|!~|!=|=)\s*(` + quoted + `)`)

	// openSelector matches the word before a brace, and as many matchers after it as are well formed.
	openSelector = regexp.MustCompile(`([\w:]*)\{\s*((?:` + matcherText + `\s*,?\s*)+)`)

	// streamEnd matches the end of a LogQL selector, and a filter or a parser after it.
	streamEnd = regexp.MustCompile(`^\}\s*\|(?:[=~]|\s*(?:json|logfmt|pattern|regexp|unpack|line_format)\b)`)

	// placeholder matches what Grafana, a shell, a Go template or printf fills in.
	placeholder = regexp.MustCompile(variableText + `|\{\{[^{}]*\}\}|<<[^<>]*>>|%(?:\(\w+\)|\[\d\])?[sdvq]`)

	// joined matches what a program puts into a string: {name} in Python, and ' + name + ' in many languages.
	joined = regexp.MustCompile(`\{\w+\}|["']\s*\+\s*[\w.$]+(?:\s*\+\s*["'])?|[\w.$]+\s*\+\s*["']`)

	// hclBlock matches the start of a block or map of Terraform or Alloy, which is no selector.
	hclBlock = regexp.MustCompile(`(?:=\s*|(?:"|\w+) )\{\s+"?\w+"?\s+=\s`)

	queryKey      = regexp.MustCompile(`(?:expr|match\[\])["']?\s*[:=]`)
	nameInText    = regexp.MustCompile(`[\pL_:][\pL\d_:.]*`)
	variableName  = regexp.MustCompile(`([\w:]*` + anyValue + `[\w:]*)(\s*[{\[])?`)
	percentEscape = regexp.MustCompile(`(?:%[0-9A-Fa-f]{2})+`)
	unicodeEscape = regexp.MustCompile(`\\u[0-9A-Fa-f]{4}`)
	backslashed   = regexp.MustCompile(`\\+([nrt"'])`)
)

// search adds a text to the net.
func (s *Set) search(text string, at place, how depth) {
	m := &s.mentions
	if text == "" || m.seen[text] >= how {
		return
	}
	m.seen[text] = how

	for _, form := range formsOf(text) {
		m.texts = append(m.texts, mention{form, at})

		for run := range strings.FieldsFuncSeq(form, func(r rune) bool { return !isWordRune(r) && r != '.' }) {
			for word := range strings.SplitSeq(run, ".") {
				m.addWord(word, at)
			}

			// A dump spells shop.cart.items with underscores.
			m.addWord(strings.ReplaceAll(strings.Trim(run, "."), ".", "_"), at)
		}
	}

	if how == withSelectors {
		if uses := guessSelectors(text); len(uses) > 0 {
			s.Others = append(s.Others, Reader{Reason{Kind: KindMention, Place: at.String()}, uses})
		}
	}
}

func (m *mentions) addWord(word string, at place) {
	if _, known := m.words[word]; !known {
		m.words[word] = at
	}
}

func (s *Set) searchKey(key string, at place) {
	if isWord(key) && strings.Contains(commonKeys, " "+key+" ") {
		s.mentions.addMetricName(key, at)
	} else {
		s.search(key, at, withSelectors)
	}
}

// addMetricName adds a word that keeps a metric of that name, but not a label.
func (m *mentions) addMetricName(word string, at place) {
	if _, known := m.metricNames[word]; !known {
		m.metricNames[word] = at
	}
}

func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !isWordRune(r) })
}

func isWordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// formsOf returns a text as it is, without its escapes, and what any base64 in it stands for.
func formsOf(text string) []string {
	plain := unescaped(text)
	forms := slices.Compact([]string{text, plain})

	for run := range strings.FieldsFuncSeq(plain, func(r rune) bool { return !isWordRune(r) && r != '+' && r != '/' }) {
		if len(run) < shortestBase64 {
			continue
		}

		if decoded, err := base64.RawStdEncoding.DecodeString(run); err == nil && utf8.Valid(decoded) {
			forms = append(forms, formsOf(string(decoded))...)
		}
	}

	return forms
}

const shortestBase64 = 16

// unescaped takes out the escapes of URLs and of strings inside strings.
func unescaped(text string) string {
	if !strings.ContainsAny(text, `%\`) {
		return text
	}

	plain := percentEscape.ReplaceAllStringFunc(text, func(escaped string) string {
		decoded, _ := url.PathUnescape(escaped) // The pattern admits only valid escapes.
		return decoded
	})
	plain = unicodeEscape.ReplaceAllStringFunc(plain, func(escaped string) string {
		decoded, _ := strutil.Unquote(`"` + escaped + `"`) // Half of a surrogate pair is part of no name.
		return decoded
	})

	return backslashed.ReplaceAllStringFunc(plain, func(escaped string) string {
		if last := escaped[len(escaped)-1:]; last == `"` || last == "'" {
			return last
		}

		return " "
	})
}

// ofLabel returns the first place that has the name as a whole word.
func (m *mentions) ofLabel(name string) (place, bool) {
	if isWord(name) {
		at, found := m.words[name]
		return at, found
	}

	// Each of the name's words must be somewhere, which rules out most names without reading the texts.
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !isWordRune(r) }) {
		if _, found := m.words[word]; !found {
			return place{}, false
		}
	}

	whole := regexp.MustCompile(`(?:^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `(?:\W|$)`)

	for _, mention := range m.texts {
		if strings.Contains(mention.text, name) && whole.MatchString(mention.text) {
			return mention.place, true
		}
	}

	return place{}, false
}

func (m *mentions) ofMetric(name string) (place, bool) {
	if at, found := m.metricNames[name]; found {
		return at, true
	}

	return m.ofLabel(name)
}

// guessUses returns all that a query might read, if it cannot be parsed: each of its words, with every label.
func guessUses(text string) []Use {
	uses := guessSelectors(text)

	for _, form := range formsOf(text) {
		for _, word := range nameInText.FindAllString(form, -1) {
			uses = append(uses, Use{Matchers: []*labels.Matcher{named(word)}, Guessed: true})
		}

		// A word that begins or ends with an underscore is the rest of a name, beside a placeholder of an unknown kind.
		for _, word := range nameInText.FindAllString(placeholder.ReplaceAllString(form, anyValue), -1) {
			if core := strings.Trim(word, "_"); core != word && core != "" && !strings.Contains(word, "__") {
				uses = append(uses, namesMatching(openEnded(word)))
			}
		}
	}

	return uses
}

// openEnded returns a pattern for the names that go on where the word has an underscore at its edge.
func openEnded(word string) string {
	pattern := regexp.QuoteMeta(word)

	if strings.HasPrefix(word, "_") {
		pattern = ".*" + pattern
	}
	if strings.HasSuffix(word, "_") {
		pattern += ".*"
	}

	return pattern
}

// guessSelectors finds the parts of a text that read metrics without spelling out
// a name: selectors with no name, patterns for names, and names with a placeholder.
func guessSelectors(text string) []Use {
	var uses []Use

	known := map[string]bool{}
	nearQuery := sync.OnceValue(func() bool { return queryKey.MatchString(text) })

	add := func(matchers ...*labels.Matcher) {
		use := Use{Matchers: widened(matchers), Guessed: true}
		if selector := use.String(); !known[selector] {
			known[selector], use.nearQuery = true, nearQuery()
			uses = append(uses, use)
		}
	}

	for _, form := range formsOf(text) {
		if strings.Contains(form, "=") || strings.Contains(form, "!~") {
			guessMatchers(withoutBlocks(form), add)
		}
		if !strings.ContainsAny(form, "$[{<%+") {
			continue
		}

		// A placeholder by itself is a name only if a selector's braces or brackets follow.
		// An adapter's <<.Series>> is left out, since it stands for what the seriesQuery beside it selects.
		filled := placeholder.ReplaceAllString(strings.ReplaceAll(form, "<<.Series>>", "series"), anyValue)
		if strings.ContainsAny(filled, "{+") {
			filled = joined.ReplaceAllString(filled, anyValue)
		}

		for _, match := range variableName.FindAllStringSubmatch(filled, -1) {
			written := strings.ReplaceAll(match[1], anyValue, "")
			partOfName := strings.Contains(written, "_") && strings.Trim(written, "_:") != ""

			if partOfName || match[2] != "" && match[2] == strings.TrimSpace(match[2]) {
				add(named(match[1]))
			}
		}
	}

	return uses
}

func withoutBlocks(text string) string {
	return hclBlock.ReplaceAllStringFunc(text, func(start string) string {
		if word, _, _ := strings.Cut(start, " "); mayPrecedeSelector(word) {
			return start
		}

		return " "
	})
}

// mayPrecedeSelector reports whether braces after the word are a selector of their own.
func mayPrecedeSelector(word string) bool {
	return slices.Contains([]string{"", "or", "and", "unless", "bool"}, strings.ToLower(word))
}

func guessMatchers(text string, add func(...*labels.Matcher)) {
	var covered [][]int

	for _, at := range openSelector.FindAllStringSubmatchIndex(text, -1) {
		if !mayPrecedeSelector(text[at[2]:at[3]]) || streamEnd.MatchString(text[at[5]:]) {
			continue
		}

		var matchers []*labels.Matcher
		for _, parts := range oneMatcher.FindAllStringSubmatch(text[at[4]:at[5]], -1) {
			matchers = append(matchers, guessMatcher(strings.Trim(parts[1], "\"'`"), parts[2], parts[3]))
		}

		// MetricsQL can put "or" between filters, and then the first of them does not narrow the selector.
		if strings.HasPrefix(text[at[5]:], "or ") {
			matchers = []*labels.Matcher{labels.MustNewMatcher(labels.MatchRegexp, model.MetricNameLabel, ".+")}
		}

		add(matchers...)
		covered = append(covered, at)
	}

	for _, at := range nameMatcher.FindAllStringSubmatchIndex(text, -1) {
		for len(covered) > 0 && covered[0][1] <= at[0] {
			covered = covered[1:]
		}

		if len(covered) == 0 || at[0] < covered[0][0] {
			add(guessMatcher(model.MetricNameLabel, text[at[2]:at[3]], text[at[4]:at[5]]))
		}
	}
}

// guessMatcher builds a matcher from its parts. One that is malformed matches anything.
func guessMatcher(name, operator, value string) *labels.Matcher {
	types := map[string]labels.MatchType{
		"=": labels.MatchEqual, "!=": labels.MatchNotEqual, "=~": labels.MatchRegexp, "!~": labels.MatchNotRegexp,
	}

	if value, err := strutil.Unquote(placeholder.ReplaceAllString(value, anyValue)); err == nil {
		if matcher, err := labels.NewMatcher(types[operator], name, value); err == nil {
			return matcher
		}
	}

	return labels.MustNewMatcher(labels.MatchRegexp, name, ".*")
}

func named(metric string) *labels.Matcher {
	return labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, metric)
}

// namesMatching returns a use of every label of the metrics whose names match. A malformed pattern matches them all.
func namesMatching(pattern string) Use {
	matcher, err := labels.NewMatcher(labels.MatchRegexp, model.MetricNameLabel, pattern)
	if err != nil {
		matcher = labels.MustNewMatcher(labels.MatchRegexp, model.MetricNameLabel, ".*")
	}

	return Use{Matchers: []*labels.Matcher{matcher}, Guessed: true}
}
