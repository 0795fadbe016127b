package spec

import "encoding/json"

// A LatencyModel says how latency follows from the queue.
//
// Under a constant load it may be empty, which runs as nominal. Under a varying load it is always filled in: with wait in a
// document that a user wrote, and with nominal in one that was stored without it. So what is stored, shown or
// recorded names its model, and means the same to a node of any release.
type LatencyModel string

// The models of latency.
const (
	// NominalLatency is the time in which the queue would build up at the nominal arrivals.
	NominalLatency LatencyModel = "nominal"
	// WaitLatency is the age of the oldest waiting item at the end of the round.
	WaitLatency LatencyModel = "wait"
)

// Choices lists the models.
func (LatencyModel) Choices() []string { return []string{string(NominalLatency), string(WaitLatency)} }

// Varies reports whether a round's arrivals can differ from the nominal number.
func (l *LoadShape) Varies() bool {
	return l.Trace != nil || len(l.Bursts) > 0 || l.Wave != nil && l.Wave.Percent > 0 || l.NoisePercent > 0
}

// DefaultLatency gives a varying load the model that is right for it, unless the simulation names one. [Load] and [Parse] have done that.
func (s *Simulation) DefaultLatency() { s.fillLatency(WaitLatency) }

// UnmarshalJSON reads a simulation as etcd, a backup or a baseline holds it, where no model means nominal.
// What a user writes is read by [Load] or [Parse].
func (s *Simulation) UnmarshalJSON(text []byte) error {
	type stored Simulation

	err := json.Unmarshal(text, (*stored)(s))
	s.fillLatency(NominalLatency)

	return err
}

func (s *Simulation) fillLatency(model LatencyModel) {
	if s.Latency == "" && s.Load.Varies() {
		s.Latency = model
	}
}
