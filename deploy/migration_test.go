package deploy_test

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	etcdtypes "go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.uber.org/zap"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/watchbill/watchbill/internal/kubetest"
	"github.com/watchbill/watchbill/internal/poll"
)

// A migration is a release whose pods are made by the real StatefulSet controller, and run as local processes.
type migration struct {
	*cluster

	release *release
	sandbox *sandbox
	pods    typed.PodInterface
	running map[string]runningPod // by name

	written int    // how many keys etcd has acknowledged
	totals  string // of a pipeline that finished under the old chart
}

type runningPod struct {
	pod

	process *kubetest.Process
}

// TestMovingEtcdToTLS follows docs/deploy.md. Each step starts where the one before ended.
func TestMovingEtcdToTLS(t *testing.T) {
	etcdctl(t)

	m := &migration{cluster: startCluster(t), running: map[string]runningPod{}}
	m.RunControllers(t, "statefulset", "garbagecollector")
	m.helm(t, "install", "demo", plaintextChart, "--set=node.replicas=1")
	m.release, m.pods = m.installed(t), m.podClient(t)
	m.sandbox = m.release.sandbox()
	m.settle(t)

	finite := document("Pipeline", "old", "{ruleset: six, interval: 10ms, simulation: {rounds: 20}}")
	m.release.exec(t, m.sandbox, "apply", "-f", writeFile(t, t.TempDir(), "old.yaml", finite))
	await(t, "Finished", func() string { return m.release.exec(t, m.sandbox, "get", "pipelines", "old", "-o=json") })
	m.totals = m.readTotals(t)

	if answers := m.release.answers(t, m.sandbox, nil); len(answers) != 6 {
		t.Fatalf("the old chart answers anybody at %v, want two ports of each member", answers)
	}

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"two upgrades close it, and keep its quorum", m.upgradeTwice},
		{"there is a way back", m.goBack},
		{"the volumes of the old chart are taken over", m.installOnOldVolumes},
		{"the credentials outlive the release", m.reinstall},
		{"the credentials can be replaced", m.replaceCredentials},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (m *migration) upgradeTwice(t *testing.T) {
	const unsafe = "would lose its quorum"

	refused(t, m.Command(t, "helm", "upgrade", "demo", chart), unsafe)
	refused(t, m.Command(t, "helm", "upgrade", "demo", chart, "--reuse-values"), unsafe)

	m.change(t, "upgrade", "demo", chart, "--reuse-values", migrate)

	early := m.job(t)[0]
	early.Args = append(early.Args, "--dial-timeout=100ms", "--command-timeout=100ms")
	refused(t, early, "unhealthy")

	m.settle(t)
	refused(t, m.Command(t, "helm", "upgrade", "demo", chart, "--reuse-values", migrated), unsafe)
	m.runJob(t)

	m.change(t, "upgrade", "demo", chart, "--reuse-values", migrated)
	m.settle(t)
	m.checkWhole(t)
	m.release.checkClosed(t, m.sandbox)

	refused(t, m.Command(t, "helm", "upgrade", "demo", chart, "--reuse-values", migrate), "would open it again")
}

func (m *migration) goBack(t *testing.T) {
	m.change(t, "rollback", "demo", "2")
	m.settle(t)
	m.runJob(t)

	inPod := m.release.container(m.release.pods("etcd")[0])
	inPod.command = []string{"etcdctl", "--endpoints=:2379"}

	for line := range strings.Lines(kubetest.Output(t, m.sandbox.command(inPod, "member", "list"))) {
		fields := strings.Split(line, ", ")
		url := "http://" + m.sandbox.address(m.running[fields[2]].host, "2380")
		kubetest.Output(t, m.sandbox.command(inPod, "member", "update", fields[0], "--peer-urls="+url))
	}

	m.change(t, "rollback", "demo", "1")
	m.settle(t)
	m.checkWhole(t)
}

func (m *migration) installOnOldVolumes(t *testing.T) {
	m.uninstall(t)
	m.Kubectl(t, "delete", "secret", etcdSecret)
	refused(t, m.Command(t, "helm", "install", "demo", chart), "has volumes from an earlier release")

	m.change(t, "install", "demo", chart, "--set=node.replicas=1", migrate)
	m.settle(t)
	m.runJob(t)
	m.checkWhole(t)
}

func (m *migration) reinstall(t *testing.T) {
	before := m.release.secrets[etcdSecret]

	m.uninstall(t)
	m.change(t, "install", "demo", chart, "--set=node.replicas=1")
	m.settle(t)
	m.checkWhole(t)
	m.release.checkClosed(t, m.sandbox)

	if !maps.Equal(before, m.release.secrets[etcdSecret]) {
		t.Error("the credentials changed")
	}
}

func (m *migration) replaceCredentials(t *testing.T) {
	before := m.release.secrets[etcdSecret]

	m.Kubectl(t, "delete", "secret", etcdSecret)
	refused(t, m.Command(t, "helm", "upgrade", "demo", chart, "--reuse-values"), "would not trust a new one")

	m.uninstall(t)
	m.change(t, "install", "demo", chart, "--set=node.replicas=1", migrated)
	m.settle(t)
	m.checkWhole(t)

	if before["ca.crt"] == m.release.secrets[etcdSecret]["ca.crt"] {
		t.Error("the CA is the same")
	}
}

// change runs helm, and takes up the release that results.
func (m *migration) change(t *testing.T, args ...string) {
	t.Helper()
	m.helm(t, args...)

	now := m.installed(t)
	m.release.manifest, m.release.secrets = now.manifest, now.secrets
}

func (m *migration) uninstall(t *testing.T) {
	m.helm(t, "uninstall", "demo")
	m.awaitGet(t, "^$", "pods,controllerrevisions", "-o=name")

	for _, p := range m.running {
		p.process.Kill()
	}

	clear(m.running)
}

// settle does a kubelet's part until the StatefulSets have rolled out.
func (m *migration) settle(t *testing.T) {
	t.Helper()

	poll.UntilNil(t, "the rollout", func() error {
		list, err := m.pods.List(t.Context(), metav1.ListOptions{})
		must(t, err)

		var waiting []string

		for _, p := range list.Items {
			if m.running[p.Name].UID != p.UID {
				m.start(t, p)
			}

			if p.Status.Phase == core.PodRunning {
				continue
			}

			waiting = append(waiting, p.Name)
			if strings.HasPrefix(m.sandbox.probe(m.running[p.Name].pod, p.Spec.Containers[0].ReadinessProbe), "200") {
				markReady(t, m.pods, &p)
			}
		}

		if len(waiting) > 0 {
			return fmt.Errorf("%v are not ready", waiting)
		}

		var sets apps.StatefulSetList

		must(t, yaml.Unmarshal([]byte(m.Kubectl(t, "get", "statefulsets", "-o=json")), &sets))

		for _, set := range sets.Items {
			if s := set.Status; s.ObservedGeneration != set.Generation || min(s.UpdatedReplicas, s.ReadyReplicas) != *set.Spec.Replicas {
				return fmt.Errorf("%s has not rolled out: %+v", set.Name, s)
			}
		}

		return nil
	})
}

// start runs a pod in the place of any that had its name. While a member of etcd is away, the others
// must take writes, and they take so many that it can catch up only by a snapshot.
func (m *migration) start(t *testing.T, p core.Pod) {
	next := pod{Pod: p, host: m.release.hostOf(p, p.Spec.Subdomain)}
	command := m.sandbox.command(m.release.container(next))

	isEtcd := command.Args[0] == "etcd"
	if isEtcd {
		command.Args = append(command.Args, "--snapshot-catchup-entries=1", "--unsafe-no-fsync")
	}

	if previous, ok := m.running[p.Name]; ok {
		previous.process.Kill()
		delete(m.running, p.Name)

		if isEtcd {
			m.write(t, 110) // etcd trims its log at every hundredth entry
		}
	}

	m.running[p.Name] = runningPod{next, kubetest.Run(m.release.t, command)}
}

// client connects to the first member that runs, whose name comes before those of the nodes.
func (m *migration) client(t *testing.T) *clientv3.Client {
	return m.release.etcdClient(t, m.sandbox, m.running[slices.Min(slices.Collect(maps.Keys(m.running)))].pod)
}

func (m *migration) write(t *testing.T, keys int) {
	client := m.client(t)
	defer client.Close()

	for range keys {
		poll.UntilNil(t, "a quorum", func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a write that went to a dead leader is never answered
			defer cancel()

			_, err := client.Put(ctx, fmt.Sprint("/written/", m.written), "")

			return err
		})

		m.written++
	}
}

func (m *migration) readTotals(t *testing.T) string {
	listed := m.release.exec(t, m.sandbox, "get", "pipelines", "old", "-o=json")

	totals := regexp.MustCompile(`"totals": \{[^}]+\}`).FindString(listed)
	if totals == "" {
		t.Fatalf("the pipeline has no totals:\n%s", listed)
	}

	return totals
}

func (m *migration) checkWhole(t *testing.T) {
	t.Helper()

	client := m.client(t)
	defer client.Close()

	response, err := client.Get(t.Context(), "/written/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	must(t, err)

	if totals := m.readTotals(t); response.Count != int64(m.written) || totals != m.totals {
		t.Errorf("etcd has %d keys and the totals %s, want %d and %s", response.Count, totals, m.written, m.totals)
	}
}

// job returns the commands of the Job that moves the members. The sandbox gives members other addresses, and thus other IDs.
// So each ID that etcd would derive in a cluster is replaced by the one that it derives here.
func (m *migration) job(t *testing.T) (commands []*exec.Cmd) {
	idOf := func(address string) string {
		urls, err := etcdtypes.NewURLsMap("member=http://" + address)
		must(t, err)

		cluster, err := membership.NewClusterFromURLsMap(zap.NewNop(), "demo-watchbill-etcd", urls)
		must(t, err)

		return fmt.Sprintf("%016x", uint64(cluster.MemberIDs()[0]))
	}

	p := m.release.pods("migrate")[0]

	for _, asked := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		c := m.release.containerOf(p, asked)

		for _, member := range m.release.pods("etcd") {
			if i := slices.Index(c.command, idOf(member.host+":2380")); i >= 0 {
				c.command[i] = idOf(m.sandbox.address(member.host, "2380"))
			}
		}

		commands = append(commands, m.sandbox.command(c))
	}

	return commands
}

// runJob restarts a container that fails, as its pod would: a member that has just taken a snapshot may drop a request.
func (m *migration) runJob(t *testing.T) {
	for i := range m.job(t) {
		poll.UntilNil(t, "the Job", func() error {
			if text, err := m.job(t)[i].CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, text)
			}

			return nil
		})
	}

	m.Kubectl(t, "patch", "job", "demo-watchbill-migrate", "--subresource=status", "--type=merge", `--patch={"status": {"succeeded": 1}}`)
}
