package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/watchbill/watchbill/internal/input"
)

// inputs is what a result's JSON records, under the key "inputs", so that it can be a baseline.
type inputs struct {
	Command   string            `json:"command"`
	Version   string            `json:"version"`
	Settings  map[string]string `json:"settings"`
	Documents json.RawMessage   `json:"documents,omitempty"`
}

// A Record is a result with its study's inputs, which is what a later run needs as its baseline. Package stream writes it as one object.
type Record[R any] struct {
	Result *R     `json:",embed"`
	Inputs inputs `json:"inputs"`
}

// NewRecord returns the record of a study's result.
func NewRecord[R any](s *Study, result *R) Record[R] {
	record := inputs{Command: s.Command, Version: s.Version, Settings: s.Settings}
	if s.Documents != nil {
		record.Documents = parse(s.Documents).encode(true)
	}

	return Record[R]{Result: result, Inputs: record}
}

// A Baseline is an earlier run that was made under the same conditions.
type Baseline struct {
	path, version string
	subjects      []Subject
	// documents are the baseline's, and edits lead from them to the study's.
	documents *node
	edits     []edit
}

// Open reads the file that holds an earlier run's [Record]. Any error is a fault in the file, or a difference in the conditions.
func (s *Study) Open(path string) (*Baseline, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}

	baseline, err := s.read(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}

	baseline.path = path

	return baseline, nil
}

func (s *Study) read(text []byte) (*Baseline, error) {
	var file struct {
		Inputs   *inputs         `json:"inputs"`
		Baseline json.RawMessage `json:"baseline"`
	}

	text, err := io.ReadAll(input.Text(bytes.NewReader(text)))
	if err == nil {
		err = jsonv1.Unmarshal(text, &file)
	}

	advice := "a baseline is what 'watchbill " + s.Command + " -o json' prints"

	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("is empty; check that the command that wrote it succeeded")
	case err != nil:
		return nil, fmt.Errorf("%s; %s", describe(err, text), advice)
	case file.Inputs == nil && file.Baseline != nil:
		return nil, fmt.Errorf("is itself a comparison with a baseline; %s when it is given none", advice)
	case file.Inputs == nil || file.Inputs.Command == s.Command && s.Documents != nil && parse(file.Inputs.Documents) == nil:
		return nil, fmt.Errorf("does not record its inputs; %s, so make it again with this version", advice)
	case file.Inputs.Command != s.Command:
		return nil, fmt.Errorf("is a result of %q; %s", file.Inputs.Command, advice)
	}

	baseline := &Baseline{version: file.Inputs.Version, documents: parse(file.Inputs.Documents)}

	if baseline.subjects, err = s.Subjects(text, file.Inputs.Documents); err != nil {
		return nil, fmt.Errorf("%s; %s", describe(err, text), advice)
	} else if len(baseline.subjects) == 0 {
		return nil, fmt.Errorf("holds no results; %s", advice)
	}

	if s.Adopt != nil {
		if err := s.Adopt(file.Inputs.Settings, text); err != nil {
			return nil, fmt.Errorf("%s; %s", describe(err, text), advice)
		}
	}

	if s.Documents != nil {
		current := parse(parse(s.Documents).encode(true))
		baseline.edits = editsBetween(nil, baseline.documents, current, func(path []string) bool { return s.Place(path).Whole })
	}

	return baseline, s.checkConditions(file.Inputs.Settings)
}

// checkConditions names the settings that differ.
func (s *Study) checkConditions(settings map[string]string) error {
	const mostNamed = 5

	var differences []string

	all := map[string]string{}
	maps.Copy(all, s.Settings)
	maps.Copy(all, settings)

	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before, after := settings[name], s.Settings[name]; before != after {
			differences = append(differences, fmt.Sprintf("%s is %s there and %s here", name, cmp.Or(before, "not set"), cmp.Or(after, "not set")))
		}
	}

	if len(differences) == 0 {
		return nil
	}

	if len(differences) > mostNamed {
		differences = append(differences[:mostNamed], fmt.Sprint(len(differences)-mostNamed, " more"))
	}

	return fmt.Errorf("was made with other settings: %s. Use the same for both, or make the baseline again", strings.Join(differences, "; "))
}
