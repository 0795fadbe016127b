package strictyaml

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/hint"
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
	switch typed := target.Addr().Interface().(type) {
	case *bool:
		if node.Decode(typed) != nil {
			return fmt.Errorf("expected true or false, but found %s", describe(node))
		}

		return nil
	case interface{ Choices() []string }:
		if !slices.Contains(typed.Choices(), node.Value) {
			return fmt.Errorf("unknown value %q%s", node.Value, hint.For(node.Value, typed.Choices()))
		}
	}

	if target.Kind() == reflect.String {
		target.SetString(node.Value)

		return nil
	}

	return decodeNumber(node, target, tag.Get("range"))
}

func decodeNumber(node *yaml.Node, target reflect.Value, bounds string) error {
	number, err := ParseFloat(node)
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

	whole, err := ParseInt(node)
	target.SetInt(whole)

	return err
}

// ParseFloat reads a node as a number.
func ParseFloat(node *yaml.Node) (float64, error) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	if err != nil || (node.Tag != "!!int" && node.Tag != "!!float") || math.IsNaN(number) {
		return 0, fmt.Errorf("expected a number, but found %s", describe(node))
	}

	return number, nil
}

// ParseInt reads a node as a whole number, also when it is written as Helm writes a large one: 2e+06.
// It reads decimal only: to YAML 010 is eight, but to whoever lines up a column of rounds it is ten.
func ParseInt(node *yaml.Node) (int64, error) {
	exact, _, err := big.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 10, 256, big.ToNearestEven)
	if err != nil || !exact.IsInt() {
		return 0, fmt.Errorf("expected a whole number, but found %s", describe(node))
	}

	whole, accuracy := exact.Int64()
	if accuracy != big.Exact {
		return 0, fmt.Errorf("%s would overflow a 64-bit integer", describe(node))
	}

	return whole, nil
}
