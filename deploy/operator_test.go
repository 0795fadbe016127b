package deploy_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/internal/kubetest"
)

const (
	operatorAccount = "demo-watchbill-operator"
	readyCondition  = `-o=jsonpath={range .status.conditions[?(@.type=="Ready")]}{.status} {.reason}: {.message}{end}`
)

// A deployment is the chart's pods as local processes, with the operator under the chart's own RBAC.
type deployment struct {
	*cluster

	release     *release
	sandbox     *sandbox
	etcd, nodes []*kubetest.Process
	operator    *kubetest.Process
	kubeconfig  string // the operator's
}

// testOperator tells one story, in which each step starts where the one before ended.
func testOperator(t *testing.T, c *cluster) {
	d := &deployment{cluster: c, release: c.installed(t)}
	d.sandbox = d.release.sandbox()
	d.kubeconfig = c.Kubeconfig(t, "operator", strings.TrimSpace(c.Kubectl(t, "create", "token", operatorAccount)))

	d.etcd = d.release.run(d.sandbox, "etcd")
	d.nodes = d.release.run(d.sandbox, "node")
	d.startOperator()
	kubetest.Output(t, d.sandbox.command(d.release.container(d.release.pods("apply")[0])))

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"etcd is closed to others", func(t *testing.T) { d.release.checkClosed(t, d.sandbox) }},
		{"the examples run to the reference totals", d.examplesRun},
		{"a set is scaled and summed up", d.setScales},
		{"every setting of the world passes through the CRDs", d.realisticSetRuns},
		{"an environment runs the worked case", d.environmentRuns},
		{"sets that feed each other are scaled in turn", d.tiedSetsScale},
		{"a bad rule is a condition", d.badRule},
		{"a node that is replaced hands over", d.nodeHandsOver},
		{"status writes are limited", d.writesAreLimited},
		{"other owners are left alone", d.othersAreLeftAlone},
		{"deleting cleans etcd up", d.deletionCleansUp},
		{"the role is enough and no more", d.roleIsLeast},
		{"bad flags are refused", d.badFlags},
		{"a lost etcd is a condition", d.etcdIsLost},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (d *deployment) startOperator(flags ...string) {
	d.operator = d.release.run(d.sandbox, "operator", append(flags, "--kubeconfig="+d.kubeconfig)...)[0]
}

func (d *deployment) stopOperator(t *testing.T) {
	must(t, d.operator.Terminate(patience))
	d.checkNothingForbidden(t)
}

func (d *deployment) awaitFleet(t *testing.T, pattern string, args ...string) {
	t.Helper()
	await(t, pattern, func() string { return d.release.exec(t, d.sandbox, args...) })
}

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: watchbill.dev/v1, kind: %s, metadata: {name: %s}, spec: %s}\n", kind, name, spec)
}

func (d *deployment) examplesRun(t *testing.T) {
	d.Kubectl(t, "apply", "-f", "../examples/")
	d.awaitGet(t, `LEADER +ROUND +READY.*\nreference +five +demo-watchbill-node-\d +\d+ +True`, "pipelines")
	d.awaitGet(t, `five +True.*\nfive-backoff +True.*\nsix +True`, "rulesets")

	// At its own interval the reference pipeline takes 20 minutes.
	d.Kubectl(t, "patch", "pipeline", "reference", "--type=merge", `--patch={"spec": {"interval": 0.02}}`)

	const totals = `{"actions":56,"exceededRounds":48,"peakQueue":4440,"reads":240,"restarts":12,"workerChanges":43}`

	d.awaitGet(t, regexp.QuoteMeta("2 80 "+totals), "pipeline", "reference", "-o=jsonpath={.status.observedGeneration} {.status.round} {.status.totals}")
	d.awaitGet(t, "^True Finished", "pipeline", "reference", readyCondition)
}

func (d *deployment) setScales(t *testing.T) {
	d.awaitGet(t, `regions +five +300 +300 +\d+ +True .* 300 of 300 members are ready`, "pipelinesets")

	if status := d.Kubectl(t, "get", "pipelineset", "regions", "-o=jsonpath={.status}"); len(status) > 1000 {
		t.Errorf("the status of 300 members takes %d bytes:\n%s", len(status), status)
	}

	d.Kubectl(t, "scale", "pipelineset", "regions", "--replicas=40")
	d.awaitGet(t, "^40 40 40$", "pipelineset", "regions", "-o=jsonpath={.status.count} {.status.led} {.status.ready}")
}

func (d *deployment) badRule(t *testing.T) {
	rules := func(when string) string {
		return document("Ruleset", "mine", fmt.Sprintf("{rules: [{name: go, when: %q, do: start()}]}", when))
	}

	const slip = `rule "go": .*did you mean pipeline.status\?`

	d.Apply(t, rules(`pipeline.statsu == "stopped"`)+document("Pipeline", "user", "{ruleset: mine}")+document("Pipeline", "lost", "{ruleset: fvie}"))
	d.awaitGet(t, "^False Invalid: "+slip+"$", "ruleset", "mine", readyCondition)
	d.awaitGet(t, "^False RulesetNotReady: .*"+slip, "pipeline", "user", readyCondition)
	d.awaitGet(t, `^False Refused: .*unknown ruleset "fvie"; did you mean five\?`, "pipeline", "lost", readyCondition)

	d.Apply(t, rules(`pipeline.status == "stopped"`))
	d.awaitGet(t, "^True Running", "pipeline", "user", readyCondition)

	d.Apply(t, rules(`pipeline.statsu == "stopped"`))
	d.awaitGet(t, "^False Invalid: .*stays in force", "ruleset", "mine", readyCondition)
	d.awaitFleet(t, `pipeline\.status ==`, "get", "rulesets", "mine", "-o", "yaml")
}

func (d *deployment) nodeHandsOver(t *testing.T) {
	first := d.release.pods("node")[0]
	must(t, d.nodes[0].Terminate(time.Duration(*first.Spec.TerminationGracePeriodSeconds)*time.Second))

	await(t, "^40 led, 0 by node-0$", func() string {
		listed := d.release.exec(t, d.sandbox, "get", "pipelines", "-l", "region", "-o", "json")

		return fmt.Sprintf("%d led, %d by node-0", strings.Count(listed, `"leader": "demo`), strings.Count(listed, first.Name))
	})

	kubetest.Run(d.release.t, d.sandbox.command(d.release.container(first)))
	awaitProbes(t, d.sandbox, first)
	d.awaitFleet(t, first.Name, "get", "pipelines", "-l", "region", "-o", "json")
}

// Twenty pipelines whose status differs at every look would take 20 writes a second. The release allows 5.
func (d *deployment) writesAreLimited(t *testing.T) {
	const rate, burst = 5, 5

	writes := func() (count int) {
		for _, series := range regexp.MustCompile(`(?m)^apiserver_request_total\{.*group="watchbill.dev".*subresource="status".*\} (\d+)$`).
			FindAllStringSubmatch(d.Kubectl(t, "get", "--raw=/metrics"), -1) {
			n, err := strconv.Atoi(series[1])
			must(t, err)

			count += n
		}

		return count
	}

	var fast string
	for i := range 20 {
		fast += document("Pipeline", fmt.Sprint("fast-", i), "{ruleset: six, interval: 200ms}")
	}

	began, before := time.Now(), writes()
	d.Apply(t, fast)

	made := 0

	await(t, "true", func() string {
		made = writes() - before

		return fmt.Sprint(made >= 40)
	})

	// One write more may have been under way at the start, for each kind.
	if took := time.Since(began).Seconds(); float64(made) > rate*took+burst+3 {
		t.Errorf("%d status writes in %.1f s", made, took)
	}

	kubetest.Output(t, d.deleting(t, fast))
}

func (d *deployment) deleting(t *testing.T, manifest string) *exec.Cmd {
	command := d.Command(t, "kubectl", "delete", "--timeout="+patience.String(), "-f", "-")
	command.Stdin = strings.NewReader(manifest)

	return command
}

func (d *deployment) othersAreLeftAlone(t *testing.T) {
	d.Kubectl(t, "create", "namespace", "other")
	d.Apply(t, document("Pipeline", "foreign", "{ruleset: six}"), "--namespace=other")

	// This is what the operator of another namespace would have stored under the same prefix.
	theirs := strings.Replace(document("Pipeline", "theirs", "{ruleset: six}"), "name:", "annotations: {watchbill.dev/namespace: other}, name:", 1)
	d.release.exec(t, d.sandbox, "apply", "-f", writeFile(t, t.TempDir(), "theirs.yaml", theirs))

	// from-text came from the chart's values.
	clashing := document("Pipeline", "theirs", "{ruleset: five}") + document("Pipeline", "from-text", "{ruleset: fvie}")
	d.Apply(t, clashing)
	d.awaitGet(t, "^False Conflict: namespace other", "pipeline", "theirs", readyCondition)
	d.awaitGet(t, "^False Refused", "pipeline", "from-text", readyCondition)
	kubetest.Output(t, d.deleting(t, clashing))

	for _, name := range []string{"theirs", "from-text"} {
		d.awaitFleet(t, "ruleset: six", "get", "pipelines", name, "-o", "yaml")
	}

	d.awaitGet(t, "^$", "--namespace=other", "pipeline", "foreign", "-o=jsonpath={.status}{.metadata.finalizers}")
}

func (d *deployment) deletionCleansUp(t *testing.T) {
	// These have no objects, and would keep the Ruleset six in use.
	for _, name := range []string{"from-object", "from-text", "theirs"} {
		d.release.exec(t, d.sandbox, "delete", "pipeline", name)
	}

	// The finalizers keep the objects until an operator is back.
	d.stopOperator(t)
	d.Kubectl(t, "delete", "-f", "../examples/", "--wait=false")
	d.Kubectl(t, "delete", "ruleset/mine", "pipeline/lost", "--wait=false")
	d.awaitGet(t, "watchbill.dev/cleanup", "pipeline", "reference", "-o=jsonpath={.metadata.finalizers}")

	// A Ruleset goes with its last user, and does not wait for a routine look.
	d.startOperator("--status-interval=1h")
	d.awaitGet(t, `^False InUse: .*Pipeline "user"`, "ruleset", "mine", readyCondition)
	d.Kubectl(t, "delete", "pipeline", "user", "--wait=false")
	d.awaitGet(t, "^$", "watchbill", "-o=name")
	d.stopOperator(t)
	d.startOperator()

	client := d.release.etcdClient(t, d.sandbox, d.release.pods("etcd")[0])
	defer client.Close()

	await(t, "^$", func() (left string) {
		response, err := client.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithKeysOnly())
		must(t, err)

		for _, kv := range response.Kvs {
			// The nodes still run, so their own keys stay.
			if !regexp.MustCompile(`/(header|(members|witnesses|formats|reports|series)/\w+)$`).Match(kv.Key) {
				left += string(kv.Key) + "\n"
			}
		}

		return left
	})
}

func (d *deployment) checkNothingForbidden(t *testing.T) {
	if log := d.operator.Log(t); strings.Contains(log, "forbidden") {
		t.Errorf("the operator was refused something:\n%s", log)
	}
}

func (d *deployment) roleIsLeast(t *testing.T) {
	d.checkNothingForbidden(t)

	for _, request := range []string{"get secrets", "create events", "create pipelines", "delete pipelines", "update leases/other", "list pipelines --namespace=other"} {
		refused(t, kubetest.Tool(t, "kubectl", append([]string{"--kubeconfig=" + d.kubeconfig, "auth", "can-i"}, strings.Fields(request)...)...), "no\n")
	}
}

func (d *deployment) badFlags(t *testing.T) {
	for flag, why := range map[string]string{
		"--namespace=":        "name the namespace",
		"--status-rate=0":     "must be above zero",
		"--status-interval=5": "duration",
		"--kubeconfig=":       "this is not a pod",
	} {
		command := d.sandbox.command(d.release.container(d.release.pods("operator")[0]), "--kubeconfig="+d.kubeconfig, flag)
		refused(t, command, why)

		if code := command.ProcessState.ExitCode(); code != 2 {
			t.Errorf("%s ends with %d, want 2", flag, code)
		}
	}
}

func (d *deployment) etcdIsLost(t *testing.T) {
	d.Apply(t, document("Pipeline", "last", "{ruleset: six, interval: 10ms, simulation: {rounds: 7}}"))
	d.awaitGet(t, "^True Finished", "pipeline", "last", readyCondition)

	for _, member := range d.etcd {
		member.Kill()
	}

	d.awaitGet(t, "^False StoreUnavailable", "pipeline", "last", readyCondition)
	d.awaitGet(t, "^7$", "pipeline", "last", "-o=jsonpath={.status.round}")
}
