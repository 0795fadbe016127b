package faulttest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/watchbill/watchbill/internal/poll"
)

type clusterConfig struct {
	// size is the number of members, 1 if left out.
	size int
	// binary is an etcd to run. Left out, it is the version in go.mod.
	binary string
	// tls is the test's own identity, if the flags turn TLS on.
	tls   *tls.Config
	flags []string
}

// A cluster is real etcd processes that keep all their history.
type cluster struct {
	clusterConfig

	t       testing.TB
	members []*etcdMember
	client  *clientv3.Client
}

type etcdMember struct {
	*process

	endpoint, peer, dir string
	flags               []string
}

func startCluster(t testing.TB, config clusterConfig) *cluster {
	t.Helper()

	c, scheme := &cluster{clusterConfig: config, t: t}, "http://"
	if config.tls != nil {
		scheme = "https://"
	}

	var peers []string

	for i := range cmp.Or(config.size, 1) {
		name, endpoint, peer := fmt.Sprint("etcd-", i), scheme+reserveAddress(t), "http://"+reserveAddress(t)
		peers = append(peers, name+"="+peer)
		dir := t.TempDir() + "/data"
		c.members = append(c.members, &etcdMember{endpoint: endpoint, peer: peer, dir: dir, flags: []string{
			"--name", name, "--data-dir", dir, "--logger", "zap", "--log-level", "error",
			"--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		}})
	}

	for _, member := range c.members {
		if config.binary == "" {
			member.flags = append(member.flags, "--unsafe-no-fsync") // killing a process loses nothing that it has written
		}

		member.flags = append(append(member.flags, "--initial-cluster", strings.Join(peers, ",")), config.flags...)
	}

	c.client = c.connect(c.members...)
	c.start(c.members...)

	return c
}

// start runs members, again if they have been killed, and waits until each answers.
func (c *cluster) start(members ...*etcdMember) {
	c.t.Helper()

	self, err := os.Executable()
	must(c.t, err)

	for _, member := range members {
		command := newCommand(c.t, []string{roleVariable + "=etcd"}, cmp.Or(c.binary, self), member.flags...)
		member.process = startProcess(c.t, member.flags[1], command)
	}

	for _, member := range members {
		client := c.connect(member)

		c.retry(member.name+" answers", func(ctx context.Context) error {
			_, err := client.Get(ctx, "any")

			return err
		})
	}
}

func (c *cluster) connect(members ...*etcdMember) *clientv3.Client {
	c.t.Helper()

	reconnect := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, MaxDelay: 100 * time.Millisecond}, MinConnectTimeout: 10 * time.Second}

	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpointsOf(members), TLS: c.tls, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithConnectParams(reconnect)},
	})
	must(c.t, err)
	c.t.Cleanup(func() { client.Close() })

	return client
}

func endpointsOf(members []*etcdMember) (endpoints []string) {
	for _, member := range members {
		endpoints = append(endpoints, member.endpoint)
	}

	return endpoints
}

// retry repeats a request until it succeeds, as a starved cluster may be choosing a leader at any time.
func (c *cluster) retry(what string, request func(context.Context) error) {
	c.t.Helper()

	poll.UntilNil(c.t, what, func() error {
		ctx, cancel := context.WithTimeout(c.t.Context(), 20*time.Second)
		defer cancel()

		return request(ctx)
	})
}

func (c *cluster) do(operation clientv3.Op) (response clientv3.OpResponse) {
	c.t.Helper()

	c.retry("etcd answers for "+string(operation.KeyBytes()), func(ctx context.Context) (err error) {
		response, err = c.client.Do(ctx, operation)

		return err
	})

	return response
}

func (c *cluster) revision() int64 {
	c.t.Helper()

	return c.do(clientv3.OpGet("any")).Get().Header.Revision
}

func (c *cluster) leader() (leader *etcdMember) {
	c.t.Helper()

	c.retry("etcd has a leader", func(ctx context.Context) error {
		for _, leader = range c.members {
			if status, err := c.client.Status(ctx, leader.endpoint); err == nil && status.Leader == status.Header.MemberId {
				return nil
			}
		}

		return errors.New("no member says that it leads")
	})

	return leader
}
