package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

const kindNode spec.Kind = "Node"

type getFlags struct {
	target      target
	selector    store.Selector
	environment string
	output      format
	watch       bool
}

func newGetCommand() *cobra.Command {
	var (
		fleet    fleetFlags
		flags    getFlags
		selector string
	)

	cmd := &cobra.Command{
		Use:   "get pipelines|pipelinesets|environments|rulesets|nodes [NAME]",
		Short: "List a fleet's pipelines, sets, environments, rulesets or nodes",
		Example: `  watchbill get pipelines -l region=north
  watchbill get pipeline regions-7 -o json
  watchbill get pipelines -w
  watchbill get environments
  watchbill get pipelines --environment database
  watchbill get ruleset six -o yaml
  watchbill get nodes`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if flags.selector, err = store.ParseSelector(selector); err != nil {
				return err
			}

			err = flags.target.parse(args, spec.KindPipeline, spec.KindPipelineSet, spec.KindEnvironment, spec.KindRuleset, kindNode)
			if err != nil {
				return err
			}

			if flags.environment != "" && flags.target != (target{kind: spec.KindPipeline}) {
				return errors.New("--environment chooses among pipelines; write: get pipelines --environment NAME")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				count, err := flags.list(ctx, cmd, stored)
				if err == nil && count == 0 && !flags.watch {
					cmd.PrintErrf("no %ss found under %s\n", strings.ToLower(string(flags.target.kind)), fleet.etcd.Prefix)
				}

				return err
			})
		},
	}

	cmd.Flags().StringVarP(&selector, "selector", "l", "", "choose by labels, as in region=north,tier!=test or 'region in (north,east)'")
	cmd.Flags().StringVar(&flags.environment, "environment", "", "list the members of this `environment`, with their workers")
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "keep running, and print an item again whenever its row changes")
	flags.output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func (f *getFlags) list(ctx context.Context, cmd *cobra.Command, stored *store.Store) (count int, err error) {
	query := store.Query{Name: f.target.name, Environment: f.environment, Match: f.selector.Match}

	switch f.target.kind {
	case spec.KindPipeline:
		if f.environment != "" {
			return show(ctx, cmd, f, memberListing(f.output), stored.Pipelines(ctx, query))
		}

		return show(ctx, cmd, f, pipelineListing(f.output), stored.Pipelines(ctx, query))
	case spec.KindEnvironment:
		return show(ctx, cmd, f, environmentListing(f.output), stored.Environments(ctx, query))
	case kindNode:
		read := func() ([]nodeDocument, error) {
			nodes, err := stored.Nodes(ctx)

			return nodeDocuments(nodes), err
		}

		return show(ctx, cmd, f, nodeListing(), chosen(f, read, func(n nodeDocument) spec.Metadata { return n.Metadata }))
	case spec.KindRuleset:
		read := fromCatalog(ctx, stored, (*store.Catalog).Rulesets)

		return show(ctx, cmd, f, rulesetListing(), chosen(f, read, func(r spec.Ruleset) spec.Metadata { return r.Metadata }))
	default:
		read := fromCatalog(ctx, stored, (*store.Catalog).Sets)

		return show(ctx, cmd, f, setListing(f.output), chosen(f, read, func(s spec.PipelineSet) spec.Metadata { return s.Metadata }))
	}
}

// show writes or watches items, which are read anew each time that they are ranged over.
func show[T any](ctx context.Context, cmd *cobra.Command, f *getFlags, l listing[T], items iter.Seq2[T, error]) (count int, err error) {
	if f.watch {
		return 0, l.watch(ctx, cmd, f.output, items)
	}

	return l.write(cmd.OutOrStdout(), f.output, items)
}

func fromCatalog[D any](ctx context.Context, stored *store.Store, documentsOf func(*store.Catalog) []D) func() ([]D, error) {
	return func() ([]D, error) {
		catalog, err := stored.Catalog(ctx)
		if err != nil {
			return nil, err
		}

		return documentsOf(catalog), nil
	}
}

// chosen yields the documents that the name and the selector choose, or an error if none has the name.
func chosen[D any](f *getFlags, read func() ([]D, error), metadataOf func(D) spec.Metadata) iter.Seq2[D, error] {
	return func(yield func(D, error) bool) {
		var none D

		documents, err := read()
		if err != nil {
			yield(none, err)

			return
		}

		found := f.target.name == ""

		for _, document := range documents {
			if metadata := metadataOf(document); f.target.name == "" || metadata.Name == f.target.name {
				found = true

				if f.selector.Match(metadata.Labels) && !yield(document, nil) {
					return
				}
			}
		}

		if !found {
			yield(none, fmt.Errorf("%s %q %w", f.target.kind, f.target.name, store.ErrNotFound))
		}
	}
}

// pipelineListing has all the totals in CSV, and in a table what fits a terminal.
func pipelineListing(output format) listing[store.Pipeline] {
	columns := []string{"name", "ruleset", "ready", "reason", "round", "actions", "restarts", "leader"}
	if output == formatCSV {
		columns = append(columns, "term", "workerChanges", "peakQueue", "exceededRounds", "reads")
	}

	return listing[store.Pipeline]{columns, func(p *store.Pipeline) []report.Cell {
		ready, totals, leader := p.Status.Condition(pipeline.Ready), p.Status.Totals, p.Status.Leader
		if output == formatTable {
			leader = cmp.Or(leader, "<none>")
		}

		return []report.Cell{
			report.Text(p.Metadata.Name), report.Text(p.Spec.Ruleset), report.Text(ready.Status), report.Text(ready.Reason),
			report.Count(p.Status.Round), report.Count(totals.Actions), report.Count(totals.Restarts), report.Text(leader),
			report.Count(p.Status.Term), report.Count(totals.WorkerChanges), report.Count(totals.PeakQueue),
			report.Count(totals.ExceededRounds), report.Count(totals.Reads),
		}[:len(columns)]
	}}
}

func setListing(output format) listing[spec.PipelineSet] {
	columns := []string{"name", "pipelines", "ruleset", "interval", "generation"}

	return listing[spec.PipelineSet]{columns, func(s *spec.PipelineSet) []report.Cell {
		template := &s.Spec.Template.Spec

		ruleset := template.Ruleset
		if canary := s.Spec.Canary; canary != nil && output != formatCSV {
			ruleset += fmt.Sprintf(" (canary: %s on %g%%)", canary.Ruleset, canary.Percent)
		}

		return []report.Cell{
			report.Text(s.Metadata.Name), report.Count(s.Spec.Count), report.Text(ruleset),
			report.Text(template.Interval.String()), report.Count(s.Metadata.Generation),
		}
	}}
}

func rulesetListing() listing[spec.Ruleset] {
	return listing[spec.Ruleset]{[]string{"name", "rules", "cells", "generation"}, func(r *spec.Ruleset) []report.Cell {
		generation := "built in"
		if r.Metadata.Generation > 0 {
			generation = strconv.FormatInt(r.Metadata.Generation, 10)
		}

		return []report.Cell{
			report.Text(r.Metadata.Name), report.Count(len(r.Spec.Rules)), report.Count(len(r.Spec.Memory)), report.Text(generation),
		}
	}}
}

// A nodeDocument has the shape of the other kinds, so that .items[].metadata.name serves for all.
type nodeDocument struct {
	spec.Header

	Status store.Node `json:"status"`
}

func nodeDocuments(nodes []store.Node) []nodeDocument {
	documents := make([]nodeDocument, len(nodes))
	for i, node := range nodes {
		documents[i] = nodeDocument{spec.Header{APIVersion: spec.APIVersion, Kind: kindNode, Metadata: spec.Metadata{Name: node.Name}}, node}
	}

	return documents
}

func nodeListing() listing[nodeDocument] {
	return listing[nodeDocument]{[]string{"name", "pipelines", "member"}, func(n *nodeDocument) []report.Cell {
		return []report.Cell{report.Text(n.Status.Name), report.Count(n.Status.Pipelines), report.Text(n.Status.Member)}
	}}
}
