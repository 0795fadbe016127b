package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/pages"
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
	ruleset     string
	sortBy      string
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
  watchbill get pipelines --ruleset six --sort-by latency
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

			if flags.ruleset != "" && flags.target != (target{kind: spec.KindPipeline}) {
				return errors.New("--ruleset chooses among pipelines; write: get pipelines --ruleset NAME")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				count, err := flags.list(ctx, cmd, stored)
				if err == nil && count == 0 && !flags.watch {
					which := strings.ToLower(string(flags.target.kind)) + "s"
					if selector+flags.ruleset+flags.environment != "" {
						which = "matching " + which
					}

					cmd.PrintErrf("no %s found under %s\n", which, fleet.etcd.Prefix)
				}

				return err
			})
		},
	}

	cmd.Flags().StringVarP(&selector, "selector", "l", "", "choose by labels, as in region=north,tier!=test or 'region in (north,east)'")
	cmd.Flags().StringVar(&flags.environment, "environment", "", "list the members of this `environment`, with their pending workers")
	cmd.Flags().StringVar(&flags.ruleset, "ruleset", "", "list the pipelines that run this `ruleset` now")
	cmd.Flags().StringVar(&flags.sortBy, "sort-by", "", "sort by this `column` of the table or the CSV, smallest first")
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "keep running, and print an item again whenever its row changes")
	flags.output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func (f *getFlags) list(ctx context.Context, cmd *cobra.Command, stored *store.Store) (count int, err error) {
	query := store.Query{Name: f.target.name, Environment: f.environment, Ruleset: f.ruleset, Match: f.selector.Match}

	switch f.target.kind {
	case spec.KindPipeline:
		l := pipelineListing(f.output)
		if f.environment != "" {
			l.inTable = slices.Insert(l.inTable, slices.Index(l.inTable, "workers")+1, "pending")
		}

		return show(ctx, cmd, f, l, stored.Pipelines(ctx, query))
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
	if f.sortBy != "" {
		column, err := l.find(f.sortBy)
		if err != nil {
			return 0, err
		}

		if !f.watch {
			return l.writeSorted(cmd.OutOrStdout(), f.output, items, column)
		}

		cmd.PrintErrln("warning: --sort-by is ignored with --watch")
	}

	if f.watch {
		return 0, l.in(f.output).watch(ctx, cmd, f.output, items)
	}

	return l.in(f.output).write(cmd.OutOrStdout(), f.output, items)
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

// latencyCell writes seconds as one word, as kubectl writes an age.
func latencyCell(seconds int64) report.Cell {
	const century = 100 * 365 * 24 * 3600 // a time.Duration holds less than three

	if seconds > century {
		return report.Text(">100y").Worth(float64(seconds))
	}

	return report.Text(report.Seconds(float64(seconds))).Worth(float64(seconds))
}

// pipelineListing has the latency in seconds in CSV.
func pipelineListing(output format) listing[store.Pipeline] {
	row := func(p *store.Pipeline) []report.Cell {
		ready, totals, world := p.Status.Condition(pipeline.Ready), &p.Status.Totals, &p.Status.World

		leader, latency := p.Status.Leader, report.Count(world.Latency)
		if output == formatTable {
			leader, latency = cmp.Or(leader, "<none>"), latencyCell(world.Latency)
		}

		return []report.Cell{
			report.Text(p.Metadata.Name), report.Text(p.Spec.Ruleset), report.Text(ready.Status), report.Text(ready.Reason),
			report.Count(p.Status.Round), report.Count(totals.Actions), report.Count(totals.Restarts), report.Text(leader),
			report.Count(p.Status.Term), report.Count(totals.WorkerChanges), report.Count(totals.PeakQueue),
			report.Count(totals.ExceededRounds), report.Count(totals.Reads),
			report.Count(world.Workers), report.Count(world.Pending), report.Count(world.Queue), latency,
		}
	}

	return listing[store.Pipeline]{
		row: row,
		columns: []string{
			"name", "ruleset", "ready", "reason", "round", "actions", "restarts", "leader",
			"term", "workerChanges", "peakQueue", "exceededRounds", "reads", "workers", "pending", "queue", "latency",
		},
		inTable: []string{"name", "ruleset", "ready", "reason", "round", "workers", "queue", "latency", "restarts", "leader"},
	}
}

// environmentListing has a cell for a limit that is left out: empty in CSV, and <none> in a table.
func environmentListing(output format) listing[store.Environment] {
	inTable, none := pages.EnvironmentColumns(), "<none>"
	if output == formatCSV {
		none = ""
	}

	return listing[store.Environment]{
		row:     func(e *store.Environment) []report.Cell { return pages.EnvironmentRow(e, none) },
		columns: append(slices.Clip(inTable), "term", "connections", "overloadedRounds"),
		inTable: inTable,
	}
}

func setListing(output format) listing[spec.PipelineSet] {
	columns := []string{"name", "pipelines", "ruleset", "interval", "generation"}

	return listing[spec.PipelineSet]{columns: columns, row: func(s *spec.PipelineSet) []report.Cell {
		template := &s.Spec.Template.Spec

		ruleset := template.Ruleset
		if canary := s.Spec.Canary; canary != nil && output != formatCSV {
			ruleset += fmt.Sprintf(" (canary: %s on %g%%)", canary.Ruleset, canary.Percent)
		}

		return []report.Cell{
			report.Text(s.Metadata.Name), report.Count(s.Spec.Count), report.Text(ruleset),
			report.Text(template.Interval.String()).Worth(float64(template.Interval)), report.Count(s.Metadata.Generation),
		}
	}}
}

func rulesetListing() listing[spec.Ruleset] {
	return listing[spec.Ruleset]{columns: []string{"name", "rules", "cells", "generation"}, row: func(r *spec.Ruleset) []report.Cell {
		generation := "built in"
		if r.Metadata.Generation > 0 {
			generation = strconv.FormatInt(r.Metadata.Generation, 10)
		}

		return []report.Cell{
			report.Text(r.Metadata.Name), report.Count(len(r.Spec.Rules)), report.Count(len(r.Spec.Memory)),
			report.Text(generation).Worth(float64(r.Metadata.Generation)),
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
	return listing[nodeDocument]{columns: []string{"name", "pipelines", "member"}, row: func(n *nodeDocument) []report.Cell {
		return []report.Cell{report.Text(n.Status.Name), report.Count(n.Status.Pipelines), report.Text(n.Status.Member)}
	}}
}
