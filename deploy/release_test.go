package deploy_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/internal/kubetest"
)

const chart = "helm/watchbill"

// A release is the chart under the name "demo". It does a kubelet's and
// the cluster DNS's part in turning pod templates into containers.
type release struct {
	t        *testing.T
	manifest string
	secrets  map[string]map[string]string // by name and key
	claims   map[string]string            // a folder for each PersistentVolumeClaim
}

// render returns what helm template makes of the chart, which has no cluster to keep credentials in.
func render(t *testing.T, flags ...string) *release {
	t.Helper()

	helm := kubetest.Tool(t, "helm", "template", "demo", chart, "--namespace", namespace, "--set=etcd.tlsSecret=mine")
	helm.Args = append(helm.Args, flags...)

	return &release{t: t, manifest: kubetest.Output(t, helm), claims: map[string]string{}}
}

// installed returns the release as the cluster has it.
func (c *cluster) installed(t *testing.T) *release {
	t.Helper()

	manifest := c.helm(t, "get", "manifest", "demo") + c.helm(t, "get", "hooks", "demo")
	r := &release{t: t, manifest: manifest, secrets: map[string]map[string]string{}, claims: map[string]string{}}

	var list core.SecretList

	must(t, yaml.Unmarshal([]byte(c.Kubectl(t, "get", "secrets", "--field-selector=type=kubernetes.io/tls", "-o=json")), &list))

	for _, secret := range list.Items {
		r.secrets[secret.Name] = map[string]string{}
		for key, text := range secret.Data {
			r.secrets[secret.Name][key] = string(text)
		}
	}

	return r
}

// objectsOf decodes the release's objects of some kinds, given as a pattern.
func objectsOf[T any](r *release, kinds string) (objects []T) {
	for text := range strings.SplitSeq(r.manifest, "\n---\n") {
		if regexp.MustCompile(`(?m)^kind: (` + kinds + `)$`).MatchString(text) {
			var object T

			must(r.t, yaml.Unmarshal([]byte(text), &object))
			objects = append(objects, object)
		}
	}

	return objects
}

// A pod is one that a controller would make, with the host name that DNS would give it.
type pod struct {
	core.Pod

	host string
}

// pods returns those of one component or, given "", of all.
func (r *release) pods(component string) (pods []pod) {
	// The other kinds have all that is needed of them in the same place as a StatefulSet.
	for _, workload := range objectsOf[apps.StatefulSet](r, "StatefulSet|Deployment|Job") {
		template, replicas := workload.Spec.Template, int32(1)
		if component != "" && template.Labels["app.kubernetes.io/component"] != component {
			continue
		}

		if workload.Spec.Replicas != nil {
			replicas = *workload.Spec.Replicas
		}

		for i := range replicas {
			p := pod{Pod: core.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}}
			p.ObjectMeta, p.Spec = template.ObjectMeta, *template.Spec.DeepCopy()
			p.Name = fmt.Sprint(workload.Name, "-", i)
			p.host = r.hostOf(p.Pod, workload.Spec.ServiceName)

			for _, claim := range workload.Spec.VolumeClaimTemplates {
				source := core.VolumeSource{PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + p.Name}}
				p.Spec.Volumes = append(p.Spec.Volumes, core.Volume{Name: claim.Name, VolumeSource: source})
			}

			pods = append(pods, p)
		}
	}

	return pods
}

// hostOf gives a pod a name in DNS only if a headless Service publishes it from the start.
func (r *release) hostOf(p core.Pod, serviceName string) string {
	for _, service := range objectsOf[core.Service](r, "Service") {
		selected := labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(p.Labels))

		if service.Name == serviceName && selected && service.Spec.ClusterIP == "None" && service.Spec.PublishNotReadyAddresses {
			return fmt.Sprintf("%s.%s.%s.svc", p.Name, service.Name, service.Namespace)
		}
	}

	return "the address of " + p.Name
}

func (r *release) sandbox(moreHosts ...string) *sandbox {
	s := newSandbox(r.t, moreHosts...)
	for _, p := range r.pods("") {
		s.hosts = append(s.hosts, p.host)
	}

	return s
}

func (r *release) container(p pod) container { return r.containerOf(p, p.Spec.Containers[0]) }

func (r *release) containerOf(p pod, asked core.Container) container {
	c := container{host: p.host, command: slices.Clone(asked.Command), env: map[string]string{}, mounts: map[string]string{}}

	for _, variable := range asked.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			c.env[variable.Name] = variable.Value
		case from.SecretKeyRef != nil:
			c.env[variable.Name] = r.secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		case from.FieldRef.FieldPath == "metadata.name":
			c.env[variable.Name] = p.Name
		}
	}

	for _, arg := range asked.Args {
		for name, value := range c.env {
			arg = strings.ReplaceAll(arg, "$("+name+")", value)
		}

		c.command = append(c.command, arg)
	}

	for _, mount := range asked.VolumeMounts {
		for _, volume := range p.Spec.Volumes {
			if volume.Name == mount.Name {
				c.mounts[mount.MountPath] = r.fill(volume)
			}
		}
	}

	return c
}

func (r *release) fill(volume core.Volume) (dir string) {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		if r.claims[claim.ClaimName] == "" {
			r.claims[claim.ClaimName] = r.t.TempDir()
		}

		return r.claims[claim.ClaimName]
	}

	var files map[string]string

	if volume.Secret != nil {
		files = r.secrets[volume.Secret.SecretName]
	}

	for _, configMap := range objectsOf[core.ConfigMap](r, "ConfigMap") {
		if volume.ConfigMap != nil && volume.ConfigMap.Name == configMap.Name {
			files = configMap.Data
		}
	}

	dir = r.t.TempDir()
	for name, text := range files {
		writeFile(r.t, dir, name, text)
	}

	return dir
}

// run starts a component's pods, and returns once all their probes pass.
func (r *release) run(s *sandbox, component string, moreArgs ...string) (processes []*kubetest.Process) {
	r.t.Helper()

	pods := r.pods(component)
	for _, p := range pods {
		processes = append(processes, kubetest.Run(r.t, s.command(r.container(p), moreArgs...)))
	}

	for _, p := range pods {
		awaitProbes(r.t, s, p)
	}

	return processes
}

func awaitProbes(t *testing.T, s *sandbox, p pod) {
	t.Helper()

	asked := p.Spec.Containers[0]

	for _, probe := range []*core.Probe{cmp.Or(asked.StartupProbe, asked.LivenessProbe), asked.LivenessProbe, asked.ReadinessProbe} {
		await(t, "^200", func() string { return s.probe(p, probe) })
	}
}

func (s *sandbox) probe(p pod, probe *core.Probe) string {
	ports := map[string]string{}
	for _, port := range p.Spec.Containers[0].Ports {
		ports[port.Name] = fmt.Sprint(port.ContainerPort)
	}

	return s.get(p.host, ports[probe.HTTPGet.Port.String()], probe.HTTPGet.Path)
}

// exec returns what kubectl exec would run in the first node's pod.
func (r *release) exec(t *testing.T, s *sandbox, args ...string) string {
	t.Helper()

	c := r.container(r.pods("node")[0])
	c.command = []string{"watchbill"}

	return kubetest.Output(t, s.command(c, args...))
}
