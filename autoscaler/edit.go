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

		e := &editor{text: text, index: index, keda: from.KEDA != nil, version: root(before[index]).get("apiVersion").text()}
		if err := e.applyAll(edits(from, to), to.Behavior); err != nil {
			return nil, err
		}

		return e.text, e.verify(before, func(node *yaml.Node) bool { return says(node, to) })
	})
	if err != nil {
		return nil, from.errorAt(from.Line, fmt.Errorf("write its settings: %w", err))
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
	if m.add(a.File, node); len(m.Autoscalers) == 0 {
		return false
	}

	read := m.Autoscalers[0]

	return read.Kind == a.Kind && read.Name == a.Name && len(read.Metrics) == len(a.Metrics) &&
		(read.Behavior == nil) == (a.Behavior == nil) && len(edits(read, a)) == 0
}

// An editor changes one document of a text, and parses the text again for each change.
type editor struct {
	text    []byte
	index   int
	keda    bool
	version string
}

func (e *editor) document() (*yaml.Node, error) {
	nodes, err := documents(e.text)
	if err != nil || e.index >= len(nodes) {
		return nil, errors.New("the file's layout cannot be edited in place; change it by hand")
	}

	return nodes[e.index], nil
}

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
	node, err := e.document()
	if err != nil {
		return err
	}

	doc := root(node)

	switch {
	case change.metric != nil:
		return e.setTarget(doc, change.metric, change.path[0])
	case change.value == nil:
		return nil
	case !change.inBehavior:
		return e.set(place{path: append([]string{"spec"}, change.path...)}, change.value)
	}

	behavior, at := doc.get("spec", "behavior"), place{path: []string{"spec", "behavior"}}

	if e.keda {
		at.path = []string{"spec", "advanced", "horizontalPodAutoscalerConfig", "behavior"}
		behavior = doc.get(at.path...)
	} else if e.version == apiV1 || e.version == apiV2beta1 {
		behavior, at = doc.get("metadata", "annotations", behaviorAnnotation).embedded(), place{annotation: behaviorAnnotation}
	}

	return e.setInList(at.to(change.path...), behavior.get(change.path...), change.value)
}

// completeAnnotation writes out the policies of each direction that a behavior's annotation
// names. The API server fills in no defaults there, and refuses a direction without policies.
func (e *editor) completeAnnotation(behavior *Behavior) error {
	if behavior == nil || e.version != apiV1 && e.version != apiV2beta1 {
		return nil
	}

	node, err := e.document()
	if err != nil {
		return err
	}

	written := root(node).get("metadata", "annotations", behaviorAnnotation).embedded()

	for direction, rules := range map[string]*Rules{"scaleUp": &behavior.Up, "scaleDown": &behavior.Down} {
		if written.get(direction).given() && !written.get(direction, "policies").given() {
			if err := e.set(place{behaviorAnnotation, []string{direction, "policies"}}, rules.policiesNode()); err != nil {
				return err
			}
		}
	}

	return nil
}

// setInList changes a list of policies value by value if it keeps its length, so that its comments stay.
func (e *editor) setInList(at place, old field, value *yaml.Node) error {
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

func (e *editor) setTarget(doc field, m *Metric, index string) error {
	value := scalar("!!str", m.quantity())
	if _, err := strconv.ParseInt(value.Value, 10, 64); err == nil {
		value.Tag = "!!int"
	}

	source := sourceKey(m.Kind)
	if m.Container != "" {
		source = sourceKey(containerResource)
	}

	i, _ := strconv.Atoi(index) // edits wrote it with Itoa
	metrics := place{path: []string{"spec", "metrics"}}

	switch {
	case e.keda:
		trigger := doc.get("spec", "triggers").items()[i]
		s, _ := scalerOf(triggerType(trigger), trigger.get("metadata"))

		// A trigger's settings are strings, and only those of CPU and memory take a unit.
		if value.Tag = "!!str"; m.Kind != Resource {
			value.Value = decimal(m.Target)
		}

		return e.set(place{path: []string{"spec", "triggers", index, "metadata", s.target}}, value)
	case e.version == apiV1 && i < len(doc.get("metadata", "annotations", metricsAnnotation).embedded().items()):
		return e.set(place{metricsAnnotation, []string{index, source, oldTargetKey(m)}}, value)
	case e.version == apiV1:
		return e.set(place{path: []string{"spec", "targetCPUUtilizationPercentage"}}, value)
	case len(doc.get("spec", "metrics").items()) == 0:
		return e.set(metrics, cpuMetric(e.version, value))
	case e.version == apiV2beta1:
		return e.set(metrics.to(index, source, oldTargetKey(m)), value)
	default:
		return e.set(metrics.to(index, source, "target", targetKey(m.TargetType)), value)
	}
}

// cpuMetric writes out the list of metrics that an HPA has by default.
func cpuMetric(version string, percent *yaml.Node) *yaml.Node {
	withKey := func(key, value string, rest *yaml.Node) *yaml.Node {
		rest.Content = append(mapping(key, scalar("!!str", value)).Content, rest.Content...)

		return rest
	}

	target := mapping("target", withKey("type", string(Utilization), mapping(targetKey(Utilization), percent)))
	if version == apiV2beta1 {
		target = mapping("targetAverageUtilization", percent)
	}

	return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{withKey("type", string(Resource), mapping("resource", withKey("name", CPU, target)))}}
}

// A place is a path in the document or, if an annotation is named, in the JSON that it holds.
type place struct {
	annotation string
	path       []string
}

func (p place) to(steps ...string) place { return place{p.annotation, slices.Concat(p.path, steps)} }

func (e *editor) set(at place, value *yaml.Node) error {
	node, err := e.document()
	if err != nil {
		return err
	}

	if at.annotation != "" {
		outer := []string{"metadata", "annotations", at.annotation}

		if value, err = setInJSON(root(node).get(outer...).text(), at.path, value); err != nil {
			return err
		}

		at.path = outer
	}

	e.text, err = newSource(e.text).set(node, at.path, value)

	return err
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
