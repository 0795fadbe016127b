package spec

import "errors"

// MaxMembers is the most members that an environment can have, since all of them are in memory at once. A fleet takes fewer.
const MaxMembers = 100_000

// An Environment is what pipelines share: a quota of workers, and one target that they all deliver to.
// Its members are the pipelines that name it.
type Environment struct {
	Header

	Spec EnvironmentSpec `json:"spec"`
}

// An EnvironmentSpec holds the limits that the members share. One that is left out does not apply.
type EnvironmentSpec struct {
	// WorkerQuota is the most workers that the members hold together. Those that they ask for beyond it are pending.
	WorkerQuota *int64 `json:"workerQuota,omitempty" range:"0,1000000000"`
	// Capacity is the most items that the target accepts in a round, from all the members together.
	Capacity int64 `json:"capacity,omitempty" range:"1,1000000000000000"`
	// Connections is the most ready workers that the target serves at its full capacity. With more, it accepts less, in proportion.
	Connections int64 `json:"connections,omitempty" range:"1,1000000000"`
	// Maintenance lists the windows in which the target is closed for all the members.
	Maintenance []Window `json:"maintenance,omitempty"`
}

func (e *Environment) validate(l locator, from *source) error {
	if e.Spec.Connections > 0 && e.Spec.Capacity == 0 {
		from.warnf(l, "spec.connections", "this has no effect, since it lowers the target's capacity, which has no limit; set spec.capacity")
	}

	return validateEach(l, "spec.maintenance", e.Spec.Maintenance)
}

// validateSharing checks what one document can show of its part in an environment. [Documents.Groups] checks the rest.
func (s *PipelineSpec) validateSharing(l locator, at path) error {
	name := func(key, value string) error {
		if value == "" || isName(value) {
			return nil
		}

		return l.Errorf(at.To(key), "%.220q is not a name: use %s", value, nameRule)
	}

	switch {
	case s.Feeds != "" && s.Environment == "":
		return l.Errorf(at.To("feeds"), "only a member of an environment can feed another; give both the same environment, which may have no limits")
	case s.Simulation.Arrivals == 0 && s.Environment == "":
		return l.Errorf(at.To("simulation.arrivals"), "0 is out of range; it must be at least 1, unless a member of its environment feeds the pipeline")
	case s.Simulation.Arrivals == 0 && s.Simulation.Latency == NominalLatency:
		return l.Errorf(at.To("simulation.latency"), "nominal divides the queue by the arrivals, which are 0; use wait")
	default:
		return errors.Join(name("environment", s.Environment), name("feeds", s.Feeds))
	}
}
