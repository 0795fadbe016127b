package autoscaler

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

// Manifests are what some files hold, in the order read.
type Manifests struct {
	// Autoscalers are valid. Several may have one name, or scale one workload.
	Autoscalers []*Autoscaler
	// Refused has a *[input.Error] for each autoscaler that is wrong or not modelled, and each file that is not YAML.
	Refused []error
	// Unreadable is how many of Refused are files, which may have held no autoscaler.
	Unreadable int

	otherObjects  int
	workloads     map[[2]string][]Workload // by namespace and name, and again under anyNamespace
	scaledObjects map[[2]string]bool       // by namespace and name, refused or not
}

const anyNamespace = "*"

// Load reads the manifests at paths. A path is a file, a folder with its subfolders, or "-" for stdin.
// It fails only if a path cannot be read, or holds no file.
func Load(stdin io.Reader, paths ...string) (*Manifests, error) {
	m := newManifests()
	read := func(file input.File, r io.Reader) error { return m.read(file.Path, r) }

	if err := yamlfile.ReadEach(stdin, paths, read); err != nil {
		return nil, err
	}

	return m.link(), nil
}

func newManifests() *Manifests {
	return &Manifests{workloads: make(map[[2]string][]Workload), scaledObjects: make(map[[2]string]bool)}
}

func (m *Manifests) read(file string, r io.Reader) error {
	text, err := yamlfile.Read(r)
	if err != nil {
		return input.FileError(file, err)
	}

	for node, fault := range yamlfile.Documents(text) {
		if fault == nil {
			m.add(file, node)

			continue
		}

		if bytes.Contains(text, []byte("{{")) {
			fault.Cause += "; " + renderFirst
		}

		m.Refused = append(m.Refused, &input.Error{File: file, Line: fault.Line, Err: fault})
		m.Unreadable++
	}

	return nil
}

func (m *Manifests) add(file string, node *yaml.Node) {
	doc := root(node)
	a := &Autoscaler{File: file, Line: node.Line, Kind: Kind(doc.get("kind").text())}
	a.Name, a.Namespace = doc.get("metadata", "name").required().text(), doc.get("metadata", "namespace").text()

	switch a.Kind {
	case KindHPA:
		a.readHPA(doc)
	case KindScaledObject:
		m.scaledObjects[[2]string{a.Namespace, a.Name}] = true
		a.readScaledObject(doc)
	case "ScaledJob":
		doc.get("kind").failf("it is not modelled, since it starts jobs and scales no replicas")
	default:
		group, _, _ := strings.Cut(doc.get("apiVersion").text(), "/")
		if group != "autoscaling" && group != "keda.sh" || !root(node).get("spec", "scaleTargetRef").given() {
			m.otherObjects++
			m.addWorkload(a, doc)

			return
		}

		// It is an autoscaler whose kind is misspelt or missing.
		choice(doc.get("kind").required(), KindHPA, KindScaledObject)
	}

	if doc.fault.err != nil {
		m.Refused = append(m.Refused, a.errorAt(doc.fault.line, doc.fault.err))
	} else if err := a.Validate(); err != nil {
		m.Refused = append(m.Refused, err)
	} else {
		m.Autoscalers = append(m.Autoscalers, a)
	}
}

// addWorkload keeps any object that has a pod template, whatever its kind.
func (m *Manifests) addWorkload(object *Autoscaler, doc field) {
	pod := doc.get("spec", "template", "spec")
	w := Workload{Kind: string(object.Kind), Name: object.Name, Replicas: doc.get("spec", "replicas").whole(0), File: object.File}

	w.KeepsReady = strings.TrimSuffix(doc.get("spec", "strategy", "rollingUpdate", "maxUnavailable").text(), "%") == "0"

	containers := pod.get("containers").items()
	for _, sidecar := range pod.get("initContainers").items() {
		if sidecar.get("restartPolicy").text() == "Always" {
			containers = append(containers, sidecar)
		}
	}

	w.Containers = readContainers(containers, pod.get("resources"))

	if doc.fault.err == nil && len(containers) > 0 {
		for _, key := range [][2]string{{object.Namespace, w.Name}, {anyNamespace, w.Name}} {
			m.workloads[key] = append(m.workloads[key], w)
		}
	}
}

// readContainers fills in the requests that are left out, as the API server does.
func readContainers(fields []field, ofPod field) (containers []Container) {
	var sum Resources

	for _, c := range fields {
		limits := readResources(c.get("resources", "limits"), Resources{})
		requests := readResources(c.get("resources", "requests"), limits)

		containers = append(containers, Container{Name: c.get("name").text(), Requests: requests, Limits: limits})
		sum = Resources{CPU: sum.CPU + requests.CPU, Memory: sum.Memory + requests.Memory}
	}

	var unstated Resources

	limits := readResources(ofPod.get("limits"), Resources{})
	if limits != (Resources{}) {
		unstated = Resources{CPU: cmp.Or(sum.CPU, limits.CPU), Memory: cmp.Or(sum.Memory, limits.Memory)}
	}

	for i := range containers {
		containers[i].PodRequests, containers[i].PodLimits = readResources(ofPod.get("requests"), unstated), limits
	}

	return containers
}

func readResources(f field, otherwise Resources) Resources {
	return Resources{CPU: f.get(CPU).quantity(otherwise.CPU), Memory: f.get(Memory).quantity(otherwise.Memory)}
}

// link drops the HPAs that KEDA made from ScaledObjects that were read, and gives the rest their workloads.
func (m *Manifests) link() *Manifests {
	m.Autoscalers = slices.DeleteFunc(m.Autoscalers, func(a *Autoscaler) bool {
		return a.MadeBy != "" && (m.scaledObjects[[2]string{a.Namespace, a.MadeBy}] || m.scaledObjects[[2]string{"", a.MadeBy}])
	})

	for _, a := range m.Autoscalers {
		a.Workload = m.workloadOf(a)
	}

	return m
}

// workloadOf prefers a workload in the same file, then in the same folder. Of several
// that are as near and differ, as overlays do, none is taken.
func (m *Manifests) workloadOf(a *Autoscaler) Workload {
	// An object without a namespace may be in any.
	named := m.workloads[[2]string{anyNamespace, a.Workload.Name}]
	if a.Namespace != "" {
		named = slices.Concat(m.workloads[[2]string{a.Namespace, a.Workload.Name}], m.workloads[[2]string{"", a.Workload.Name}])
	}

	for _, near := range []func(file string) bool{
		func(file string) bool { return file == a.File },
		func(file string) bool { return filepath.Dir(file) == filepath.Dir(a.File) },
		func(string) bool { return true },
	} {
		found := slices.DeleteFunc(slices.Clone(named), func(w Workload) bool {
			return !strings.EqualFold(w.Kind, a.Workload.Kind) || !near(w.File)
		})
		if len(found) == 0 {
			continue
		}

		if slices.ContainsFunc(found, func(w Workload) bool { return !slices.Equal(w.Containers, found[0].Containers) }) {
			break
		}

		return found[0]
	}

	return a.Workload
}

// Err returns nil if there is an autoscaler to work on, and otherwise says why there is none.
func (m *Manifests) Err() error {
	if len(m.Autoscalers) > 0 {
		return nil
	}

	none := fmt.Errorf("found no %s or %s (objects of other kinds: %d)", KindHPA, KindScaledObject, m.otherObjects)

	return cmp.Or(errors.Join(m.Refused...), none)
}
