package deploy_test

import (
	"cmp"
	"fmt"
	"regexp"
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

// A release is the chart rendered under the name "demo". It does a kubelet's and
// the cluster DNS's part in turning pod templates into containers.
type release struct {
	t        *testing.T
	manifest string
	secrets  map[string]map[string]string // the user's own, by name and key
}

func render(t *testing.T, flags ...string) *release {
	t.Helper()

	helm := kubetest.Tool(t, "helm", append([]string{"template", "demo", chart, "--namespace", namespace}, flags...)...)

	return &release{t: t, manifest: kubetest.Output(t, helm)}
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

		for _, claim := range workload.Spec.VolumeClaimTemplates {
			source := core.VolumeSource{PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			template.Spec.Volumes = append(template.Spec.Volumes, core.Volume{Name: claim.Name, VolumeSource: source})
		}

		for i := range replicas {
			p := pod{Pod: core.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}}
			p.Name = fmt.Sprint(workload.Name, "-", i)
			p.host = r.hostOf(p.Pod, workload.Spec.ServiceName)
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

func (r *release) container(p pod) container {
	asked := p.Spec.Containers[0]
	c := container{host: p.host, command: asked.Command, env: map[string]string{}, mounts: map[string]string{}}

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

	ports := map[string]string{}
	for _, port := range asked.Ports {
		ports[port.Name] = fmt.Sprint(port.ContainerPort)
	}

	for _, probe := range []*core.Probe{cmp.Or(asked.StartupProbe, asked.LivenessProbe), asked.LivenessProbe, asked.ReadinessProbe} {
		await(t, "^200", func() string { return s.get(p.host, ports[probe.HTTPGet.Port.String()], probe.HTTPGet.Path) })
	}
}

// exec returns what kubectl exec would run in the first node's pod.
func (r *release) exec(t *testing.T, s *sandbox, args ...string) string {
	t.Helper()

	c := r.container(r.pods("node")[0])
	c.command = []string{"watchbill"}

	return kubetest.Output(t, s.command(c, args...))
}
