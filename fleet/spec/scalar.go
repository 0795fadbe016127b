package spec

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/controller"
)

// fieldsByKey returns a struct's fields by their JSON keys, those of embedded structs included.
func fieldsByKey(t reflect.Type) map[string]reflect.StructField {
	fields := make(map[string]reflect.StructField)

	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}

	return fields
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "keys with values"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.Tag == "!!str":
		return fmt.Sprintf("the text %.60q", node.Value)
	default:
		return fmt.Sprintf("%.60s", node.Value)
	}
}

func decodeScalar(node *yaml.Node, target reflect.Value, tag reflect.StructTag) error {
	if node.Kind != yaml.ScalarNode {
		return fmt.Errorf("expected a single value, but found %s", describe(node))
	}

	switch typed := target.Addr().Interface().(type) {
	case *Duration:
		return typed.parse(node.Value)
	case *controller.Value:
		return decodeLiteral(node, typed)
	case *controller.Expression:
		if node.Tag == "!!bool" { // YAML has True and TRUE too, and CEL does not
			*typed = controller.Expression(strings.ToLower(node.Value))

			return nil
		}
	case *bool:
		if node.Decode(typed) != nil {
			return fmt.Errorf("expected true or false, but found %s", describe(node))
		}

		return nil
	case interface{ Choices() []string }:
		if !slices.Contains(typed.Choices(), node.Value) {
			return fmt.Errorf("unknown value %q%s", node.Value, controller.Hint(node.Value, typed.Choices()))
		}
	}

	if target.Kind() == reflect.String {
		target.SetString(node.Value)

		return nil
	}

	return decodeNumber(node, target, tag.Get("range"))
}

func decodeNumber(node *yaml.Node, target reflect.Value, bounds string) error {
	number, err := parseFloat(node)
	if err != nil {
		return err
	}

	if low, high, bounded := strings.Cut(bounds, ","); bounded {
		least, _ := strconv.ParseFloat(low, 64)
		most, _ := strconv.ParseFloat(high, 64)

		if number < least || number > most {
			return fmt.Errorf("%s is out of range; it must be at least %s and at most the limit of %s", node.Value, low, high)
		}
	}

	if target.CanFloat() {
		target.SetFloat(number)

		return nil
	}

	whole, err := parseInt(node)
	target.SetInt(whole)

	return err
}

func parseFloat(node *yaml.Node) (float64, error) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	if err != nil || (node.Tag != "!!int" && node.Tag != "!!float") || math.IsNaN(number) {
		return 0, fmt.Errorf("expected a number, but found %s", describe(node))
	}

	return number, nil
}

// parseInt reads decimal only: to YAML 010 is eight, but to whoever lines up a column of rounds it is ten.
func parseInt(node *yaml.Node) (int64, error) {
	whole, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(node.Value, "_", ""), ".0"), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%s would overflow a 64-bit integer", describe(node))
	}

	if err != nil {
		return 0, fmt.Errorf("expected a whole number, but found %s", describe(node))
	}

	return whole, nil
}

func decodeLiteral(node *yaml.Node, value *controller.Value) error {
	switch {
	case node.Tag == "!!bool":
		*value = controller.Bool(strings.EqualFold(node.Value, "true"))
	case node.Tag == "!!float" && strings.ContainsAny(node.Value, ".eE"):
		number, err := parseFloat(node)
		*value = controller.Double(number)

		return err
	case node.Tag == "!!int", node.Tag == "!!float": // YAML calls an integer that overflows a float
		whole, err := parseInt(node)
		*value = controller.Int(whole)

		return err
	default:
		*value = controller.String(node.Value)
	}

	return nil
}
