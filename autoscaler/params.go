package autoscaler

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// EditParams is [Edit] for a file that holds the named Ruleset: the settings become its params' defaults.
func EditParams(file []byte, ruleset string, settings []controller.Setting) ([]byte, error) {
	edited, err := editText(file, func(text []byte, before []*yaml.Node) ([]byte, error) {
		index := slices.IndexFunc(before, func(node *yaml.Node) bool {
			return root(node).get("kind").text() == string(spec.KindRuleset) && root(node).get("metadata", "name").text() == ruleset
		})
		if index < 0 {
			return nil, errors.New("the file does not hold it")
		}

		e := &editor{text: text, index: index, node: before[index]}

		return e.setParams(before, settings)
	})
	if err != nil {
		return nil, fmt.Errorf("write the params of ruleset %q: %w", ruleset, err)
	}

	return edited, nil
}

func (e *editor) setParams(before []*yaml.Node, settings []controller.Setting) ([]byte, error) {
	old, err := definitionIn(e.node)
	if err != nil {
		return nil, err
	}

	meant, err := old.With(settings...)
	if err != nil {
		return nil, err
	}

	for i, param := range meant.Params {
		// A default of 1 that is a double has not changed by becoming 1.0.
		if same, _ := old.With(controller.Setting{Name: param.Name, Value: old.Params[i].Default}); same.Params[i] == param {
			meant.Params[i] = old.Params[i]
		}

		if meant.Params[i] == old.Params[i] {
			continue
		}

		if err := e.set(inSpec("params", strconv.Itoa(i), "default"), literal(param.Default)); err != nil {
			return nil, fmt.Errorf("%s: %w", param.Name, err)
		}
	}

	return e.text, e.verify(before, func(node *yaml.Node) bool {
		written, err := definitionIn(node)

		return err == nil && reflect.DeepEqual(written, meant)
	})
}

// definitionIn reads a Ruleset alone, since the documents beside it may name other files.
func definitionIn(node *yaml.Node) (controller.Definition, error) {
	text, err := yaml.Marshal(node)
	if err != nil {
		return controller.Definition{}, err
	}

	docs, err := spec.Parse("the ruleset", text)
	if err != nil {
		return controller.Definition{}, err
	}

	return docs.Rulesets[0].Spec, nil
}

func literal(value controller.Value) *yaml.Node {
	if value.Type() == controller.StringType {
		return scalar("!!str", value.Text())
	}

	return scalar("", value.String())
}
