// Package oracle has only tests. They hold translated rulesets to the real
// kube-controller-manager, and edited manifests to the real API server.
//
// Each scenario is a manifest and the values of its metrics. The API server
// validates the manifest, converts it and fills in its defaults. The controller
// then scales a workload that the test plays, and the ruleset scales a pipeline.
// Both loops are closed, and must give the same replicas after every sync.
//
// The controller's answers are kept in testdata, so that the comparison also runs
// without Kubernetes. After changing a scenario, record them again with
//
//	go test ./autoscaler/internal/oracle -run RealCluster -update
package oracle
