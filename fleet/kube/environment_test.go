package kube

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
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

	// So is one whose name comes before those that are stored.
	early := s.put(spec.KindPipeline, "0-early", "{ruleset: six, environment: db, interval: 2h}")
	wantSets(3, "10s")
	s.wantReady(early, `Refused: Pipeline "0-early": its interval is 2h`, "")

	half := s.put(spec.KindPipelineSet, "a", setInDB(4, "interval: 10s, feeds: b"))
	wantSets(3, "10s")
	s.wantReady(half, `Refused: PipelineSet "a": it has a count of 4`, "stays in force)")
}

// A cutKV loses its connection once its environment is marked as unfinished.
type cutKV struct {
	clientv3.KV

	scene *scene
}

func (c cutKV) Txn(ctx context.Context) clientv3.Txn {
	if c.scene.isUnfinished() {
		lost, cancel := context.WithCancel(ctx)
		cancel()

		return c.KV.Txn(lost)
	}

	return c.KV.Txn(ctx)
}

func (s *scene) isUnfinished() bool { return s.catalog().AwaitsApply("db") }

// putMembers creates the Environment db with so many Pipelines.
func (s *scene) putMembers(count int) (members []object) {
	s.put(spec.KindEnvironment, "db", "{}")

	for i := range count {
		members = append(members, s.put(spec.KindPipeline, fmt.Sprint("m", i), inDB))
	}

	return members
}

func (s *scene) finishesEnvironments() {
	cut, err := clientv3.New(clientv3.Config{Endpoints: s.client.Endpoints(), Logger: s.client.GetLogger()})
	s.must(err)

	defer cut.Close()

	cut.KV = cutKV{cut.KV, s}
	s.syncer.fleet, err = store.New(cut, "/"+s.Name())
	s.must(err)

	members := s.putMembers(200)
	s.sync()

	if !s.isUnfinished() {
		s.Fatal("the apply was not cut short")
	}

	// With the objects that were not stored goes all that differs.
	stored := storedIn(s.catalog())
	for _, member := range members {
		if _, found := stored[member.key()]; !found {
			delete(s.objects, member.key())
		}
	}

	s.syncer.fleet = s.fleet
	s.sync()

	if s.isUnfinished() {
		s.Error("the environment is still unfinished")
	}
}

func (s *scene) readsMembersTogether() {
	members := s.putMembers(store.MaxMembers)
	s.sync()

	r := &reporter{fleet: s.fleet, rosters: map[string]roster{}}
	_, err := r.read(s.Context(), members[0], time.Time{})
	s.must(err)

	// A read that came to the store now would fail.
	ended, cancel := context.WithCancel(s.Context())
	cancel()

	taken := func(at time.Time) { r.rosters["db"] = roster{at, r.rosters["db"].members} }
	taken(time.Now())

	if seen, err := r.read(ended, members[1], time.Time{}); err != nil || len(seen.conditions) == 0 {
		s.Errorf("another member has %+v (%v)", seen, err)
	}

	if _, err := r.read(ended, members[1], time.Now()); err == nil {
		s.Error("a member that has changed since was not read again")
	}

	taken(time.Now().Add(-time.Minute))

	if _, err := r.read(ended, members[1], time.Time{}); err == nil {
		s.Error("a member was not read again after a minute")
	}
}
