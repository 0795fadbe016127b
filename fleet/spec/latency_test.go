package spec_test

import (
	"encoding/json"
	"testing"

	"github.com/watchbill/watchbill/fleet/spec"
)

func TestTheModelOfLatencyFollowsTheLoad(t *testing.T) {
	const wait, nominal = spec.WaitLatency, spec.NominalLatency

	for _, test := range []struct {
		simulation      string
		written, stored spec.LatencyModel
	}{
		{`{}`, "", ""},
		{`{"load": {"wave": {"percent": 0}}, "signals": [{"values": [1, 2]}]}`, "", ""},
		{`{"load": {"wave": {"percent": 10}}}`, wait, nominal},
		{`{"load": {"bursts": [{"from": 1, "to": 2, "percent": 0}]}}`, wait, nominal},
		{`{"load": {"noisePercent": 1}}`, wait, nominal},
		{`{"load": {"trace": {"values": [7]}}}`, wait, nominal},
		{`{"load": {"noisePercent": 1}, "latency": "nominal"}`, nominal, nominal},
		{`{"load": {"noisePercent": 1}, "latency": "wait"}`, wait, wait},
	} {
		template := "{ruleset: five, simulation: " + test.simulation + "}"
		docs := parse(t, header("Pipeline", "p")+"  "+template+"\n---\n"+
			header("PipelineSet", "s")+"  {count: 1, vary: {arrivals: {min: 5, max: 9}}, template: {spec: "+template+"}}")

		for i := range docs.Len() {
			if p := docs.Pipeline(i); p.Spec.Simulation.Latency != test.written {
				t.Errorf("%s gives %s the latency %q, want %q", test.simulation, p.Metadata.Name, p.Spec.Simulation.Latency, test.written)
			}
		}

		var stored spec.Simulation
		if err := json.Unmarshal([]byte(test.simulation), &stored); err != nil || stored.Latency != test.stored {
			t.Errorf("%s, if stored, has the latency %q, want %q; %v", test.simulation, stored.Latency, test.stored, err)
		}
	}
}
