package reformat_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/watchbill/watchbill/cmd/internal/reformat"
	"github.com/watchbill/watchbill/fleet/spec"
)

func randomValue(random *rand.Rand, depth int) any {
	texts := []string{"", "a", "no", "1", "1.5", "null", "a: b", "- x", `"q\`, "two\nlines", " indented\nlines\n", "kept\n\n", "é, ]}", "#", "<<", "2026-01-01"}

	switch kind := random.IntN(5); {
	case depth == 0 || depth < 4 && kind == 0:
		object := map[string]any{}
		for range random.IntN(5) {
			object[texts[random.IntN(9)]] = randomValue(random, depth+1)
		}

		return object
	case depth < 4 && kind == 1:
		list := []any{}
		for range random.IntN(4) {
			list = append(list, randomValue(random, depth+1))
		}

		return list
	case kind == 2:
		return []any{nil, true, -1.5, 1e21, 7}[random.IntN(5)]
	default:
		return texts[random.IntN(len(texts))]
	}
}

func TestStreamedTextEqualsThatOfTheLibraries(t *testing.T) {
	for seed := range uint64(500) {
		value := randomValue(rand.New(rand.NewPCG(seed, 0)), 0)
		source := func(w io.Writer) error { return json.NewEncoder(w).Encode(value) }

		var gotJSON, gotYAML bytes.Buffer

		wantJSON, jsonErr := json.MarshalIndent(value, "", "  ")
		wantYAML, yamlErr := spec.ToYAML(wantJSON)

		if err := errors.Join(jsonErr, yamlErr, reformat.JSON(&gotJSON, source), reformat.YAML(&gotYAML, source)); err != nil {
			t.Fatal(err)
		}

		if gotJSON.String() != string(wantJSON)+"\n" || gotYAML.String() != string(wantYAML) {
			t.Fatalf("seed %d: got\n%s%s\nwant\n%s\n%s", seed, &gotJSON, &gotYAML, wantJSON, wantYAML)
		}
	}
}

func TestErrorsOfEitherSideEndTheConversion(t *testing.T) {
	broken := errors.New("broken")

	if err := reformat.JSON(io.Discard, func(io.Writer) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("a failing source gave %v", err)
	}

	reader, writer := io.Pipe()
	reader.CloseWithError(broken)

	if err := reformat.YAML(writer, func(w io.Writer) error { return json.NewEncoder(w).Encode(make([]int, 100_000)) }); !errors.Is(err, broken) {
		t.Errorf("a failing destination gave %v", err)
	}
}
