// Package stream writes a result as JSON or YAML while it is being made, so that a long one is never whole in memory.
//
// The encoder is that of Go's encoding/json/v2, set to treat values and their tags as encoding/json does.
package stream

import (
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// JSON writes the value, indented by two spaces. After an error the text is left open, so no reader takes it for whole.
func JSON(w io.Writer, value any) error { return encode(w, value, jsontext.WithIndent("  ")) }

func encode(w io.Writer, value any, layout ...json.Options) error {
	options := json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), json.JoinOptions(layout...))
	err := json.MarshalEncode(jsontext.NewEncoder(w, options), value)

	if failed, ok := errors.AsType[sourceError](err); ok {
		return failed.error
	}

	return err
}

// A List is a field of a result whose items are made as they are written. An error ends it.
type List[T any] iter.Seq2[T, error]

// A sourceError carries a List's own error through the encoder, which would add Go's names of types to it.
type sourceError struct{ error }

// MarshalJSONTo writes one item at a time.
func (l List[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}

	for item, err := range l {
		if err != nil {
			return sourceError{err}
		}

		if err := json.MarshalEncode(encoder, &item); err != nil {
			return err
		}
	}

	return encoder.WriteToken(jsontext.EndArray)
}

// MarshalJSON is for encoding/json, which holds the whole list in memory.
func (l List[T]) MarshalJSON() ([]byte, error) { return json.Marshal(l, jsonv1.DefaultOptionsV1()) }
