package kube

import (
	"fmt"

	"github.com/watchbill/watchbill/fleet/spec"
)

const inDB = "{ruleset: six, environment: db}"

func setInDB(count int, more string) string {
	return fmt.Sprintf("{count: %d, template: {spec: {ruleset: six, environment: db, %s}}}", count, more)
}

func (s *scene) waitsForEnvironments() {
	member := s.put(spec.KindPipeline, "member", inDB)
	s.wantStored()
	s.wantReady(member, `EnvironmentNotReady: there is no Environment "db"`, "")

	s.put(spec.KindEnvironment, "db", "{maintenance: [{from: 9, to: 1}]}")
	s.wantStored()
	s.wantReady(member, `EnvironmentNotReady: Environment "db": spec.maintenance`, "")

	db := s.put(spec.KindEnvironment, "db", "{workerQuota: 10}")
	s.wantStored("db:", "member:six")

	// An environment that is being deleted keeps its members running, and takes no new ones.
	s.beginDeleting(db)
	late := s.put(spec.KindPipeline, "late", inDB)
	s.wantStored("db:", "member:six")
	s.wantReady(db, `InUse: Environment "db" is in use by Pipeline "member"`, "")
	s.wantReady(late, `EnvironmentNotReady: Environment "db" is being deleted`, "")

	s.put(spec.KindPipeline, "member", underSix)
	s.wantStored("member:six")

	if !s.mayGo(db) {
		s.Error("the Environment stays after its last member has left")
	}
}

func (s *scene) keepsWhatIsFed() {
	s.put(spec.KindEnvironment, "db", "{}")
	first := s.put(spec.KindPipeline, "first", "{ruleset: six, environment: db, feeds: second}")
	s.wantStored("db:")
	s.wantReady(first, `Refused: Pipeline "first": it feeds "second"`, "")

	second := s.put(spec.KindPipeline, "second", inDB)
	s.wantStored("db:", "first:six", "second:six")

	s.beginDeleting(second)
	s.wantStored("db:", "first:six", "second:six")
	s.wantReady(second, `InUse: Pipeline "second" is in use: it is fed by Pipeline "first"`, "")

	clear(s.objects)
	s.wantStored()
}

// Each change below is refused by itself, and comes a pass after the one before. Other members are refused all along.
func (s *scene) storesTiedChangesTogether() {
	wantSets := func(count int, interval string) {
		s.Helper()
		s.wantStored("db:", "a:six", "b:six", "c:six")

		for _, set := range s.catalog().Sets() {
			if set.Spec.Count != count || set.Spec.Template.Spec.Interval.String() != interval {
				s.Errorf("%s has %d members every %s, want %d every %s", set.Metadata.Name, set.Spec.Count, set.Spec.Template.Spec.Interval, count, interval)
			}
		}
	}

	chain := [][2]string{{"a", "feeds: b"}, {"b", "feeds: c"}, {"c", "workers: 4"}}
	change := func(count int, interval string) {
		for _, stage := range chain {
			s.sync()
			s.put(spec.KindPipelineSet, stage[0], setInDB(count, "interval: "+interval+", "+stage[1]))
		}
	}

	s.put(spec.KindEnvironment, "db", "{}")
	change(2, "5s")
	wantSets(2, "5s")

	s.put(spec.KindPipeline, "nowhere", "{ruleset: six, environment: db, interval: 5s, feeds: nothing}")
	slow := s.put(spec.KindPipeline, "slow", "{ruleset: six, environment: db, interval: 1h}")

	change(3, "5s")
	wantSets(3, "5s")

	change(3, "10s")
	wantSets(3, "10s")
	s.wantReady(slow, `Refused: Pipeline "slow": its interval is 1h`, "")

	half := s.put(spec.KindPipelineSet, "a", setInDB(4, "interval: 10s, feeds: b"))
	wantSets(3, "10s")
	s.wantReady(half, `Refused: PipelineSet "a": it has a count of 4`, "stays in force)")
}
