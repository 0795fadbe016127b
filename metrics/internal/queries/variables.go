package queries

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

const (
	// anyValue stands in for a variable that could hold anything. It is valid as a name and inside a string.
	anyValue = "__variable__"

	// listedName stands in for a variable whose own query lists metrics, and so keeps them already.
	listedName = "__listed__"

	// variableText matches $name, ${name}, ${name:format}, [[name]] and [[name:format]].
	// Files that pass through Flux or Terraform have each $ twice.
	variableText = `\$\$?([A-Za-z_]\w*)|\$\$?\{(\w+)[^:}]*(?::([^}]*))?\}|\[\[(\w+)(?::(\w+))?\]\]`

	// maxCombinations limits how many combinations of values are parsed for one query. Further variables stand for anything.
	maxCombinations = 64
)

var (
	variablePattern = regexp.MustCompile(variableText)
	stringOrComment = regexp.MustCompile(quoted + `|#[^\n"']*\n`)
	endsInOffset    = regexp.MustCompile(`(?i)\boffset\s*-?$`)
)

func hasVariable(text string) bool {
	return strings.Contains(text, anyValue)
}

// A variable is one of a dashboard's. The zero variable can hold anything.
type variable struct {
	current string

	// values are all that it can hold, if the dashboard lists them.
	values []string

	// listsNames is set if its values are names of metrics, as they are.
	listsNames bool

	// plugin is the type of the datasources that it chooses among.
	plugin string
}

// A Panel is one query of a dashboard: of a panel, a variable or an annotation.
type Panel struct {
	// Name is the titles of the dashboard and the panel.
	Name string
	Uses []Use

	text  string
	place place

	// These are its dashboard's. A library panel has none.
	variables map[string]variable
	filters   []*labels.Matcher
}

// Expr returns the query as Grafana would send it with every filter set to
// "All", given the data's scrape interval and the time range on show. It returns
// false for a query that cannot be run without knowing more.
func (p Panel) Expr(scrapeInterval, timeRange time.Duration) (parser.Expr, bool) {
	expression, err := parse(filler{Panel: p, scrapeInterval: scrapeInterval, timeRange: timeRange}.fill(p.text, 0))
	if err != nil {
		return nil, false
	}

	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			selectAll(selector)
			selector.LabelMatchers = append(selector.LabelMatchers, p.filters...)
		}

		return nil
	})

	return expression, !hasVariable(expression.String())
}

// usesOfPanel returns what a query reads with any values of its variables.
func (s *Set) usesOfPanel(p Panel) []Use {
	var uses []Use

	failed := false

	for _, chosen := range p.combinations() {
		text := filler{Panel: p, chosen: chosen, scrapeInterval: time.Minute, timeRange: time.Hour}.fill(p.text, 0)

		switch expression, err := parse(text); {
		case err == nil:
			uses = append(uses, UsesOf(expression)...)
		case failed || slices.Contains(slices.Collect(maps.Values(chosen)), ""): // An empty option need not suit every query.
			uses = append(uses, guessUses(strings.ReplaceAll(text, anyValue, "${v}"))...)
		default:
			failed = true
			uses = append(uses, s.notParsed(p.Name, strings.ReplaceAll(text, anyValue, "${v}"), p.place, err)...)
		}
	}

	// A user can take a saved filter off, so it narrows nothing. It still needs its label.
	for i := range uses {
		for _, filter := range p.filters {
			uses[i].Matchers = append(slices.Clip(uses[i].Matchers), labels.MustNewMatcher(labels.MatchRegexp, filter.Name, ".*"))
		}
	}

	return uses
}

// combinations returns each way to choose values for the query's variables that have a list of them.
func (p Panel) combinations() []map[string]string {
	all := []map[string]string{{}}

	// Variables outside strings come first, since they can change which metrics are read.
	texts := []string{stringOrComment.ReplaceAllString(p.text, ""), p.text}

	for next := 0; next < len(texts); next++ {
		for _, match := range variablePattern.FindAllStringSubmatch(texts[next], -1) {
			name := match[1] + match[2] + match[4]
			values := p.variables[name].values

			if _, known := all[0][name]; known || len(values) == 0 || len(all)*len(values) > maxCombinations {
				continue
			}

			var extended []map[string]string

			for _, value := range values {
				for _, chosen := range all {
					chosen = maps.Clone(chosen)
					chosen[name] = value
					extended = append(extended, chosen)
				}
			}

			all, texts = extended, append(texts, values...)
		}
	}

	return all
}

// A filler puts values in place of a query's variables.
type filler struct {
	Panel

	// chosen has the values to use. If it is nil, a variable outside a string has its saved value.
	chosen map[string]string

	scrapeInterval, timeRange time.Duration
}

func (f filler) fill(text string, depth int) string {
	const maxDepth = 4

	var filled strings.Builder

	end := 0
	for _, match := range variablePattern.FindAllStringSubmatchIndex(text, -1) {
		filled.WriteString(text[end:match[0]])
		end = match[1]

		name := string(variablePattern.ExpandString(nil, "$1$2$4", text, match))
		format := string(variablePattern.ExpandString(nil, "$3$5", text, match))

		// A value can hold variables in its turn, so the rest is filled again with the value in place.
		value := f.value(name, format, filled.String(), text[end:])
		if depth < maxDepth && variablePattern.MatchString(value) {
			return f.fill(filled.String()+value+text[end:], depth+1)
		}

		filled.WriteString(value)
	}

	return filled.String() + text[end:]
}

// value returns the text for a variable that stands between two others.
func (f filler) value(name, format, before, after string) string {
	if value := f.builtIn(name); value != "" {
		return value
	}

	outside := strings.TrimSpace(stringOrComment.ReplaceAllString(before, "s"))
	inString := strings.ContainsAny(outside, "\"'`")
	v := f.variables[name]

	value, known := f.chosen[name]
	if f.chosen == nil && !inString && len(v.values) > 0 {
		value, known = v.current, true
		if !slices.Contains(v.values, value) {
			value = v.values[max(0, slices.IndexFunc(v.values, func(value string) bool { return value != "" }))]
		}
	}

	switch {
	case !inString && slices.Contains([]string{"doublequote", "singlequote", "sqlstring", "json"}, format):
		return strconv.Quote(cmp.Or(value, anyValue))
	case known && format != "text":
		return value
	case v.listsNames && !touchesName(before, after, inString):
		return listedName
	case inString:
		return anyValue
	}

	return f.unknown(v.current, outside, strings.TrimSpace(after), touchesName(before, after, false))
}

// touchesName reports whether a variable is only a part of a name or of a string.
func touchesName(before, after string, inString bool) bool {
	if inString {
		return !strings.HasSuffix(before, `"`) || !strings.HasPrefix(after, `"`)
	}

	joins := func(r byte) bool { return isWordRune(rune(r)) || r == ':' || r == '$' }

	return before != "" && joins(before[len(before)-1]) || after != "" && joins(after[0])
}

// unknown returns something that parses in place of a variable that could hold anything.
func (f filler) unknown(current, before, after string, inName bool) string {
	inBraces := strings.Count(before, "{") > strings.Count(before, "}")

	_, notNumber := strconv.ParseFloat(current, 64)
	_, notDuration := model.ParseDuration(current)

	switch {
	case inBraces && (strings.HasSuffix(before, "=") || strings.HasSuffix(before, "~")):
		return strconv.Quote(anyValue)
	case inBraces && (strings.HasPrefix(after, ",") || strings.HasPrefix(after, "}")):
		if strings.HasSuffix(before, "{") || strings.HasSuffix(before, ",") {
			return anyValue + `=""`
		}

		return "," + anyValue + `=""`
	case strings.Count(before, "[") > strings.Count(before, "]") || endsInOffset.MatchString(before):
		if notDuration == nil || notNumber == nil {
			return current
		}

		return model.Duration(4 * f.scrapeInterval).String()
	case (notNumber == nil || notDuration == nil) && !inName:
		return current
	}

	return anyValue
}

// builtIn returns the value of one of Grafana's own variables, or "".
func (f filler) builtIn(name string) string {
	base, unit := name, time.Duration(0)

	if trimmed, ok := strings.CutSuffix(name, "_ms"); ok {
		base, unit = trimmed, time.Millisecond
	} else if trimmed, ok := strings.CutSuffix(name, "_s"); ok {
		base, unit = trimmed, time.Second
	}

	durations := map[string]time.Duration{"__rate_interval": 4 * f.scrapeInterval, "__interval": f.scrapeInterval, "__range": f.timeRange}

	switch duration, known := durations[base]; {
	case name == "__from" || name == "__to":
		return "0"
	case !known:
		return ""
	case unit == 0:
		return model.Duration(duration).String()
	default:
		return strconv.FormatInt(int64(duration/unit), 10)
	}
}

// selectAll opens each filter on a variable to every value. The filter stays, since it uses its label.
func selectAll(selector *parser.VectorSelector) {
	for i, matcher := range selector.LabelMatchers {
		if !hasVariable(matcher.Value) || matcher.Name == model.MetricNameLabel {
			continue
		}

		pattern := ".*"
		if matcher.Type == labels.MatchEqual {
			pattern = ".+"
		}

		selector.LabelMatchers[i] = labels.MustNewMatcher(labels.MatchRegexp, matcher.Name, pattern)
	}
}
