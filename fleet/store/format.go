package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// The formats of the stored data. A fleet stays in the first until a document needs the second, so that
// nodes of the first release can run beside newer ones. Its format never falls.
const (
	firstFormat  = 1
	secondFormat = 2
	newestFormat = secondFormat
)

// formatsFolder holds, for each member, the newest format that it reads. A member without a key reads only the first.
const formatsFolder = leaderFolder + "formats/"

func (s *Store) announceFormat(ctx context.Context, member leader.MemberID) error {
	_, err := s.do(ctx, clientv3.OpPut(s.prefix+formatsFolder+member.String(), strconv.Itoa(newestFormat), clientv3.WithLease(clientv3.LeaseID(member))))

	return err
}

// A formatRaise is the permission to write a newer format, as long as its conditions hold. The zero value raises nothing.
type formatRaise struct {
	format     int
	conditions []clientv3.Cmp
}

// planFormat has the catalog's next write raise the format if the documents need that.
func (c *Catalog) planFormat(ctx context.Context, documents *spec.Documents) (err error) {
	if c.header.Format >= secondFormat {
		return nil
	}

	if reason := needsFormat2(documents); reason != "" {
		c.raise, err = c.store.prepareRaise(ctx, secondFormat, reason)
	}

	return err
}

// prepareRaise refuses while a member cannot read the format, which is needed for the reason given.
func (s *Store) prepareRaise(ctx context.Context, format int, reason string) (formatRaise, error) {
	// A node that is joining names its format just after it has become a member.
	const looks, pause = 5, 200 * time.Millisecond

	for look := 1; ; look++ {
		behind, revision, err := s.membersBelow(ctx, format)

		switch {
		case err != nil:
			return formatRaise{}, fmt.Errorf("read the members' formats: %w", err)
		case len(behind) == 0:
			noneJoined := clientv3.Compare(clientv3.CreateRevision(s.prefix+leaderFolder+"members/"), "<", revision+1).WithPrefix()

			return formatRaise{format: format, conditions: []clientv3.Cmp{noneJoined}}, nil
		case look == looks:
			return formatRaise{}, refusef("%s, which needs storage format %d, and these nodes cannot read that: %s; upgrade or stop them first",
				reason, format, strings.Join(behind, ", "))
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return formatRaise{}, ctx.Err()
		}
	}
}

// membersBelow returns the names of the members that cannot read a format, and the revision at which that held.
func (s *Store) membersBelow(ctx context.Context, format int) (names []string, revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	response, err := s.client.Get(ctx, s.prefix+formatsFolder, clientv3.WithPrefix())
	if err != nil {
		return nil, 0, err
	}

	reads := make(map[string]int, len(response.Kvs))
	for _, kv := range response.Kvs {
		reads[strings.TrimPrefix(string(kv.Key), s.prefix+formatsFolder)], _ = strconv.Atoi(string(kv.Value))
	}

	observer, err := leader.Observe(ctx, s.client, s.prefix+leaderFolder, response.Header.Revision)
	if err != nil {
		return nil, 0, err
	}

	for _, member := range observer.Members() {
		if reads[member.ID.String()] < format {
			names = append(names, member.Name)
		}
	}

	return names, response.Header.Revision, nil
}

// needsFormat2 names a document that a node of format 1 would run wrongly, and why. It returns "" if there is none.
func needsFormat2(documents *spec.Documents) string {
	reason := func(h *spec.Header, what string) string {
		return fmt.Sprintf("%s %q uses %s", h.Kind, h.Metadata.Name, what)
	}

	for i := range documents.Rulesets {
		if what := newInRuleset(&documents.Rulesets[i]); what != "" {
			return reason(&documents.Rulesets[i].Header, what)
		}
	}

	for i := range documents.Sets {
		if what := newInSet(&documents.Sets[i].Spec); what != "" {
			return reason(&documents.Sets[i].Header, what)
		}
	}

	for i := range documents.Pipelines {
		if what := newInPipeline(&documents.Pipelines[i].Spec); what != "" {
			return reason(&documents.Pipelines[i].Header, what)
		}
	}

	return ""
}

func newInRuleset(ruleset *spec.Ruleset) string {
	compiled, err := ruleset.Compile()
	if err != nil {
		return "" // no node can run it
	}

	if compiled.Extended() {
		return "params, values, windows, has(), the time or a declared type"
	}

	for i, field := range spec.Schema().Fields {
		if i < spec.FieldReady {
			continue
		}

		paced := func(read controller.Read) bool { return read.Field == field.Name }
		if compiled.Names(i) || slices.ContainsFunc(ruleset.Spec.Reads, paced) {
			return field.Name
		}
	}

	return ""
}

func newInSet(set *spec.PipelineSetSpec) string {
	switch {
	case set.Canary != nil:
		return "canary"
	case set.Vary.TraceShift != nil:
		return "vary.traceShift"
	case set.Vary.TracePercent != nil:
		return "vary.tracePercent"
	default:
		return newInPipeline(&set.Template.Spec)
	}
}

// newInPipeline passes over what changes no round and no series: workerPrice, and a default that is written out.
func newInPipeline(p *spec.PipelineSpec) string {
	s, trace := &p.Simulation, p.Simulation.Load.Trace
	if trace == nil {
		trace = &spec.Trace{}
	}

	for _, setting := range []struct {
		name string
		used bool
	}{
		{"export", len(p.Export) > 0},
		{"simulation.roundLength", s.RoundsPerDay() != spec.RoundsPerDay},
		{"simulation.startup", s.Startup != 0},
		{"simulation.initial.workers", s.Initial.Workers != nil},
		{"simulation.latency", s.Latency == spec.WaitLatency},
		{"simulation.queueLimit", s.QueueLimit != nil},
		{"simulation.metricDelay", s.MetricDelay != 0},
		{"simulation.currentArrivals", s.CurrentArrivals},
		{"simulation.signals", len(s.Signals) > 0},
		{"an incident of kind metricOutage", slices.ContainsFunc(s.Incidents, func(i spec.Incident) bool { return i.Kind == spec.MetricOutage })},
		{"trace.per", trace.Per != 0},
		{"trace.shift", trace.Shift != 0},
		{"trace.percent", trace.Percent != 0 && trace.Percent != 100},
		{"a trace with gaps as outages", len(trace.Missing) > 0},
	} {
		if setting.used {
			return setting.name
		}
	}

	return ""
}
