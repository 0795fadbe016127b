package leader_test

import (
	"context"
	"fmt"
	"log"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/watchbill/watchbill/internal/embedded"
	"github.com/watchbill/watchbill/leader"
)

// A member wins two shards, gives one up, and finds that only the other still takes its writes.
func Example() {
	ctx := context.Background()

	server, err := embedded.Start(ctx, embedded.Config{NoFsync: true})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	client, err := clientv3.New(clientv3.Config{Endpoints: server.Endpoints(), Logger: zap.NewNop()})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	member, err := leader.Join(ctx, client, leader.Config{Prefix: "/indexer/leader/", Name: "host-1", TTL: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer member.Abandon()

	fmt.Println(member.Claim(ctx, []string{"north", "south"}))
	north, _ := member.Fence("north")
	south, _ := member.Fence("south")

	fmt.Println(member.Resign(ctx, []leader.Fence{south}))

	results := member.Write(ctx, []leader.Write{
		{Fence: north, Key: "/indexer/offset/north", Value: []byte("17")},
		{Fence: south, Key: "/indexer/offset/south", Value: []byte("4")},
	})
	fmt.Println("north:", results[0].Err)
	fmt.Println("south:", results[1].Err)

	// Output:
	// 2 <nil>
	// 1 <nil>
	// north: <nil>
	// south: the term is over
}
