package main

import (
	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// environmentListing has a cell for a limit that is left out: empty in CSV, and <none> in a table.
func environmentListing(output format) listing[store.Environment] {
	columns := []string{"name", "members", "ready", "reason", "round", "workers", "quota", "pending", "load", "leader"}

	none := "<none>"
	if output == formatCSV {
		none, columns = "", append(columns, "term", "connections", "overloadedRounds")
	}

	return listing[store.Environment]{columns, func(e *store.Environment) []report.Cell {
		return pages.EnvironmentRow(e, none)[:len(columns)]
	}}
}

// memberListing is the listing of pipelines, with their workers at the end.
func memberListing(output format) listing[store.Pipeline] {
	plain := pipelineListing(output)

	return listing[store.Pipeline]{append(plain.columns, "workers", "pending"), func(p *store.Pipeline) []report.Cell {
		return append(plain.row(p), report.Count(p.Status.World.Workers), report.Count(p.Status.World.Pending))
	}}
}
