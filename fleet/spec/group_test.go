package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/fleet/spec"
)

func environmentText(name, limits string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: %s}, spec: {%s}}", name, limits)
}

func memberText(name, keys string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: %s}, spec: {ruleset: six, %s}}", name, keys)
}

func membersText(name string, count int, keys string) string {
	return fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: %s}, "+
		"spec: {count: %d, template: {spec: {ruleset: six, %s}}}}", name, count, keys)
}

func groupsOf(documents ...string) ([]*spec.Group, error) {
	docs, err := spec.Parse("f", []byte(strings.Join(documents, "\n---\n")))
	if err != nil {
		return nil, err
	}

	return docs.Groups()
}

func TestMembersComeInOrderAndAsTheyRun(t *testing.T) {
	groups, err := groupsOf(
		memberText("z", "environment: e, simulation: {latency: nominal}"),
		membersText("b", 11, "environment: e, feeds: z, simulation: {maintenance: [{from: 1, to: 2}]}"),
		memberText("lone", ""),
		membersText("a", 11, "environment: e, feeds: b"),
		memberText("a-x", "environment: e, feeds: b-3"),
		membersText("empty", 0, "environment: e, interval: 1s, feeds: nothing"),
		environmentText("e", "maintenance: [{from: 7, to: 8}]"), environmentText("unused", ""))
	if err != nil || len(groups) != 1 {
		t.Fatalf("%d groups, %v", len(groups), err)
	}

	var got []string

	members := groups[0].Members()

	for _, i := range []int{2, 10, 11, 12, 22, 23} {
		m := members[i]
		got = append(got, fmt.Sprint(groups[0].Index(m.Metadata.Name), " ", m.Metadata.Name, ">", m.Spec.Feeds, " ",
			m.Spec.Simulation.Latency, m.Spec.Simulation.Maintenance))
	}

	want := []string{
		"2 a-2>b-2 [{7 8 0}]", "10 a-10>b-10 [{7 8 0}]", "11 a-x>b-3 [{7 8 0}]",
		"12 b-0>z wait[{1 2 0} {7 8 0}]", "22 b-10>z wait[{1 2 0} {7 8 0}]", "23 z> nominal[{7 8 0}]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("members (-want +got):\n%s", diff)
	}

	stages := []spec.Stage{{"a", "b", 0, 11}, {"a-x", "b", 11, 1}, {"b", "z", 12, 11}, {"z", "", 23, 1}}
	if diff := cmp.Diff(stages, groups[0].Stages()); diff != "" {
		t.Errorf("stages (-want +got):\n%s", diff)
	}
}

func TestAFaultyEnvironmentIsRefusedWithItsCause(t *testing.T) {
	e, a := environmentText("database", ""), memberText("a", "environment: database")
	in := func(keys string) string { return "environment: database, " + keys }

	long := []string{e, memberText("m100", in(""))}
	for i := range 100 {
		long = append(long, memberText(fmt.Sprint("m", i), in(fmt.Sprint("feeds: m", i+1))))
	}

	for want, documents := range map[string][]string{
		`"m0": it begins a chain that is past the limit of 100 stages`:             long,
		`f:1: Pipeline "a": unknown environment "database"; give its Environment`:  {a},
		`f:3: Pipeline "a": unknown environment "databse"; did you mean database?`: {e, memberText("a", "environment: databse")},
		`f:5: Pipeline "b": its interval is 1s, but that of Pipeline "a" is 15s`:   {e, a, memberText("b", in("interval: 1s"))},
		`its simulation.roundLength is 15s, but that of Pipeline "a" is 1m`:        {e, a, memberText("b", in("simulation: {roundLength: 15s}"))},
		`its simulation.rounds is 9, but that of Pipeline "a" is not set`:          {e, a, membersText("b", 2, in("simulation: {rounds: 9}"))},
		`it feeds "lone", which is no pipeline or set of environment "database"`:   {e, a, memberText("lone", ""), memberText("b", in("feeds: lone"))},
		`it feeds "s-2", which is no pipeline or set`:                              {e, membersText("s", 2, in("")), memberText("b", in("feeds: s-2"))},
		`it feeds "x", but environment "database" has no other`:                    {e, memberText("b", in("feeds: x"))},
		`it has a count of 3 and feeds PipelineSet "s", whose count is 2`:          {e, membersText("s", 2, in("")), membersText("b", 3, in("feeds: s"))},
		`whose count is 0`:                                      {e, membersText("s", 0, in("")), memberText("b", in("feeds: s"))},
		`the name of both a pipeline and a set`:                 {e, a, membersText("a", 1, in("")), memberText("b", in("feeds: a"))},
		`what it feeds to "b" comes back to it`:                 {e, memberText("b", in("feeds: b"))},
		`what it feeds to "c" comes back to it`:                 {e, memberText("a", in("feeds: b")), memberText("b", in("feeds: c")), memberText("c", in("feeds: b"))},
		`has 100001 members, which is past the limit of 100000`: {e, a, membersText("s", 100_000, in(""))},
		`only a member of an environment can feed another`:      {memberText("b", "feeds: a")},
		`spec.simulation.arrivals: 0 is out of range`:           {memberText("b", "simulation: {arrivals: 0}")},
		`nominal divides the queue by the arrivals`:             {e, memberText("b", in("simulation: {arrivals: 0, latency: nominal}"))},
		`spec.capacity: 0 is out of range`:                      {environmentText("e", "capacity: 0")},
		`the window ends (to: 1) before it starts`:              {environmentText("e", "maintenance: [{from: 2, to: 1}]")},
	} {
		if _, err := groupsOf(documents...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q in it", err, want)
		}
	}
}

func TestAnotherProgramsEnvironmentIsSkipped(t *testing.T) {
	docs, err := spec.Parse("f", []byte(memberText("a", "")+"\n---\n{apiVersion: fission.io/v1, kind: Environment, metadata: {name: go}}"))
	if err != nil || len(docs.Environments) > 0 || len(docs.Warnings()) != 1 {
		t.Errorf("got %+v, %v; want a warning and no environment", docs, err)
	}
}
