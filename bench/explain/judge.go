package explain

import (
	"context"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Judge returns the verdict that [Explain] would give one pipeline, which must end, without looking for causes or remedies.
// If ctx ends, the verdict means nothing.
func Judge(ctx context.Context, doc *spec.Pipeline, ruleset *controller.Ruleset) Verdict {
	return examine(ctx, doc, ruleset).verdict
}
