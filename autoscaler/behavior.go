package autoscaler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/controller"
)

const change = "values.desired - values.current"

// writeOlderAlgorithm is the path from proposal to replicas of a manifest with no behavior.
func (w *writer) writeOlderAlgorithm() {
	down := w.writeWindow("down", DefaultDownWindow, "The controller's --horizontal-pod-autoscaler-downscale-stabilization, in seconds.")

	w.value("wish", "With no behavior, the largest recent proposal wins, even one above the present replicas.",
		"has(values.proposal)", "%s.max", down)
	w.value("allowed", "Each sync may double the replicas, or go to 4.", "",
		"has(values.wish) ? math.least(values.wish, math.greatest(2 * values.current, 4)) : values.current")
	w.writeDesired()

	w.scale("The HPA's changes.", scaleRule("scale-up", ">"), "values.desired")
	w.scale("", scaleRule("scale-down", "<"), "values.desired")
}

func scaleRule(name, comparison string) controller.Rule {
	return controller.Rule{Name: name, When: expression("values.desired %s values.current", comparison)}
}

func (w *writer) writeWindow(direction string, length time.Duration, comment string) string {
	seconds := controller.Int(int64(length / time.Second))

	// Without a behavior the window is the cluster's, and no search should move it.
	low, high := controller.Int(0), controller.Int(int64(maxWindow/time.Second))
	if w.a.Behavior == nil {
		low, high = controller.Value{}, controller.Value{}
	}

	param := w.rangedParam(direction+"Window", comment, seconds, low, high)

	return w.window("Recent proposals. The controller begins with the replicas that it finds.",
		controller.Window{Name: direction, Seconds: controller.Expression(param), Of: "values.proposal", Seed: "values.current"})
}

func (w *writer) writeDesired() {
	when := "values.current > 0 || params.minReplicas == 0"
	if w.a.KEDA != nil {
		when = "values.current > 0 && !has(values.kedaSets)"
	}

	w.value("desired", "The HPA leaves alone a workload that something else has scaled to 0.", when,
		"math.least(math.greatest(values.allowed, %s), params.maxReplicas)", w.floor)
}

// A direction is one half of a behavior as the ruleset has it.
type direction struct {
	*Rules

	name string
	up   bool
	rule controller.Rule
	// slots is the length of the controller's list of this direction's changes, or 0 if the ruleset needs none.
	slots int
}

func (w *writer) writeBehavior() {
	up := &direction{Rules: &w.a.Behavior.Up, name: "up", up: true, rule: scaleRule("scale-up", ">")}
	down := &direction{Rules: &w.a.Behavior.Down, name: "down", rule: scaleRule("scale-down", "<")}

	for _, d := range []*direction{up, down} {
		d.rule.Record = make(map[string]controller.Expression)
	}

	if slots := listLength(up.Rules, down.Rules, w.options.syncPeriod()); slots <= maxSlots {
		up.slots = slots
	}

	if slots := listLength(down.Rules, up.Rules, w.options.syncPeriod()); slots <= maxSlots {
		down.slots = slots
	}

	w.value("wish", "Go up only as far as all recent proposals agree, and down likewise.", "has(values.proposal)",
		"math.least(math.greatest(values.current, %s.min), %s.max)",
		w.writeWindow("up", up.Window, "The stabilization windows, in seconds."), w.writeWindow("down", down.Window, ""))

	w.writePolicies(up, down)
	w.writePolicies(down, up)
	w.value("allowed", "A policy never pushes the replicas the other way.", "",
		"has(values.upLimit) ? math.least(values.wish, math.greatest(values.upLimit, values.current))\n"+
			": has(values.downLimit) ? math.greatest(values.wish, math.least(values.downLimit, values.current))\n: values.current")
	w.writeDesired()

	w.writeSlots(up)
	w.writeSlots(down)
	w.scale("The HPA's changes, which its policies count.", up.rule, "values.desired")
	w.scale("", down.rule, "values.desired")
}

// writePolicies adds values.upLimit or values.downLimit, which exists only in a sync that wishes to go that way.
func (w *writer) writePolicies(d, other *direction) {
	comparison, sign, most, least := "<", "-", "math.least", "math.greatest"
	if d.up {
		comparison, sign, most, least = ">", "+", least, most
	}

	when := "values.wish " + comparison + " values.current"

	if d.Select == SelectDisabled {
		w.value(d.name+"Limit", "selectPolicy is Disabled.", when, "values.current")

		return
	}

	limits := make([]string, len(d.Policies))

	for i, policy := range d.Policies {
		name := d.policyName(i)
		value := w.param(name, fmt.Sprintf("Scale %s by at most this many %s per params.period%s.",
			d.name, strings.ToLower(string(policy.Type)), w.periodSuffix(policy.Period)), controller.Int(policy.Value))
		period, changes := w.writeChanges(d, other, policy.Period)
		base := fmt.Sprintf("values.current - %s.sum", changes)

		for slot := 1; slot <= other.slots; slot++ {
			base += fmt.Sprintf("\n  - (time.now - memory.%sAt < %s ? memory.%[1]s : 0)", other.slotName(slot), period)
		}

		switch {
		case policy.Type == PodsPolicy:
			limits[i] = fmt.Sprintf("%s %s %s", base, sign, value)
		case d.up:
			limits[i] = fmt.Sprintf("int(math.ceil(double(%s) * (1.0 + double(%s) / 100.0)))", base, value)
		default:
			limits[i] = fmt.Sprintf("int(double(%s) * (1.0 - double(%s) / 100.0))", base, value)
		}
	}

	if d.Select == SelectMin {
		most = least
	}

	w.value(d.name+"Limit", fmt.Sprintf("Each policy starts from the replicas at the start of its period. selectPolicy is %s.", d.Select),
		when, "%s", call(most, limits))
}

// periodSuffix numbers the distinct periods of the behavior, from the second on.
func (w *writer) periodSuffix(period time.Duration) string {
	var earlier []time.Duration

	for _, policy := range slices.Concat(w.a.Behavior.Up.Policies, w.a.Behavior.Down.Policies) {
		if policy.Period == period {
			break
		}

		if !slices.Contains(earlier, policy.Period) {
			earlier = append(earlier, policy.Period)
		}
	}

	if len(earlier) == 0 {
		return ""
	}

	return fmt.Sprint(len(earlier) + 1)
}

func (w *writer) periodParam(period time.Duration) string {
	return w.secondsParam("period"+w.periodSuffix(period), "In seconds.", period)
}

// writeChanges returns a period's param, and the window of the changes that d's policies count in it.
// Policies with equal periods share a window, since windows are much of the cost of a sync.
func (w *writer) writeChanges(d, other *direction, period time.Duration) (param, window string) {
	param, name := w.periodParam(period), d.name+"Changes"+w.periodSuffix(period)

	if other.slots == 0 {
		name = "changes" + w.periodSuffix(period)
		other.rule.Record[name] = change
	}

	d.rule.Record[name] = change

	if !slices.ContainsFunc(w.Ruleset.Spec.Windows, func(window controller.Window) bool { return window.Name == name }) {
		w.window("Changes of the replicas within a policy's period.", controller.Window{Name: name, Seconds: controller.Expression(param)})
	}

	return param, "windows." + name
}

// policyName is upPods or downPercent, with a number if an earlier policy has the same type.
func (d *direction) policyName(i int) string {
	name := d.name + string(d.Policies[i].Type)
	if slices.ContainsFunc(d.Policies[:i], func(p Policy) bool { return p.Type == d.Policies[i].Type }) {
		return fmt.Sprint(name, i+1)
	}

	return name
}

func (d *direction) slotName(slot int) string { return fmt.Sprint(d.name, "Change", slot) }

func (r *Rules) longestPeriod() (longest time.Duration) {
	for _, p := range r.Policies {
		longest = max(longest, p.Period)
	}

	return longest
}

// maxSlots keeps a ruleset readable. With a longer list, the policies count every change in their period.
const maxSlots = 8

// listLength returns how many changes of one direction the controller can hold
// at once, or 0 if it never overwrites one that the other direction would count.
func listLength(own, other *Rules, sync time.Duration) int {
	if other.Select == SelectDisabled || other.longestPeriod() <= max(own.longestPeriod(), sync) {
		return 0
	}

	return int((own.longestPeriod() + sync - 1) / sync)
}

// writeSlots copies the controller's list of changes. A new change overwrites the
// last entry that is older than its own direction's periods, although the other
// direction's longer period would still have counted that entry.
func (w *writer) writeSlots(d *direction) {
	if d.slots == 0 {
		return
	}

	d.rule.Set = make(map[string]controller.Expression)

	var periods, reused, unused []string

	for _, policy := range d.Policies {
		if period := w.periodParam(policy.Period); !slices.Contains(periods, period) {
			periods = append(periods, period)
		}
	}

	longest := strings.ReplaceAll(call("math.greatest", periods), "\n  ", "")
	comment := fmt.Sprintf("The controller's list of changes %s, which the other direction's policies count. "+
		"It reuses an entry that is older than the scale-%[1]s periods. With those periods and syncs every %v s, its length is %d.",
		d.name, w.options.syncPeriod().Seconds(), d.slots)

	for slot := 1; slot <= d.slots; slot++ {
		name := d.slotName(slot)
		size, at := w.cell(name, comment, 0, ""), w.cell(name+"At", "", 0, "")
		comment = ""

		if d.slots == 1 {
			d.rule.Set[name], d.rule.Set[name+"At"] = change, "time.now"

			return
		}

		d.rule.Set[name] = expression("values.%sEntry == %d ? %s : %s", d.name, slot, change, size)
		d.rule.Set[name+"At"] = expression("values.%sEntry == %d ? time.now : %s", d.name, slot, at)
		reused = append(reused, fmt.Sprintf("%s != 0 && time.now - %s >= %s ? %d", size, at, longest, slot))
		unused = append(unused, fmt.Sprintf("%s == 0 ? %d", size, slot))
	}

	slices.Reverse(reused)

	w.value(d.name+"Entry", "The entry of the list that this change takes: the last that is old enough, or else the first that is unused.",
		string(d.rule.When), "%s\n: %d", strings.Join(append(reused, unused[:d.slots-1]...), "\n: "), d.slots)
}
