package backtest

import (
	"bytes"
	"context"
	"fmt"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

// Documents returns, as YAML, the first autoscaler's ruleset and the pipeline that it is replayed over.
// Any study can run them, and a rule that a user adds then meets the real demand.
func (r *Revision) Documents(ctx context.Context) ([]byte, error) {
	m, err := NewModel(ctx, r.Source, r.Manifests.Autoscalers, &r.Options, &autoscaler.Compiler{})
	if err != nil {
		return nil, err
	}

	c, err := m.Case(0, m.Expected())
	if err != nil {
		return nil, err
	}

	ruleset, err := autoscaler.Translate(m.current(), c.options).YAML()
	if err != nil {
		return nil, err
	}

	text := bytes.NewBuffer(fmt.Appendf(ruleset, "---\n# The history from %s.\n", report.Moment(m.History.Start)))
	if err := stream.YAML(text, c.Pipeline); err != nil {
		return nil, fmt.Errorf("encode the history: %w", err)
	}

	_, err = spec.Parse("the history as a pipeline", text.Bytes())

	return text.Bytes(), err
}
