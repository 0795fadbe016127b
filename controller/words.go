package controller

import (
	"maps"
	"slices"
)

// A vocabulary numbers the strings that a ruleset knows before it runs, so that a slot
// can hold a string, and equal strings are equal numbers.
type vocabulary struct {
	texts   []string
	numbers map[string]int64
}

func (v *vocabulary) add(text string) int64 {
	number, known := v.numbers[text]
	if !known {
		if v.numbers == nil {
			v.numbers = map[string]int64{}
		}

		number = int64(len(v.texts))
		v.texts, v.numbers[text] = append(v.texts, text), number
	}

	return number
}

func (v *vocabulary) clone() vocabulary {
	return vocabulary{texts: slices.Clone(v.texts), numbers: maps.Clone(v.numbers)}
}

// words numbers the other strings of one state or round, after those of the vocabulary.
type words []string

func (w *words) number(v *vocabulary, text string) int64 {
	if number, known := v.numbers[text]; known {
		return number
	}

	index := slices.Index(*w, text)
	if index < 0 {
		index, *w = len(*w), append(*w, text)
	}

	return int64(len(v.texts) + index)
}

func (w words) text(v *vocabulary, number int64) string {
	if int(number) < len(v.texts) {
		return v.texts[number]
	}

	return w[int(number)-len(v.texts)]
}

// encode returns value as the symbol's slot holds it. A field with OneOf holds
// an index into that list, as a [Panel] gives it, and any other string after those.
func (w *words) encode(v *vocabulary, s *symbol, value Value) int64 {
	if s.kind != StringType {
		return value.number
	}

	if index := slices.Index(s.oneOf, value.text); index >= 0 {
		return int64(index)
	}

	return int64(len(s.oneOf)) + w.number(v, value.text)
}

// decode undoes encode.
func (w words) decode(v *vocabulary, s *symbol, held int64) Value {
	switch {
	case s.kind != StringType:
		return Value{kind: s.kind, number: held}
	case held < int64(len(s.oneOf)):
		return String(s.oneOf[held])
	default:
		return String(w.text(v, held-int64(len(s.oneOf))))
	}
}
