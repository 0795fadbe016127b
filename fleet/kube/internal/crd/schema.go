package crd

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

type schema = apiextensions.JSONSchemaProps

// schema describes the type of value, as bound by the tag of the field that holds it.
// The fields of value that are not zero become defaults. It panics on a type or a tag that has no schema.
func (c comments) schema(value reflect.Value, tag reflect.StructTag) schema {
	switch typed := value.Interface().(type) {
	case spec.Duration, controller.Value, controller.Expression:
		// Each may be a string, a number or, but for a duration, a boolean. Only "no type" can say so.
		return schema{XPreserveUnknownFields: new(true)}
	case metav1.Time:
		return schema{Type: "string", Format: "date-time"}
	case interface{ Choices() []string }:
		choice := schema{Type: "string"}
		for _, name := range typed.Choices() {
			choice.Enum = append(choice.Enum, *literal(name))
		}

		return choice
	}

	element := func() *schema { return new(c.schema(reflect.Zero(value.Type().Elem()), tag)) }

	switch value.Kind() {
	case reflect.Pointer:
		return *element()
	case reflect.Struct:
		return c.object(value)
	case reflect.Slice:
		return schema{Type: "array", Items: &apiextensions.JSONSchemaPropsOrArray{Schema: element()}}
	case reflect.Map:
		return schema{Type: "object", AdditionalProperties: &apiextensions.JSONSchemaPropsOrBool{Allows: true, Schema: element()}}
	case reflect.String:
		return schema{Type: "string"}
	case reflect.Bool:
		return schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return bounded(schema{Type: "integer", Format: "int64"}, tag)
	case reflect.Float64:
		return bounded(schema{Type: "number"}, tag)
	default:
		panic("no schema for type " + value.Type().String())
	}
}

func bounded(number schema, tag reflect.StructTag) schema {
	if low, high, found := strings.Cut(tag.Get("range"), ","); found {
		number.Minimum, number.Maximum = new(must(strconv.ParseFloat(low, 64))), new(must(strconv.ParseFloat(high, 64)))
	}

	return number
}

func (c comments) object(value reflect.Value) schema {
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
		property := c.schema(held, field.Tag)

		// A comment opens with the field's name in Go, and users know it by its key.
		property.Description = c[declaring.String()+"."+field.Name]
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
			property.Default = literal(struct{}{}) // so that its own defaults apply when it is left out
		default:
			property.Default = literal(held.Interface())
		}

		object.Properties[key] = property
	}

	return object
}

func literal(value any) *apiextensions.JSON {
	return &apiextensions.JSON{Raw: must(json.Marshal(value))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}

	return value
}
