package crd

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

type schema = apiextensions.JSONSchemaProps

// A generator turns values into schemas, and collects what goes wrong on the way.
type generator struct {
	comments *comments
	err      error
}

func (g *generator) note(err error) { g.err = errors.Join(g.err, err) }

// schema describes the type of value, as bound by the tag of the field that holds it.
// The fields of value that are not zero become defaults.
func (g *generator) schema(value reflect.Value, tag reflect.StructTag) schema {
	switch typed := value.Interface().(type) {
	case spec.Duration, controller.Value, controller.Expression:
		// Each may be a string, a number or, but for a duration, a boolean. Only "no type" can say so.
		return schema{XPreserveUnknownFields: new(true)}
	case metav1.Time:
		return schema{Type: "string", Format: "date-time"}
	case interface{ Choices() []string }:
		choice := schema{Type: "string"}
		for _, name := range typed.Choices() {
			choice.Enum = append(choice.Enum, *g.literal(name))
		}

		return choice
	}

	element := func() *schema { return new(g.schema(reflect.Zero(value.Type().Elem()), tag)) }

	switch value.Kind() {
	case reflect.Pointer:
		return *element()
	case reflect.Struct:
		return g.object(value)
	case reflect.Slice:
		return schema{Type: "array", Items: &apiextensions.JSONSchemaPropsOrArray{Schema: element()}}
	case reflect.Map:
		return schema{Type: "object", AdditionalProperties: &apiextensions.JSONSchemaPropsOrBool{Allows: true, Schema: element()}}
	case reflect.String:
		return schema{Type: "string"}
	case reflect.Bool:
		return schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return g.bounded(schema{Type: "integer", Format: "int64"}, tag)
	case reflect.Float64:
		return g.bounded(schema{Type: "number"}, tag)
	default:
		g.note(fmt.Errorf("no schema for type %s", value.Type()))

		return schema{}
	}
}

func (g *generator) bounded(number schema, tag reflect.StructTag) schema {
	if low, high, found := strings.Cut(tag.Get("range"), ","); found {
		least, errLeast := strconv.ParseFloat(low, 64)
		most, errMost := strconv.ParseFloat(high, 64)
		g.note(errors.Join(errLeast, errMost))

		number.Minimum, number.Maximum = &least, &most
	}

	return number
}

func (g *generator) object(value reflect.Value) schema {
	object := schema{Type: "object", Properties: map[string]schema{}}

	for _, field := range reflect.VisibleFields(value.Type()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}

		declaring := value.Type()
		if len(field.Index) > 1 {
			declaring = declaring.FieldByIndex(field.Index[:len(field.Index)-1]).Type
		}

		held := value.FieldByIndex(field.Index)
		property := g.schema(held, field.Tag)

		// A comment opens with the field's name in Go, and users know it by its key.
		property.Description = g.describe(declaring, field.Name)
		if rest, found := strings.CutPrefix(property.Description, field.Name); found {
			property.Description = key + rest
		}

		// kubectl explain calls whatever has no type an object.
		if field.Type == reflect.TypeFor[spec.Duration]() {
			property.Description += " It is a duration such as 90s or 16m, or a number of seconds."
		}

		switch {
		case field.Tag.Get("required") != "":
			object.Required = append(object.Required, key)
		case held.IsZero():
		case held.Kind() == reflect.Struct:
			property.Default = g.literal(struct{}{}) // so that its own defaults apply when it is left out
		default:
			property.Default = g.literal(held.Interface())
		}

		object.Properties[key] = property
	}

	return object
}

func (g *generator) literal(value any) *apiextensions.JSON {
	text, err := json.Marshal(value)
	g.note(err)

	return &apiextensions.JSON{Raw: text}
}

func (g *generator) describe(t reflect.Type, field string) string {
	text, err := g.comments.of(t, field)
	g.note(err)

	return text
}
