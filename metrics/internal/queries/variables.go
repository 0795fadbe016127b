package queries

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// anyValue stands in for a dashboard variable that could hold anything. It is valid as a name and inside a string.
const anyValue = "__variable__"

func hasVariable(text string) bool {
	return strings.Contains(text, anyValue)
}

// variablePattern matches $name, ${name}, ${name:format} and [[name]].
func variablePattern() *regexp.Regexp {
	return regexp.MustCompile(`\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)[^}]*\}|\[\[([A-Za-z_]\w*)(?::\w+)?\]\]`)
}

// parse fills in the variables and parses the query.
func (p Panel) parse(scrapeInterval, timeRange time.Duration) (parser.Expr, error) {
	var filled strings.Builder

	end := 0
	pattern := variablePattern()
	for _, match := range pattern.FindAllStringSubmatchIndex(p.text, -1) {
		filled.WriteString(p.text[end:match[0]])
		end = match[1]

		name := string(pattern.ExpandString(nil, "$1$2$3", p.text, match))
		filled.WriteString(p.value(name, filled.String(), scrapeInterval, timeRange))
	}
	filled.WriteString(p.text[end:])

	expression, err := Parser().ParseExpr(filled.String())
	if err != nil {
		return nil, err
	}

	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			selectAll(selector)
		}
		return nil
	})

	return expression, nil
}

// value returns the text of a variable that follows the text before.
func (p Panel) value(name, before string, scrapeInterval, timeRange time.Duration) string {
	switch name {
	case "__rate_interval":
		return model.Duration(4 * scrapeInterval).String()
	case "__interval":
		return model.Duration(scrapeInterval).String()
	case "__range":
		return model.Duration(timeRange).String()
	case "__interval_ms":
		return strconv.FormatInt(scrapeInterval.Milliseconds(), 10)
	case "__rate_interval_ms":
		return strconv.FormatInt(4*scrapeInterval.Milliseconds(), 10)
	case "__range_s":
		return strconv.FormatInt(int64(timeRange.Seconds()), 10)
	case "__range_ms":
		return strconv.FormatInt(timeRange.Milliseconds(), 10)
	}

	outside := regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`).ReplaceAllString(before, "")
	if strings.ContainsAny(outside, `"'`) {
		return anyValue
	}

	current := p.variables[name]
	if _, err := strconv.ParseFloat(current, 64); err == nil {
		return current
	}
	if _, err := model.ParseDuration(current); err == nil {
		return current
	}

	if strings.Count(outside, "[") > strings.Count(outside, "]") {
		return model.Duration(4 * scrapeInterval).String()
	}

	return anyValue
}

// selectAll opens each filter on a variable to every value. The filter stays, since it uses its label.
func selectAll(selector *parser.VectorSelector) {
	for i, matcher := range selector.LabelMatchers {
		if !hasVariable(matcher.Value) || hasVariable(selector.Name) && matcher.Name == model.MetricNameLabel {
			continue
		}

		pattern := ".*"
		if matcher.Type == labels.MatchEqual || matcher.Name == model.MetricNameLabel {
			pattern = ".+"
		}

		selector.LabelMatchers[i] = labels.MustNewMatcher(labels.MatchRegexp, matcher.Name, pattern)
	}
}
