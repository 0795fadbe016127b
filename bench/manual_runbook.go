package bench

import (
	"fmt"
	"os"

	"github.com/watchbill/watchbill/internal/strictyaml"
)

// A Runbook is the steps that a person takes for each event.
type Runbook struct {
	Steps []RunbookStep `json:"steps"`
}

// A RunbookStep is one thing that a person does.
type RunbookStep struct {
	Name    string  `json:"name" required:"true"`
	Minutes float64 `json:"minutes" range:"0,10080" required:"true"`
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
	file, err := os.Open(path)
	if err != nil {
		return Runbook{}, fmt.Errorf("read the runbook: %w", err)
	}
	defer file.Close()

	var runbook Runbook

	locator, err := strictyaml.Decode(path, file, &runbook)
	if err != nil {
		return Runbook{}, err
	}

	if len(runbook.Steps) == 0 {
		return Runbook{}, locator.Errorf("steps", "must list entries like {name: status read, minutes: 3, reads: true}")
	}

	return runbook, nil
}
