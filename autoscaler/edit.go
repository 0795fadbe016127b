package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// Edit returns file, the contents of the file that from was read from, with
// the [Changes] that lead to to. Every other byte stays: comments, order,
// quoting, line endings and other documents. It reads its result back, and
// fails unless that says exactly what to does and changes nothing else.
func Edit(file []byte, from, to *Autoscaler) ([]byte, error) {
	if err := to.Validate(); err != nil {
		return nil, err
	}

	edited, err := editText(file, func(text []byte, before []*yaml.Node) ([]byte, error) {
		index := slices.IndexFunc(before, func(node *yaml.Node) bool { return node.Line == from.Line && says(node, from) })
		if index < 0 {
			return nil, errors.New("the file has changed since it was read")
		}

		e := &editor{text: text, index: index, node: before[index]}
		if err := e.applyAll(edits(from, to), to.Behavior); err != nil {
			return nil, err
		}

		return e.text, e.verify(before, func(node *yaml.Node) bool { return says(node, to) })
	})
	if err != nil {
		return nil, from.Blame(fmt.Errorf("write its settings: %w", err))
	}

	return edited, nil
}

// editText gives change the file as UTF-8 and as documents, and returns the result in the file's own encoding and form.
func editText(file []byte, change func(text []byte, documents []*yaml.Node) ([]byte, error)) ([]byte, error) {
	charset := input.EncodingOf(file)

	text, err := charset.NewDecoder().Bytes(file)
	if err != nil {
		return nil, err
	}

	text, err = yamlfile.Edit(text, func(text []byte) ([]byte, error) {
		before, err := documents(text)
		if err != nil {
			return nil, err
		}

		return change(text, before)
	})
	if err != nil {
		return nil, err
	}

	return charset.NewEncoder().Bytes(text)
}

func documents(text []byte) (nodes []*yaml.Node, err error) {
	for node, fault := range yamlfile.Documents(text) {
		if fault != nil {
			return nil, fmt.Errorf("line %d: %w", fault.Line, fault)
		}

		nodes = append(nodes, node)
	}

	return nodes, nil
}

// says reports whether node is a's manifest, with a's settings.
func says(node *yaml.Node, a *Autoscaler) bool {
	m := newManifests()
	m.add(a.File, node)

	if len(m.Autoscalers) == 0 {
		return false
	}

	read := m.Autoscalers[0]

	return read.Kind == a.Kind && read.Name == a.Name && len(read.Metrics) == len(a.Metrics) &&
		(read.Behavior == nil) == (a.Behavior == nil) && len(edits(read, a)) == 0
}

// An editor changes one document of a text, and parses the text again after each change.
type editor struct {
	text []byte
	// node is the document, and index its place among those of the text.
	node  *yaml.Node
	index int
}

func (e *editor) version() string { return root(e.node).get("apiVersion").text() }

func (e *editor) isKEDA() bool { return root(e.node).get("kind").text() == string(KindScaledObject) }

// verify catches what an anchor carries to other places, and any change that Edit does not write.
func (e *editor) verify(before []*yaml.Node, isAsMeant func(*yaml.Node) bool) error {
	after, err := documents(e.text)
	if err != nil || len(after) != len(before) || !isAsMeant(after[e.index]) {
		return errors.New("the edited file would not say what was meant, as when a YAML anchor shares a value; change it by hand")
	}

	for i := range before {
		var was, is any
		if i != e.index && before[i].Decode(&was) == nil && after[i].Decode(&is) == nil && !reflect.DeepEqual(was, is) {
			return errShared
		}
	}

	return nil
}

func (e *editor) applyAll(changes []edit, behavior *Behavior) error {
	for _, change := range changes {
		if err := e.apply(change); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(change.Setting, "behavior"), err)
		}
	}

	return e.completeAnnotation(behavior)
}

func (e *editor) apply(change edit) error {
	switch {
	case change.metric != nil:
		return e.setTarget(change.metric, change.index)
	case change.value == nil:
		return nil
	case change.inBehavior:
		return e.setInList(e.behavior().to(change.path...), change.value)
	default:
		return e.set(inSpec(change.path...), change.value)
	}
}

func (e *editor) behavior() place {
	switch {
	case e.isKEDA():
		return inSpec("advanced", "horizontalPodAutoscalerConfig", "behavior")
	case e.version() == apiV1, e.version() == apiV2beta1:
		return place{annotation: behaviorAnnotation}
	default:
		return inSpec("behavior")
	}
}

// completeAnnotation writes out the policies of each direction that a behavior's annotation
// names. The API server fills in no defaults there, and refuses a direction without policies.
func (e *editor) completeAnnotation(behavior *Behavior) error {
	if behavior == nil || e.behavior().annotation == "" {
		return nil
	}

	for direction, rules := range map[string]*Rules{"scaleUp": &behavior.Up, "scaleDown": &behavior.Down} {
		if at := e.behavior().to(direction); e.get(at).given() && !e.get(at.to("policies")).given() {
			if err := e.set(at.to("policies"), rules.policiesNode()); err != nil {
				return err
			}
		}
	}

	return nil
}

// setInList changes a list of policies value by value if it keeps its length, so that its comments stay.
func (e *editor) setInList(at place, value *yaml.Node) error {
	old := e.get(at)
	if value.Kind != yaml.SequenceNode || len(old.items()) != len(value.Content) {
		return e.set(at, value)
	}

	for i, item := range old.items() {
		for pair := range slices.Chunk(value.Content[i].Content, 2) {
			if item.get(pair[0].Value).text() == pair[1].Value {
				continue
			}

			if err := e.set(at.to(strconv.Itoa(i), pair[0].Value), pair[1]); err != nil {
				return err
			}
		}
	}

	return nil
}

func (e *editor) setTarget(m *Metric, i int) error {
	value := scalar("!!str", m.quantity())
	if _, err := strconv.ParseInt(value.Value, 10, 64); err == nil {
		value.Tag = "!!int"
	}

	index, source := strconv.Itoa(i), sourceKey(m.Kind)
	if m.Container != "" {
		source = sourceKey(containerResource)
	}

	// An HPA that lists no metrics has this one by default.
	const cpuMetric = "[{type: Resource, resource: {name: cpu, %s}}]"

	annotated, isDefault := place{annotation: metricsAnnotation}, len(e.get(inSpec("metrics")).items()) == 0

	switch version := e.version(); {
	case e.isKEDA():
		trigger := e.get(inSpec("triggers")).items()[i]
		s, _ := scalerOf(triggerType(trigger), trigger.get("metadata"))

		// A trigger's settings are strings, and only those of CPU and memory take a unit.
		if m.Kind != Resource {
			value.Value = decimal(m.Target)
		}

		return e.set(inSpec("triggers", index, "metadata", s.target), scalar("!!str", value.Value))
	case version == apiV1 && i < len(e.get(annotated).items()):
		return e.set(annotated.to(index, source, oldTargetKey(m)), value)
	case version == apiV1:
		return e.set(inSpec("targetCPUUtilizationPercentage"), value)
	case isDefault && version == apiV2beta1:
		return e.set(inSpec("metrics"), parsed(cpuMetric, "targetAverageUtilization: "+value.Value))
	case isDefault:
		return e.set(inSpec("metrics"), parsed(cpuMetric, "target: {type: Utilization, averageUtilization: "+value.Value+"}"))
	case version == apiV2beta1:
		return e.set(inSpec("metrics", index, source, oldTargetKey(m)), value)
	default:
		return e.set(inSpec("metrics", index, source, "target", targetKey(m.TargetType)), value)
	}
}

// A place is a path in the document or, if an annotation is named, in the JSON that it holds.
type place struct {
	annotation string
	path       []string
}

func inSpec(steps ...string) place { return place{path: []string{"spec"}}.to(steps...) }

func (p place) to(steps ...string) place { return place{p.annotation, slices.Concat(p.path, steps)} }

// get takes a place whose steps are all keys.
func (e *editor) get(at place) field {
	if at.annotation != "" {
		return root(e.node).get("metadata", "annotations", at.annotation).embedded().get(at.path...)
	}

	return root(e.node).get(at.path...)
}

func (e *editor) set(at place, value *yaml.Node) (err error) {
	if at.annotation != "" {
		outer := []string{"metadata", "annotations", at.annotation}

		if value, err = setInJSON(root(e.node).get(outer...).text(), at.path, value); err != nil {
			return err
		}

		at.path = outer
	}

	if e.text, err = newSource(e.text).set(e.node, at.path, value); err != nil {
		return err
	}

	nodes, err := documents(e.text)
	if err != nil || e.index >= len(nodes) {
		return errors.New("the file's layout cannot be edited in place; change it by hand")
	}

	e.node = nodes[e.index]

	return nil
}

func setInJSON(text string, path []string, value *yaml.Node) (*yaml.Node, error) {
	if strings.Trim(text, "{} \n") == "" {
		return scalar("!!str", flow(nest(path, value), true)), nil
	}

	var tree yaml.Node
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}

	edited, err := newSource([]byte(text)).set(tree.Content[0], path, value)

	return scalar("!!str", string(edited)), err
}
