// Package audit holds what inspect and reduce are both given: where somebody's
// series are, and the evidence of what reads them. Nothing that it names is ever changed.
package audit

import (
	"time"

	"github.com/watchbill/watchbill/internal/promapi"
)

// A File is a text to read or to write. Its name appears in messages.
type File struct {
	Name string
	Data []byte

	// Path, if it is set, is read in place of Data, so that a large file is never held whole.
	Path string

	// InFolder says that only a folder above it was named, so that it may be empty.
	InFolder bool
}

// Inputs are the series and the evidence. Each may be left out.
type Inputs struct {
	// Paths are Prometheus's data folders and blocks. For inspect they may be dumps instead: files, URLs, or "-".
	Paths []string

	// Server is a query API to read in place of Paths. Its own rules are evidence too.
	Server *promapi.Client

	// At is the time for which a server or a folder answers; its latest if zero.
	At time.Time

	// Match is a selector, such as {job="api"}, that narrows everything to its series.
	Match string

	// Rules and Dashboards may be any files that hold queries. A file's contents decide how it is read.
	Rules, Dashboards []File

	// Grafana is a server whose dashboards, library panels and alert rules are evidence.
	Grafana *promapi.Client

	// QueryLogs are the paths of Prometheus's query logs, gzipped or not.
	QueryLogs []string

	// Keep are regular expressions. A metric whose whole name matches one is always in use.
	Keep []string

	// Excluded are the globs by which files were left out of Rules and Dashboards. They are recorded in what is written.
	Excluded []string

	// Waive names the gaps to go on in spite of, by ID or by kind.
	Waive []string

	// Progress is told how far a task has come, from any goroutine.
	Progress func(task string, done, total int64)
}
