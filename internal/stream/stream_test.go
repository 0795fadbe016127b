package stream_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/internal/stream"
)

// randomText joins pieces that mean something to YAML, to one of its versions, or to a terminal.
func randomText(random *rand.Rand) string {
	pieces := []string{
		"a", "no", "Y", "1", "1.5", "1e3", "0x1F", "0o7", "1_0", "12:30", "2026-01-01", "null", "~", "<<", "=", ".inf", "é", "😀",
		": ", "- ", "? ", " #", `"`, "'", `\`, ", ]}", "&", "*", "!", "|", "%", "---", "...", " ", "\t", "\n", "\n", "\r",
		"\x00", "\x1b", "\x7f", "\u0085", "\u009b", "\u00a0", "\u2028", "\u202e", "\ufeff", "\uffff", strings.Repeat("long ", 210),
	}

	var text strings.Builder
	for range random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}

	return text.String()
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(5); {
	case depth == 0 || depth < 4 && kind == 0:
		object := map[string]any{}
		for range random.IntN(5) {
			object[randomText(random)] = randomValue(random, depth+1)
		}

		return object
	case depth < 4 && kind == 1:
		list := []any{}
		for range random.IntN(4) {
			list = append(list, randomValue(random, depth+1))
		}

		return list
	case kind == 2:
		return []any{nil, true, false, -1.5, 1e21, 1e-7, 7.0}[random.IntN(7)]
	default:
		return randomText(random)
	}
}

func TestJSONEqualsThatOfTheStandardLibrary(t *testing.T) {
	for seed := range uint64(500) {
		value := randomValue(rand.New(rand.NewPCG(seed, 0)), 0)

		var got, want bytes.Buffer

		standard := json.NewEncoder(&want)
		standard.SetIndent("", "  ")
		standard.SetEscapeHTML(false)

		if err := errors.Join(standard.Encode(value), stream.JSON(&got, value)); err != nil || got.String() != want.String() {
			t.Fatalf("seed %d: %v, got\n%s\nwant\n%s", seed, err, &got, &want)
		}
	}
}

func TestYAMLReadsBackAsTheSameValues(t *testing.T) {
	readers := map[string]func([]byte) ([]byte, error){
		"kubectl": kubeyaml.YAMLToJSON,
		"watchbill": func(text []byte) ([]byte, error) {
			var value any
			if err := yaml.Unmarshal(text, &value); err != nil {
				return nil, err
			}

			return json.Marshal(value)
		},
	}

	for seed := range uint64(3000) {
		want := randomValue(rand.New(rand.NewPCG(seed, 0)), 0)

		var text bytes.Buffer
		if err := stream.YAML(&text, want); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}

		for name, toJSON := range readers {
			var got any

			read, err := toJSON(text.Bytes())
			if err := errors.Join(err, json.Unmarshal(read, &got)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %s reads %q\nas %#v, %v\nwant %#v", seed, name, &text, got, err, want)
			}
		}
	}
}

// Go's readers are lenient here, but those that follow YAML 1.1, such as Python's, are not.
func TestYAMLIsPlainOnlyWhereEveryReaderAgrees(t *testing.T) {
	var got strings.Builder

	err := stream.YAML(&got, []any{"a > b", "15s", "two\nlines", "12:30", "=", "2026-13-45", "0xFFFFFFFFFFFFFFFFF", 1e-7, 2.5e-7, true})
	want := `- a > b
- 15s
- |-
  two
  lines
- "12:30"
- "="
- "2026-13-45"
- "0xFFFFFFFFFFFFFFFFF"
- 1.0e-7
- 2.5e-7
- true
`

	if err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, &got)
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
