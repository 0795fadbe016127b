package autoscaler

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A Change is one setting that differs between two versions of an autoscaler.
type Change struct {
	Setting string `json:"setting"`
	From    string `json:"from"`
	To      string `json:"to"`
}

// An edit is a change, and where it goes in the manifest.
type edit struct {
	Change

	// A metric's target has that metric, and its index in the manifest.
	metric *Metric
	index  int
	// Any other setting has a path: beneath the behavior if inBehavior, and otherwise beneath the spec.
	inBehavior bool
	path       []string
	value      *yaml.Node
}

// Changes lists the settings in which to differs from from: those that [Edit] writes.
func Changes(from, to *Autoscaler) []Change {
	var changes []Change

	for _, e := range edits(from, to) {
		if e.Setting != "" {
			changes = append(changes, e.Change)
		}
	}

	return changes
}

func edits(from, to *Autoscaler) (list []edit) {
	minKey, maxKey := "minReplicas", "maxReplicas"
	if from.KEDA != nil {
		minKey, maxKey = "minReplicaCount", "maxReplicaCount"
	}

	bound := func(key string, from, to int64) {
		if from != to {
			list = append(list, edit{Change: Change{key, fmt.Sprint(from), fmt.Sprint(to)}, path: []string{key}, value: integer(to)})
		}
	}

	bound(minKey, from.Min, to.Min)
	bound(maxKey, from.Max, to.Max)

	for i := range min(len(from.Metrics), len(to.Metrics)) {
		if old, m := &from.Metrics[i], &to.Metrics[i]; thousandths(old.Target) != thousandths(m.Target) {
			index := i
			if from.KEDA != nil {
				index = from.TriggerIndex(i)
			}

			setting := strings.TrimSpace(m.Container+" "+m.Name) + " target"
			list = append(list, edit{Change: Change{setting, old.targetText(), m.targetText()}, metric: m, index: index})
		}
	}

	if to.Behavior == nil {
		return list
	}

	old := from.BehaviorOrDefault()
	behavior := append(old.Up.edits(&to.Behavior.Up, "scaleUp"), old.Down.edits(&to.Behavior.Down, "scaleDown")...)

	if from.Behavior == nil {
		list = append(list, edit{Change: Change{"behavior", "none", "set"}})

		// An empty behavior would do, but reads like a slip, and some tools drop it.
		if len(behavior) == 0 {
			behavior = []edit{{inBehavior: true, path: []string{"scaleDown", windowKey}, value: wholeSeconds(old.Down.Window)}}
		}
	}

	return append(list, behavior...)
}

const windowKey = "stabilizationWindowSeconds"

func (r *Rules) edits(to *Rules, direction string) (list []edit) {
	add := func(key, from, to string, value *yaml.Node) {
		if from != to {
			change := Change{direction + "." + key, from, to}
			list = append(list, edit{Change: change, inBehavior: true, path: []string{direction, key}, value: value})
		}
	}

	add(windowKey, wholeSeconds(r.Window).Value, wholeSeconds(to.Window).Value, wholeSeconds(to.Window))
	add("selectPolicy", string(r.Select), string(to.Select), scalar("!!str", string(to.Select)))
	add("tolerance", decimal(r.Tolerance), decimal(to.Tolerance), scalar("!!str", decimal(to.Tolerance)))
	add("policies", r.policiesText(), to.policiesText(), to.policiesNode())

	return list
}

func (r *Rules) policiesNode() *yaml.Node {
	policies := &yaml.Node{Kind: yaml.SequenceNode}

	for _, p := range r.Policies {
		policy := parsed("{type: %s, value: %d, periodSeconds: %d}", p.Type, p.Value, p.Period/time.Second)
		policies.Content = append(policies.Content, policy)
	}

	return policies
}

func (r *Rules) policiesText() string {
	texts := make([]string, len(r.Policies))
	for i, p := range r.Policies {
		texts[i] = p.String()
	}

	return strings.Join(texts, ", ")
}

// String gives the policy as "4 pods per 15 s" or "100% per 15 s".
func (p Policy) String() string {
	unit := " pods"
	if p.Type == PercentPolicy {
		unit = "%"
	} else if p.Value == 1 {
		unit = " pod"
	}

	return fmt.Sprintf("%d%s per %v s", p.Value, unit, p.Period.Seconds())
}

// targetText gives the target as people write it: 70%, 500m, 2Gi or 12.5.
func (m *Metric) targetText() string {
	switch {
	case m.TargetType == Utilization:
		return decimal(m.Target) + "%"
	case m.Kind != Resource:
		return decimal(m.Target)
	default:
		return m.quantity()
	}
}

// quantity gives the target in Kubernetes's notation.
func (m *Metric) quantity() string {
	if m.IsResource(Memory) {
		return resource.NewMilliQuantity(thousandths(m.Target), resource.BinarySI).String()
	}

	if n := thousandths(m.Target); n%1000 != 0 {
		return fmt.Sprint(n, "m")
	}

	return decimal(m.Target)
}

func thousandths(x float64) int64 { return int64(math.Round(x * 1000)) }

func decimal(x float64) string {
	return strconv.FormatFloat(float64(thousandths(x))/1000, 'f', -1, 64)
}

func integer(n int64) *yaml.Node { return scalar("!!int", strconv.FormatInt(n, 10)) }

func wholeSeconds(d time.Duration) *yaml.Node { return integer(int64(d / time.Second)) }
