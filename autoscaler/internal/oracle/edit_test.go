package oracle

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/kubetest"
)

// testEdits tunes each manifest at random, and compares what the API server then holds, as autoscaling/v2, with the tuned settings.
func testEdits(t *testing.T, cluster *kubetest.Cluster, scenarios []scenario) {
	var edited []string

	meant := map[string]*autoscaler.Autoscaler{}

	for i, s := range scenarios[:60] {
		s.name += "-edited"
		from := parse(t, s.manifest())[0]
		meant[s.name] = dice{rand.New(rand.NewPCG(0, uint64(i)))}.tuned(from)

		text, err := autoscaler.Edit([]byte(s.manifest()), from, meant[s.name])
		must(t, err)

		edited = append(edited, string(text))
	}

	cluster.Apply(t, strings.Join(edited, "---\n"), "--validate=strict")

	for _, stored := range parse(t, cluster.Kubectl(t, "get", "horizontalpodautoscalers.v2.autoscaling", "--all-namespaces", "--output=yaml")) {
		if want := meant[stored.Namespace]; want != nil {
			if diff := cmp.Diff(want, stored, cmpopts.IgnoreFields(*want, "Line")); diff != "" {
				t.Errorf("%s (-meant +stored):\n%s", stored.Namespace, diff)
			}

			delete(meant, stored.Namespace)
		}
	}

	if len(meant) > 0 {
		t.Errorf("the server does not list %d of the HPAs", len(meant))
	}
}

func (d dice) tuned(from *autoscaler.Autoscaler) *autoscaler.Autoscaler {
	to := from.Clone()
	to.Min = d.between(1, to.Max)

	for i := range to.Metrics {
		m := &to.Metrics[i]
		if m.Target *= float64(d.between(50, 150)) / 100; m.TargetType == autoscaler.Utilization || m.Name == autoscaler.Memory {
			m.Target = math.Ceil(m.Target)
		} else {
			m.Target = math.Ceil(m.Target*1000) / 1000
		}
	}

	if to.Behavior == nil && d.oneIn(4) {
		return to
	} else if to.Behavior == nil {
		to.Behavior = autoscaler.DefaultBehavior()
	}

	for _, rules := range []*autoscaler.Rules{&to.Behavior.Up, &to.Behavior.Down} {
		if d.oneIn(2) {
			rules.Window = time.Duration(d.between(0, 3600)) * time.Second
		}

		if d.oneIn(2) {
			rules.Policies[0].Value = d.between(1, 200)
		}

		if d.oneIn(3) {
			rules.Policies = append(rules.Policies, autoscaler.Policy{Type: autoscaler.PodsPolicy, Value: d.between(1, 9), Period: time.Minute})
			rules.Select = autoscaler.SelectMin
		}
	}

	return to
}
