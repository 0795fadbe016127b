package report_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/browsertest"
	"github.com/watchbill/watchbill/internal/report"
)

// A liveServer answers behind basic authentication, with a handler that a test can change.
type liveServer struct {
	handler  atomic.Value
	requests atomic.Int64
}

func (s *liveServer) show(status int, page report.Page) {
	page.Refresh = 10 * time.Millisecond

	s.handler.Store(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = page.WriteHTML(w)
	}))
}

func openLive(t *testing.T, page report.Page) (*browsertest.Tab, *liveServer) {
	t.Helper()

	live := &liveServer{}
	live.show(http.StatusOK, page)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)

			return
		}

		if r.URL.Path == "/favicon.ico" {
			t.Error("the browser asked for an icon")
		}

		live.requests.Add(1)
		live.handler.Load().(http.Handler).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	tab := browsertest.New(t)
	tab.Open("live", strings.Replace(server.URL, "://", "://reader:secret@", 1))

	return tab, live
}

func TestALivePageSaysWhenItIsNotCurrentAndRecovers(t *testing.T) {
	tab, server := openLive(t, report.Page{Title: "Fleet", Answer: []string{"12 pipelines"}})

	for want, handler := range map[string]http.HandlerFunc{
		"the server does not answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"answers with status 502": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<main>proxy</main>", http.StatusBadGateway)
		},
	} {
		server.handler.Store(handler)
		tab.WaitFor(want)

		if text := tab.Text(); !strings.Contains(text, "12 pipelines") || !strings.Contains(text, "no longer current") {
			t.Errorf("the page lacks its last figures or the warning:\n%s", text)
		}
	}

	tab.Check("live-stale")

	server.show(http.StatusServiceUnavailable, report.Page{Title: "Lost", Alarm: true, Answer: []string{"etcd is away"}})
	tab.WaitFor("etcd is away")
	tab.Check("live-alarm")

	if text := tab.Text() + tab.Eval("document.title"); strings.Contains(text, "no longer current") || strings.Contains(text, "Fleet") {
		t.Errorf("the page keeps the warning or its old title:\n%s", text)
	}
}

func TestALivePageKeepsTheReadersPlace(t *testing.T) {
	long := report.Table{Title: "Long"}
	for range 100 {
		long.Add(report.Link("next", "next"), report.Text(strings.Repeat("wide", 100)))
	}

	facts := report.Table{Title: "Facts", Rows: [][]report.Cell{{report.Text("Read:"), report.Items("a=1", "b=2")}}}
	tab, server := openLive(t, report.Page{Subject: "round 1", Tables: []report.Table{long}})

	tab.Eval(`(window.table = document.querySelector(".scroll"), document.links[0].focus(), table.scrollLeft = 70, scrollTo(0, 900))`)
	tab.Eval(`window.was = table.getBoundingClientRect().top`)

	server.show(http.StatusOK, report.Page{Subject: "round 2", Answer: []string{"News."}, Tables: []report.Table{facts, long}})
	tab.WaitFor("round 2")

	const place = `[table.scrollLeft, Math.abs(table.getBoundingClientRect().top - was) < 2, document.activeElement.tagName]`
	if got, want := tab.Eval(place), "70,true,A"; got != want {
		t.Errorf("%s is %s, want %s", place, got, want)
	}

	tab.Eval(`getSelection().selectAllChildren(document.querySelector(".subject"))`)
	server.show(http.StatusOK, report.Page{Subject: "round 3", Tables: []report.Table{long}})
	tab.WaitFor("paused while text is selected")

	if selected := tab.Eval("getSelection()"); strings.TrimSpace(selected) != "round 2" {
		t.Errorf("the selection is %q", selected)
	}

	tab.Eval("getSelection().empty()")
	tab.WaitFor("round 3")

	if text := tab.Text(); strings.Contains(text, "Facts") || strings.Contains(text, "News") {
		t.Errorf("the page keeps what is gone:\n%s", text)
	}

	tab.Click("next")

	if path := tab.Eval("location.pathname"); path != "/next" {
		t.Errorf("the link leads to %s", path)
	}
}

func TestAHiddenPageAsksForNothing(t *testing.T) {
	tab, server := openLive(t, report.Page{Subject: "round 1"})

	// A headless tab is never hidden. The promise is kept once the page waits to be shown.
	tab.Eval(`new Promise(resolve => {
		Object.defineProperty(document, "hidden", { value: true, configurable: true });
		document.addEventListener = (...args) => resolve(EventTarget.prototype.addEventListener.apply(document, args));
	})`)

	before := server.requests.Load()
	server.show(http.StatusOK, report.Page{Subject: "round 2"})
	tab.Check("live-hidden")

	if asked := server.requests.Load() - before; asked > 0 {
		t.Errorf("the hidden page made %d requests", asked)
	}

	tab.Eval(`(delete document.hidden, document.dispatchEvent(new Event("visibilitychange")))`)
	tab.WaitFor("round 2")
}
