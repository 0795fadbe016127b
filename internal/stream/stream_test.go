package stream_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/watchbill/watchbill/internal/stream"
	"github.com/watchbill/watchbill/internal/yamlfile"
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

		var gotJSON, gotYAML bytes.Buffer

		wantJSON, jsonErr := json.MarshalIndent(value, "", "  ")
		wantJSON = bytes.ReplaceAll(wantJSON, []byte(`\u003c`), []byte("<"))
		wantYAML, yamlErr := yamlfile.FromJSON(wantJSON)

		if err := errors.Join(jsonErr, yamlErr, stream.JSON(&gotJSON, value), stream.YAML(&gotYAML, value)); err != nil {
			t.Fatal(err)
		}

		if gotJSON.String() != string(wantJSON)+"\n" || gotYAML.String() != string(wantYAML) {
			t.Fatalf("seed %d: got\n%s%s\nwant\n%s\n%s", seed, &gotJSON, &gotYAML, wantJSON, wantYAML)
		}
	}
}

func TestErrorsOfEitherSideEndTheConversion(t *testing.T) {
	broken := errors.New("broken")

	failing := stream.List[int](func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, broken) })

	for _, write := range []func(io.Writer, any) error{stream.JSON, stream.YAML} {
		var text bytes.Buffer
		if err := write(&text, failing); !errors.Is(err, broken) || err.Error() != "broken" || json.Valid(text.Bytes()) {
			t.Errorf("a failing list gave %q, %v", &text, err)
		}
	}

	reader, writer := io.Pipe()
	reader.CloseWithError(broken)

	if err := stream.YAML(writer, make([]int, 100_000)); !errors.Is(err, broken) {
		t.Errorf("a failing destination gave %v", err)
	}
}
