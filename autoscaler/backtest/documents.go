package backtest

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// Documents returns, as YAML, the first autoscaler's ruleset and the pipeline that it is replayed over.
// Any study can run them, and a rule that a user adds then meets the real demand.
func (m *Model) Documents() ([]byte, error) {
	c, err := m.Case(0)
	if err != nil {
		return nil, err
	}

	translation, err := autoscaler.Translate(m.current(), m.translationOptions(m.current()))
	if err != nil {
		return nil, err
	}

	ruleset, err := translation.YAML()
	if err != nil {
		return nil, err
	}

	encoded, err := json.Marshal(c.Pipeline)
	if err != nil {
		return nil, fmt.Errorf("encode the history: %w", err)
	}

	history, err := yamlfile.FromJSON(encoded)
	if err != nil {
		return nil, err
	}

	text := bytes.Join([][]byte{ruleset, fmt.Appendf(nil, "---\n# The history from %s.\n", report.Moment(m.History.Start)), history}, nil)
	if _, err := spec.Parse("the history as a pipeline", text); err != nil {
		return nil, err
	}

	return text, nil
}
