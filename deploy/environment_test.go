package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/kubetest"
)

// The members come first and wait for their environment, so they all begin in its round 0, and end as the worked case does.
func (d *deployment) environmentRuns(t *testing.T) {
	example := strings.Replace(readFile(t, "../examples/database/fleet.yaml"), "ruleset: six", "ruleset: six\n      interval: 1ms", 1)
	database, writers, _ := strings.Cut(example, "---\n")

	d.Apply(t, writers)
	d.awaitGet(t, `^False EnvironmentNotReady: there is no Environment "database"`, "pipelineset", "writers", readyCondition)

	d.Apply(t, database)
	d.awaitGet(t, `MEMBERS +QUOTA +WORKERS +PENDING +LOAD% +ROUND +READY.*\ndatabase +100 +\d+ +0 +\d+ +600 +True`, "environments")
	d.awaitGet(t, "^45200 9000 57400$", "environment", "database",
		"-o=jsonpath={.status.totals.actions} {.status.totals.restarts} {.status.totals.exceededRounds}")

	d.Kubectl(t, "delete", "environment", "database", "--wait=false")
	d.awaitGet(t, `^False InUse: .*PipelineSet "writers"`, "environment", "database", readyCondition)
	kubetest.Output(t, d.deleting(t, writers))
	d.awaitGet(t, "^$", "environments", "-o=name")
}

func (d *deployment) tiedSetsScale(t *testing.T) {
	stage := func(name, more string) string {
		return document("PipelineSet", name, fmt.Sprintf("{count: 2, template: {spec: {ruleset: six, environment: chain, %s}}}", more))
	}

	chain := stage("first", "feeds: second") + stage("second", "workers: 5") +
		"---\n{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: chain}}\n"

	d.Apply(t, chain)
	d.awaitGet(t, "^4$", "environment", "chain", "-o=jsonpath={.status.members}")

	d.Kubectl(t, "scale", "pipelineset", "first", "--replicas=3")
	d.awaitGet(t, "^False Refused: .*give both one count.*stays in force", "pipelineset", "first", readyCondition)

	d.Kubectl(t, "scale", "pipelineset", "second", "--replicas=3")
	d.awaitGet(t, "^True MembersReady: 3 of 3", "pipelineset", "first", readyCondition)
	d.awaitGet(t, "^6$", "environment", "chain", "-o=jsonpath={.status.members}")

	kubetest.Output(t, d.deleting(t, chain))
}
