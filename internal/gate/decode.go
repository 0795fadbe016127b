package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Decode reads the JSON of a result. It refuses a null in place of a number or of a group of figures, which would read as 0.
func Decode[R any](text []byte) (*R, error) {
	refuseNull := jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, target any) error {
		if decoder.PeekKind() != 'n' {
			return errors.ErrUnsupported
		}

		if value := reflect.ValueOf(target).Elem(); !value.CanInt() && !value.CanFloat() && value.Kind() != reflect.Struct {
			return errors.ErrUnsupported
		}

		_ = decoder.SkipValue() // a fault in it is a fault at this place too

		return &jsonv1.UnmarshalTypeError{Value: "null", Field: dottedPointer(decoder.StackPointer())}
	})

	result := new(R)

	return result, jsonv2.Unmarshal(text, result, jsonv1.DefaultOptionsV1(), jsonv2.WithUnmarshalers(refuseNull))
}

func dottedPointer(pointer jsontext.Pointer) string {
	return strings.Join(slices.Collect(pointer.Tokens()), ".")
}

// Decoding turns a function of a result into one of its JSON, for [Study.Subjects].
func Decoding[R any](subjects func(*R) []Subject) func([]byte, json.RawMessage) ([]Subject, error) {
	return func(text []byte, _ json.RawMessage) ([]Subject, error) {
		result, err := Decode[R](text)
		if err != nil {
			return nil, err
		}

		return subjects(result), nil
	}
}

// describe puts an error of decoding without Go's names of types.
func describe(err error, text []byte) string {
	if syntax, ok := errors.AsType[*jsonv1.SyntaxError](err); ok {
		return fmt.Sprintf("is not JSON: line %d: %v", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}

	if wrong, ok := errors.AsType[*jsonv1.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("has an unexpected %s at %s", wrong.Value, cmp.Or(wrong.Field, "the top"))
	}

	return "cannot be read: " + err.Error()
}
