package queries

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/promapi"
)

// A logEntry is a line of the file that Prometheus's query_log_file names.
type logEntry struct {
	Params struct {
		Query string `json:"query"`
		End   string `json:"end"`
	} `json:"params"`
	RuleGroup json.RawMessage `json:"ruleGroup"`

	// Prometheus 2 writes ts, and Prometheus 3 writes time.
	TS   string `json:"ts"`
	Time string `json:"time"`
}

// A logReader reads query logs. Its memory grows with the distinct queries, not with the lines.
type logReader struct {
	*Set

	seen, ofRules map[string]bool
	first, last   time.Time

	// These are of the file that is being read.
	entries, unread, firstUnread int
}

// addQueryLogs takes the logs together, since a rotated one is in several files.
func (s *Set) addQueryLogs(ctx context.Context, paths []string) error {
	const week = 7 * 24 * time.Hour

	if len(paths) == 0 {
		return nil
	}

	r := &logReader{Set: s, seen: map[string]bool{}, ofRules: map[string]bool{}}
	for _, rule := range s.Rules {
		r.ofRules[rule.Expr.String()] = true
	}

	for _, path := range paths {
		if err := r.read(ctx, path); err != nil {
			return err
		}
	}

	if span := r.last.Sub(r.first); span < week && !r.first.IsZero() {
		r.addGap(gapShortLog, "",
			fmt.Sprintf("The query log covers only %s, so it lacks the queries that are run less often.", model.Duration(span.Round(time.Second))),
			"Give a log of at least a week.")
	}

	return nil
}

func (r *logReader) read(ctx context.Context, path string) error {
	const longestLine = 64 << 20

	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the query log: %w", err)
	}
	defer func() { _ = file.Close() }() // It was only read.

	text, err := input.Unpack(file)
	if err != nil {
		return fmt.Errorf("read the query log %s: %w", path, err)
	}

	r.entries, r.unread, r.firstUnread = 0, 0, 0

	lines := bufio.NewScanner(input.Text(text))
	lines.Buffer(nil, longestLine)

	for number := 1; lines.Scan() && ctx.Err() == nil; number++ {
		r.add(lines.Bytes(), place{path, number})
	}
	if err := cmp.Or(ctx.Err(), lines.Err()); err != nil {
		return fmt.Errorf("read the query log %s: %w", path, err)
	}

	if r.entries == 0 {
		return fmt.Errorf("%s holds no logged query: want the JSON lines that Prometheus writes to its query_log_file", path)
	}

	if r.unread > 0 {
		r.skip(place{path, r.firstUnread}, notUnderstood, "this line is not an entry of a query log (lines like it: %d)", r.unread)
	}

	return nil
}

func (r *logReader) add(line []byte, at place) {
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}

	var entry logEntry
	if err := json.Unmarshal(line, &entry); err != nil || entry.Params.Query == "" {
		r.unread++
		r.firstUnread = cmp.Or(r.firstUnread, at.line)
		r.search(string(line), at, withSelectors)

		return
	}

	r.entries++

	// A log shipper may have rewritten the time, which only tells how long the log is.
	if when, err := time.Parse(time.RFC3339, cmp.Or(entry.Time, entry.TS, entry.Params.End)); err == nil {
		r.first = slices.MinFunc([]time.Time{cmp.Or(r.first, when), when}, time.Time.Compare)
		r.last = slices.MaxFunc([]time.Time{r.last, when}, time.Time.Compare)
	}

	// A rule that was given is known better from its definition.
	query := entry.Params.Query
	if r.seen[query] || strings.HasSuffix(query, promapi.Comment) || entry.RuleGroup != nil && r.ofRules[query] {
		return
	}
	r.seen[query] = true

	reader := Reader{Reason: Reason{Kind: KindLog, Place: at.String()}}
	if entry.RuleGroup != nil {
		reader.Kind, reader.Name = KindAlert, "a rule in the query log"
	}

	reader.Uses = r.usesOf("the log", query, at)
	r.Others = append(r.Others, reader)
}
