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
	Version Version
	// Document is the caller's own copy, but shares its maps and slices with the catalog.
	Document *spec.Pipeline
	// Ruleset is nil if it is missing or does not compile, and Err then says which.
	Ruleset *controller.Ruleset
	Err     error
}

// Version returns the version of [Catalog.Desired], at far less cost.
func (c *Catalog) Version(id ID) Version {
	if stored := c.pipelines[id.Name()]; stored != nil {
		return c.version(&stored.Document.Header, &stored.Document.Spec)
	}
	set, _ := c.setOf(id.Name())

	return c.version(&set.Document.Header, &set.Document.Spec.Template.Spec)
}

func (c *Catalog) version(header *spec.Header, pipeline *spec.PipelineSpec) Version {
	version := Version{Generation: header.Metadata.Generation, Ruleset: noRuleset}
	if stored := c.ruleset(pipeline.Ruleset); stored != nil {
		version.Ruleset = stored.Serial
	}

	return version
}

// Desired returns what is asked of a pipeline that the catalog has.
func (c *Catalog) Desired(id ID) Desired {
	document := c.document(id)
	desired := Desired{Version: c.version(&document.Header, &document.Spec), Document: &document}

	stored := c.ruleset(document.Spec.Ruleset)
	if stored == nil {
		desired.Err = fmt.Errorf("ruleset %q is missing; apply it, or name another", document.Spec.Ruleset)
		return desired
	}

	if desired.Ruleset, desired.Err = stored.compile(); desired.Err != nil {
		desired.Err = fmt.Errorf("ruleset %q does not compile: %w", document.Spec.Ruleset, desired.Err)
	}

	return desired
}
