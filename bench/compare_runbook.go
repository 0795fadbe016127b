package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/controller"
)

const maxStepMinutes = 7 * 24 * 60

// A Runbook is the steps that a person takes for each event.
type Runbook struct {
	Steps []RunbookStep `json:"steps"`
}

// A RunbookStep is one thing that a person does.
type RunbookStep struct {
	Name    string  `json:"name"`
	Minutes float64 `json:"minutes"`
	// Reads is true for a step that looks something up. It counts as one read.
	Reads bool `json:"reads"`
}

// DefaultRunbook returns nine steps that take 34 minutes, 22 of them in five reads.
func DefaultRunbook() Runbook {
	return Runbook{Steps: []RunbookStep{
		{Name: "alert opened", Minutes: 2},
		{Name: "status read", Minutes: 3, Reads: true},
		{Name: "queue read", Minutes: 3, Reads: true},
		{Name: "workers read", Minutes: 2, Reads: true},
		{Name: "target queried", Minutes: 8, Reads: true},
		{Name: "window confirmed", Minutes: 6, Reads: true},
		{Name: "decision", Minutes: 4},
		{Name: "action", Minutes: 3},
		{Name: "record", Minutes: 3},
	}}
}

// LoadRunbook reads a runbook from a YAML or JSON file. Any error is a fault in the file.
func LoadRunbook(path string) (Runbook, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Runbook{}, fmt.Errorf("read the runbook: %w", err)
	}

	runbook, err := parseRunbook(text)
	if err != nil {
		return Runbook{}, fmt.Errorf("%s: %w", path, err)
	}

	return runbook, nil
}

func parseRunbook(text []byte) (Runbook, error) {
	const shape = "a runbook has steps, a list of entries like {name: status read, minutes: 3, reads: true}"

	var tree, next yaml.Node

	stream := yaml.NewDecoder(bytes.NewReader(text))

	switch err := stream.Decode(&tree); {
	case errors.Is(err, io.EOF):
		return Runbook{}, errors.New("the file is empty; " + shape)
	case err != nil:
		return Runbook{}, err
	case stream.Decode(&next) == nil && next.Content[0].Tag != "!!null":
		return Runbook{}, fmt.Errorf("line %d: the file holds more than one document; keep one runbook in it", next.Line)
	}

	top, err := runbookKeys(tree.Content[0], "steps")
	if err != nil {
		return Runbook{}, fmt.Errorf("%w; %s", err, shape)
	}

	steps := top["steps"]
	if steps.Kind != yaml.SequenceNode || len(steps.Content) == 0 {
		return Runbook{}, errors.New("there are no steps; " + shape)
	}

	var runbook Runbook

	for _, node := range steps.Content {
		step, err := parseRunbookStep(node)
		if err != nil {
			return Runbook{}, err
		}

		runbook.Steps = append(runbook.Steps, step)
	}

	return runbook, nil
}

func parseRunbookStep(node *yaml.Node) (RunbookStep, error) {
	keys, err := runbookKeys(node, "name", "minutes", "reads")
	if err != nil {
		return RunbookStep{}, err
	}

	name, minutes, reads := keys["name"], keys["minutes"], keys["reads"]
	step := RunbookStep{Name: name.Value}

	switch {
	case name.Value == "" || minutes.Value == "":
		return step, fmt.Errorf("line %d: a step needs a name and minutes", node.Line)
	case minutes.Tag == "!!null" || minutes.Decode(&step.Minutes) != nil || !(step.Minutes >= 0 && step.Minutes <= maxStepMinutes):
		return step, fmt.Errorf("line %d: minutes is %q; write a number from 0 to %d, such as 2.5", minutes.Line, minutes.Value, maxStepMinutes)
	case !reads.IsZero() && reads.Decode(&step.Reads) != nil:
		return step, fmt.Errorf("line %d: reads is %q; write true or false", reads.Line, reads.Value)
	default:
		return step, nil
	}
}

// runbookKeys returns the values of a mapping that may have only the known keys.
func runbookKeys(node *yaml.Node, known ...string) (map[string]yaml.Node, error) {
	if node.Kind != yaml.MappingNode && node.Kind != yaml.AliasNode {
		return nil, fmt.Errorf("line %d: expected keys with values", node.Line)
	}

	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0]; key.Tag != "!!merge" && !slices.Contains(known, key.Value) {
			return nil, fmt.Errorf("line %d: unknown key %q%s", key.Line, key.Value, controller.Hint(key.Value, known))
		}
	}

	var values map[string]yaml.Node

	err := node.Decode(&values)

	return values, err
}
