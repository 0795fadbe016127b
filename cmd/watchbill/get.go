package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

const kindNode spec.Kind = "Node"

type getFlags struct {
	target   target
	selector store.Selector
	output   format
}

func newGetCommand() *cobra.Command {
	var (
		fleet    fleetFlags
		flags    getFlags
		selector string
	)

	cmd := &cobra.Command{
		Use:   "get pipelines|pipelinesets|rulesets|nodes [NAME]",
		Short: "List a fleet's pipelines, sets, rulesets or nodes",
		Example: `  watchbill get pipelines -l region=north
  watchbill get pipeline regions-7 -o json
  watchbill get ruleset six -o yaml
  watchbill get nodes`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if flags.selector, err = store.ParseSelector(selector); err != nil {
				return err
			}

			return flags.target.parse(args, spec.KindPipeline, spec.KindPipelineSet, spec.KindRuleset, kindNode)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				count, err := flags.list(ctx, cmd, stored)
				if err == nil && count == 0 {
					cmd.PrintErrf("no %ss found under %s\n", strings.ToLower(string(flags.target.kind)), fleet.etcd.Prefix)
				}

				return err
			})
		},
	}

	cmd.Flags().StringVarP(&selector, "selector", "l", "", "choose by labels, as in region=north,tier!=test or 'region in (north,east)'")
	flags.output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func (f *getFlags) list(ctx context.Context, cmd *cobra.Command, stored *store.Store) (count int, err error) {
	out := cmd.OutOrStdout()

	switch f.target.kind {
	case spec.KindPipeline:
		return pipelineListing(f.output).write(out, f.output, stored.Pipelines(ctx, store.Query{Name: f.target.name, Match: f.selector.Match}))
	case kindNode:
		nodes, err := stored.Nodes(ctx)
		if err != nil {
			return 0, err
		}

		return nodeListing().write(out, f.output, chosen(f, nodeDocuments(nodes), func(n nodeDocument) spec.Metadata { return n.Metadata }))
	}

	catalog, err := stored.Catalog(ctx)
	if err != nil {
		return 0, err
	}

	if f.target.kind == spec.KindRuleset {
		return rulesetListing().write(out, f.output, chosen(f, catalog.Rulesets(), func(r spec.Ruleset) spec.Metadata { return r.Metadata }))
	}

	return setListing().write(out, f.output, chosen(f, catalog.Sets(), func(s spec.PipelineSet) spec.Metadata { return s.Metadata }))
}

// chosen yields the documents that the name and the selector choose, or an error if none has the name.
func chosen[D any](f *getFlags, documents []D, metadataOf func(D) spec.Metadata) iter.Seq2[D, error] {
	return func(yield func(D, error) bool) {
		found := f.target.name == ""

		for _, document := range documents {
			if metadata := metadataOf(document); f.target.name == "" || metadata.Name == f.target.name {
				if found = true; f.selector.Match(metadata.Labels) && !yield(document, nil) {
					return
				}
			}
		}

		if !found {
			var none D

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

func setListing() listing[spec.PipelineSet] {
	return listing[spec.PipelineSet]{[]string{"name", "pipelines", "ruleset", "interval", "generation"}, func(s *spec.PipelineSet) []report.Cell {
		template := &s.Spec.Template.Spec

		return []report.Cell{
			report.Text(s.Metadata.Name), report.Count(s.Spec.Count), report.Text(template.Ruleset),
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

		return []report.Cell{report.Text(r.Metadata.Name), report.Count(len(r.Spec.Rules)), report.Count(len(r.Spec.Memory)), report.Text(generation)}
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
