package pages

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// refresh is how often an open page asks for itself again.
const refresh = 5 * time.Second

// A Site serves a node's pages: the fleet at /, and a pipeline at /pipelines/NAME. It only reads. Every request is
// answered within two seconds: if etcd is slow or lost, with the last figures and a warning.
type Site struct {
	store *store.Store
	node  string
	ready func() error

	// The two are apart, so that neither kind of page can keep the other waiting.
	fleet, pipelines *cache
}

// An edition is a page at one time. It never changes.
type edition struct {
	status int
	html   []byte
	failed bool

	// known is the page as it was last read, if it ever was, and replay is what a pipeline's was made from.
	known  *report.Page
	replay *store.Replay
}

// NewSite returns the site of the named node. Ready says why that node is not ready, or returns nil.
func NewSite(fleet *store.Store, node string, ready func() error) *Site {
	s := &Site{store: fleet, node: node, ready: ready}
	s.fleet, s.pipelines = newCache(s.guard(s.readFleet), s.late), newCache(s.guard(s.readPipeline), s.late)

	return s
}

// Run reads pages from etcd as they are asked for, until the context ends.
func (s *Site) Run(ctx context.Context) {
	var goroutines sync.WaitGroup

	goroutines.Go(func() { s.fleet.run(ctx) })
	goroutines.Go(func() { s.pipelines.run(ctx) })
	goroutines.Wait()
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var page *edition

	switch name, isPipeline := strings.CutPrefix(r.URL.Path, "/pipelines/"); {
	case r.URL.Path == "/":
		page = s.fleet.get("")
	case isPipeline && name == "":
		// This is where the fleet's form leads. http.Redirect would make the address absolute.
		w.Header().Set("Location", "./"+cmp.Or(url.PathEscape(strings.TrimSpace(r.FormValue("name"))), "../"))
		w.WriteHeader(http.StatusSeeOther)

		return
	case isPipeline && !strings.Contains(r.URL.EscapedPath()[len("/pipelines/"):], "/"):
		page = s.pipelines.get(name)
	default:
		http.Error(w, "not found; a node serves /, /pipelines/NAME, /metrics, /-/healthy and /-/ready", http.StatusNotFound)

		return
	}

	if page == nil {
		http.Error(w, "too many other pages are waiting to be read; try again in a moment", http.StatusTooManyRequests)

		return
	}

	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(page.status)
	_, _ = w.Write(page.html) // it fails only when the browser has gone
}

// guard keeps a fault in a page from ending the node, as net/http does for a handler.
func (s *Site) guard(read reader) reader {
	return func(ctx context.Context, name string, last *edition) (next *edition) {
		defer func() {
			if fault := recover(); fault != nil {
				next = s.failure(name, nil, fmt.Errorf("internal error: %v", fault))
			}
		}()

		return read(ctx, name, last)
	}
}

func (s *Site) readFleet(ctx context.Context, _ string, last *edition) *edition {
	summary, err := s.store.QuickSummary(ctx)
	if err != nil {
		return s.failure("", last, err)
	}

	return s.publish("", http.StatusOK, Fleet(summary))
}

func (s *Site) readPipeline(ctx context.Context, name string, last *edition) *edition {
	var earlier *store.Replay
	if last != nil {
		earlier = last.replay
	}

	replay, err := s.store.Replay(ctx, store.Query{Name: name}, earlier)

	switch {
	case errors.Is(err, store.ErrNotFound):
		return s.publish(name, http.StatusNotFound, report.Page{Title: "No such pipeline", Answer: []string{
			fmt.Sprintf("The fleet has no pipeline named %q.", name),
			"The members of a set are named SET-0, SET-1 and so on. 'watchbill get pipelines' lists them all.",
		}})
	case err != nil:
		return s.failure(name, last, err)
	}

	published := s.publish(name, http.StatusOK, pipelinePage(replay))
	published.replay = replay

	return published
}

// publish returns the edition of a page that has just been read.
func (s *Site) publish(name string, status int, page report.Page) *edition {
	page.Date = time.Now()

	published := s.render(name, status, page)
	published.known = &page

	return published
}

// failure returns the edition of a page that could not be read.
func (s *Site) failure(name string, last *edition, cause error) *edition {
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errors.New("etcd does not answer")
	}

	failed := s.outdated(name, last, fmt.Sprintf("The fleet cannot be read: %v.", cause))
	failed.failed = true

	return failed
}

func (s *Site) late(name string, last *edition) *edition {
	if last != nil && last.failed {
		return last
	}

	return s.outdated(name, last, "The fleet is still being read: etcd is slow or out of reach, or this node is busy.")
}

// outdated returns what is known of a page, under a warning.
func (s *Site) outdated(name string, last *edition, warning string) *edition {
	if last == nil || last.known == nil {
		title := "Fleet"
		if name != "" {
			title = name
		}

		return s.render(name, http.StatusServiceUnavailable, report.Page{Title: title, Alarm: true, Answer: []string{warning, "This page keeps trying."}})
	}

	page := *last.known
	warning += " What follows is from " + page.Date.UTC().Format("2006-01-02 15:04:05 MST") + "."
	page.Alarm, page.Answer = true, slices.Concat([]string{warning}, page.Answer)

	shown := s.render(name, http.StatusServiceUnavailable, page)
	shown.known, shown.replay = last.known, last.replay

	return shown
}

// render adds what every page has. The name is empty for the fleet's.
func (s *Site) render(name string, status int, page report.Page) *edition {
	page.Refresh = refresh

	if name != "" {
		page.Parent = report.Link("The whole fleet", "../")
	}

	if err := s.ready(); err != nil {
		page.Notes = append(slices.Clip(page.Notes), fmt.Sprintf("This page comes from the node %s, which is not ready: %v.", s.node, err))
	}

	var html bytes.Buffer
	if err := page.WriteHTML(&html); err != nil {
		return &edition{status: http.StatusInternalServerError, html: []byte("The page cannot be drawn.")}
	}

	return &edition{status: status, html: html.Bytes()}
}
