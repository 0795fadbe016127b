package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/cmd/internal/datadir"
	"github.com/watchbill/watchbill/cmd/internal/etcdflags"
	"github.com/watchbill/watchbill/fleet/store"
)

// fleetFlags say where a running fleet is: in an outside etcd, or in the one that a node embeds.
type fleetFlags struct {
	etcd    etcdflags.Flags
	dataDir string
}

func (f *fleetFlags) register(cmd *cobra.Command) {
	f.etcd.Register(cmd.Flags())
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "",
		"with no --endpoints, the `folder` of the etcd that a node embeds (default ~/.watchbill/data)")
}

// withStore connects to the fleet for the time of one piece of work.
func (f *fleetFlags) withStore(cmd *cobra.Command, work func(context.Context, *store.Store) error) error {
	if err := readEnvironment(cmd.Flags(), "data-dir"); err != nil {
		return err
	}

	if err := f.etcd.Resolve(); err != nil {
		return badInput(err)
	}

	if len(f.etcd.Endpoints) == 0 {
		found, err := datadir.Find(cmd.Context(), f.dataDir)
		if err != nil {
			return err
		}

		if found.Guessed {
			cmd.PrintErrf("using the etcd in %s\n", found.Dir)
		}

		f.etcd.Endpoints = []string{found.Endpoint}
	}

	client, err := f.etcd.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer client.Close()

	fleet, err := store.New(client, f.etcd.Prefix)
	if err != nil {
		return badInput(err)
	}

	return work(cmd.Context(), fleet)
}
