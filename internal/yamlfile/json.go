package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// joinJSONStream turns JSON objects that follow one another, which are not YAML,
// into an array on the same lines. Any other text comes back as it is.
func joinJSONStream(text []byte) []byte {
	stream, joined, start := json.NewDecoder(bytes.NewReader(text)), []byte("["), int64(0)

	for stream.More() {
		var object json.RawMessage
		if stream.Decode(&object) != nil || object[0] != '{' {
			return text
		}

		joined = append(append(joined, text[start:stream.InputOffset()]...), ',')
		start = stream.InputOffset()
	}

	if len(bytes.TrimSpace(text[start:])) > 0 {
		return text
	}

	return append(append(bytes.TrimSuffix(joined, []byte(",")), text[start:]...), ']')
}

// splitJSONStream undoes joinJSONStream.
func splitJSONStream(joined []byte) (text []byte, err error) {
	rest := joined[len("[") : len(joined)-len("]")]

	for len(bytes.TrimSpace(rest)) > 0 {
		stream := json.NewDecoder(bytes.NewReader(rest))
		if err := stream.Decode(&json.RawMessage{}); err != nil {
			return nil, fmt.Errorf("the edited file would not be JSON: %w", err)
		}

		end := stream.InputOffset()
		text, rest = append(text, rest[:end]...), bytes.TrimPrefix(rest[end:], []byte(","))
	}

	return append(text, rest...), nil
}

// escapeJSON escapes the characters that JSON may hold as they are, but that the YAML parser refuses or takes for a line's end.
// Any other text comes back as it is.
func escapeJSON(text []byte) []byte {
	isMisread := func(r rune) bool {
		return r >= 0x7f && r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfffe || r == 0xffff
	}
	if !bytes.ContainsFunc(text, isMisread) || !utf8.Valid(text) || !json.Valid(text) {
		return text
	}

	var escaped []byte

	for _, r := range string(text) {
		if isMisread(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}

	return escaped
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// escapes finds a run of the escapes that JSON has and the YAML parser lacks, which are a slash
	// and UTF-16's surrogates. It also finds an escaped backslash, so that none is taken for their start.
	escapes = regexp.MustCompile(`(?:\\/|\\u[dD][89a-fA-F]..)+|\\\\`)
)

// respellJSON writes out the characters of a JSON text whose escapes the YAML parser lacks. Spaces follow
// their string, so that every value stays in its column. Any other text comes back as it is.
func respellJSON(text []byte) []byte {
	if !json.Valid(text) || !escapes.Match(text) {
		return text
	}

	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		return fmt.Appendf(nil, "%-*s", utf8.RuneCount(quoted), escapes.ReplaceAllFunc(quoted, func(run []byte) []byte {
			var characters string
			if string(run) == `\\` || json.Unmarshal(fmt.Appendf(nil, `"%s"`, run), &characters) != nil {
				return run
			}

			return []byte(characters)
		}))
	})
}
