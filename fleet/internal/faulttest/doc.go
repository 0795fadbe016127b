// Package faulttest holds only tests: each does one fault to real watchbill processes and a real etcd on
// loopback, and then checks the fleet's guarantees against etcd's history and the nodes' series.
// docs/faults.md lists them. They need Linux, and -short skips them.
//
// The tests share busy machines, so none depends on how fast it runs. Pipelines run without end until
// the fault is over, and only a node that must lose its lease has a short one.
package faulttest
