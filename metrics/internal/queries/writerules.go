package queries

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/relabel"
)

// unfilled tells a placeholder in a replacement from a group of the regex, such as $1.
var unfilled = regexp.MustCompile(`\$\{?[A-Z]|\{\{`)

// computed stands for a value that a template or an expression works out.
const computed = "${COMPUTED}"

func writeRules(write *node) []*node {
	return slices.Concat(write.list("write_relabel_configs"), write.list("writeRelabelConfigs"), write.list("inlineUrlRelabelConfig"))
}

// relabelConfigs reads a write's rules. In doubt it sends more: it leaves out a rule that it does not
// understand, and returns no rules at all if that one chooses what to send, or sets a label that a later one reads.
func relabelConfigs(write *node) (configs []*relabel.Config, understood bool) {
	var unknownLabels []model.LabelName

	for _, n := range writeRules(write) {
		config, ok := relabelConfig(n, write.get("writeRelabelConfigs") != nil)
		ok = ok && !slices.ContainsFunc(config.SourceLabels, func(label model.LabelName) bool { return slices.Contains(unknownLabels, label) })

		switch {
		case ok:
			configs = append(configs, config)
		case config.Action == relabel.Keep:
			return nil, false
		default:
			unknownLabels = append(unknownLabels, model.LabelName(config.TargetLabel))
		}
	}

	return configs, true
}

// relabelConfig reads a rule as Prometheus, its operator or vmagent spells it, and reports whether all of it is known.
func relabelConfig(n *node, ofOperator bool) (*relabel.Config, bool) {
	config := relabel.DefaultRelabelConfig
	config.TargetLabel = cmp.Or(n.str("target_label"), n.str("targetLabel"))
	config.Modulus, _ = strconv.ParseUint(n.str("modulus"), 10, 64) // Validate refuses a hashmod with none.

	action, byName := strings.CutSuffix(strings.ToLower(cmp.Or(n.str("action"), "replace")), "_metrics")
	config.Action = relabel.Action(action)

	if byName {
		config.SourceLabels = model.LabelNames{model.MetricNameLabel}
	}
	for _, label := range slices.Concat(n.list("source_labels"), n.list("sourceLabels")) {
		config.SourceLabels = append(config.SourceLabels, model.LabelName(label.text))
	}
	if n.get("separator") != nil {
		config.Separator = n.str("separator")
	}
	if n.get("replacement") != nil {
		config.Replacement = n.str("replacement")
	}

	pattern := strings.TrimSpace(n.str("regex"))
	for _, alternative := range n.list("regex") {
		pattern = strings.TrimPrefix(pattern+"|"+alternative.text, "|")
	}

	// What is filled in later is unknown. In a part of a keep's regex, it can be taken for anything.
	filledLater := placeholder.MatchString(pattern) || unfilled.MatchString(config.Replacement) || n.str("source_labels") != ""
	if wide := placeholder.ReplaceAllString(pattern, ".*"); config.Action == relabel.Keep && wide != pattern && wide != ".*" {
		pattern, filledLater = wide, false
	}

	// The operator takes an empty regex for none. Some actions are valid only with the default itself.
	if pattern != config.Regex.String() && (pattern != "" || n.get("regex") != nil && !ofOperator) {
		var err error
		if config.Regex, err = relabel.NewRegexp(pattern); err != nil {
			return &config, false
		}
	}

	known := slices.Contains([]relabel.Action{
		relabel.Replace, relabel.Keep, relabel.Drop, relabel.KeepEqual, relabel.DropEqual, relabel.HashMod,
		relabel.LabelMap, relabel.LabelDrop, relabel.LabelKeep, relabel.Lowercase, relabel.Uppercase,
	}, config.Action)

	return &config, known && !filledLater && n.get("if") == nil && config.Validate(model.UTF8Validation) == nil
}
