package yamlfile_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/yamlfile"
)

func TestAJSONStringReadsAsEncodingJSONReadsIt(t *testing.T) {
	for _, quoted := range []string{
		`"a\/b"`, `"\ud83d\ude80"`, `"\uD83D\uDE80\u00e9\/"`, `"\\/ \\ud83d\\ude80"`, `"\"\/\""`, `"half \ud83d\u0041"`,
		"\"a\x7f\"", "\"a \u0085 b\"", "\"\u009b \u2028 \uffff\"",
	} {
		var want string
		if err := json.Unmarshal([]byte(quoted), &want); err != nil {
			t.Fatal(err)
		}

		object := `{` + quoted + `: ` + quoted + `}`

		for file, count := range map[string]int{object: 1, object + "\n" + object: 2, "[" + object + "]": 1} {
			text, err := yamlfile.Read(strings.NewReader(file))
			if err != nil {
				t.Fatal(err)
			}

			for node, fault := range yamlfile.Documents(text) {
				if fault != nil {
					t.Fatalf("%s: %v", file, fault)
				}

				if value := yamlfile.Child(node, want); value != nil && value.Value == want {
					count--
				}
			}

			if count != 0 {
				t.Errorf("%s: %d documents lack the key and value %q", file, count, want)
			}
		}
	}
}
