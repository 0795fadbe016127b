package kube

import (
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
)

func (s *scene) keepsLatency() {
	const wave = "load: {wave: {percent: 50}}"

	put := func(count int, simulation string) {
		template := fmt.Sprintf("{ruleset: six, simulation: {%s}}", simulation)
		s.put(spec.KindPipeline, "p", template)
		s.put(spec.KindPipelineSet, "set", fmt.Sprintf("{count: %d, template: {spec: %s}}", count, template))
	}

	want := func(when string, model spec.LatencyModel) {
		s.Helper()
		s.syncer.goals = nil // as after a restart
		s.wantStored("p:six", "set:six")

		for k, d := range storedIn(s.catalog()) {
			if d.pipeline != nil && d.pipeline.Simulation.Latency != model {
				s.Errorf("%s, %s has the latency %q, want %q", when, k.name, d.pipeline.Simulation.Latency, model)
			}
		}
	}

	put(2, wave)
	want("when new", spec.WaitLatency)

	s.storeWithoutLatency()
	serial := s.catalog().Serial()
	want("when stored without one", spec.NominalLatency)

	if s.catalog().Serial() != serial {
		s.Error("documents were written although no object had changed")
	}

	put(3, wave+", startup: 1m")
	want("after an edit", spec.NominalLatency)
	want("at the next start", spec.NominalLatency)

	put(3, wave+", latency: wait")
	want("when it asks for wait", spec.WaitLatency)

	put(3, wave+", latency: nominal")
	want("when it asks for nominal", spec.NominalLatency)

	put(3, wave)
	want("when it stops asking", spec.WaitLatency)

	put(3, "")
	want("under a constant load", "")

	put(3, wave)
	want("when the load begins to vary", spec.WaitLatency)
}

// storeWithoutLatency leaves the documents as the operator of 6901f4e stores them.
func (s *scene) storeWithoutLatency() {
	stored, err := s.client.Get(s.Context(), "/"+s.Name()+"/_documents/", clientv3.WithPrefix())
	s.must(err)

	for _, kv := range stored.Kvs {
		_, err := s.client.Put(s.Context(), string(kv.Key), strings.Replace(string(kv.Value), `,"latency":"wait"`, "", 1))
		s.must(err)
	}
}
