package store

import (
	"fmt"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// noRuleset is the serial of a ruleset that is missing.
const noRuleset Serial = -1

// A Version names the documents that a pipeline runs under.
type Version struct {
	// Generation is that of the pipeline's document, or of its set's.
	Generation int64
	// Ruleset is the serial of the ruleset's last change: 0 if it is built in, and -1 if it is missing.
	Ruleset Serial
}

// Desired is what the documents ask of one pipeline.
type Desired struct {
	Version  Version
	Document *spec.Pipeline
	// Ruleset is nil if it is missing or does not compile, and Err then says which.
	Ruleset *controller.Ruleset
	Err     error
}

// Desired returns what is asked of a pipeline that the catalog has.
func (c *Catalog) Desired(id ID) Desired {
	document := c.document(id)
	desired := Desired{Version: Version{Generation: document.Metadata.Generation, Ruleset: noRuleset}, Document: &document}

	stored := c.ruleset(document.Spec.Ruleset)
	if stored == nil {
		desired.Err = fmt.Errorf("ruleset %q is missing; apply it, or name another", document.Spec.Ruleset)
		return desired
	}

	desired.Version.Ruleset = stored.Serial
	if desired.Ruleset, desired.Err = stored.compile(); desired.Err != nil {
		desired.Err = fmt.Errorf("ruleset %q does not compile: %w", document.Spec.Ruleset, desired.Err)
	}

	return desired
}
