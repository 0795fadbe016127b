package pipeline

import "fmt"

// The types of condition. Every pipeline has all three, and at most one is true.
const (
	// Ready is true when the pipeline is as its document asks. Latency has no part in it.
	Ready = "Ready"
	// Reconciling is true while the pipeline is not yet as its document asks, but may become so.
	Reconciling = "Reconciling"
	// Stalled is true while no round can run.
	Stalled = "Stalled"
)

// A Condition is one aspect of a pipeline's state, in the form that Kubernetes gives them.
type Condition struct {
	Type string `json:"type"`
	// Status is "True" or "False".
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// NewConditions returns Ready, Reconciling and Stalled, of which the one named holds, if any.
// All carry the reason. Ready and the one that holds carry the message.
func NewConditions(holds, reason, message string) []Condition {
	conditions := []Condition{{Type: Ready, Message: message}, {Type: Reconciling}, {Type: Stalled}}

	for i := range conditions {
		c := &conditions[i]
		c.Status, c.Reason = "False", reason

		if c.Type == holds {
			c.Status, c.Message = "True", message
		}
	}

	return conditions
}

// Conditions returns the conditions of a pipeline that is not stalled, and runs under its latest document.
func (p *Pipeline) Conditions() []Condition { return NewConditions(p.assess()) }

func (p *Pipeline) assess() (holds, reason, message string) {
	world, wanted := &p.world, p.doc.Spec.Version

	pending := Reconciling
	if p.Done() || p.doc.Spec.Suspend {
		pending = "" // no rule will run to change anything
	}

	switch {
	case world.Migration.Failed:
		return pending, "MigrationFailed",
			fmt.Sprintf("the migration to version %d failed; nothing is processed until a restore", world.Migration.To)
	case world.Migration.To != 0:
		return pending, "Migrating", fmt.Sprintf("migrating from version %d to %d", world.Version, world.Migration.To)
	case world.Version != wanted && world.RolledBack == wanted:
		return "", "RolledBack", fmt.Sprintf("the migration to version %d did not succeed; back on version %d", wanted, world.Version)
	case world.Version != wanted:
		return pending, "UpgradePending", fmt.Sprintf("on version %d; version %d is wanted", world.Version, wanted)
	case p.Done():
		return Ready, "Finished", fmt.Sprintf("all %d rounds are done", p.round)
	case p.doc.Spec.Suspend:
		return Ready, "Suspended", "the rules are suspended; the world goes on"
	case !world.Running:
		return Reconciling, "Stopped", "the pipeline is stopped, and no rule has started it"
	default:
		return Ready, "Running", fmt.Sprintf("running version %d", world.Version)
	}
}
