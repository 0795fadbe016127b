package browsertest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/browsertest"
)

// A recorder keeps the failures that a test would have had.
type recorder struct {
	testing.TB

	failures string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures += fmt.Sprintf(format+"\n", args...)
}

func TestEachFaultIsFound(t *testing.T) {
	t.Setenv("WATCHBILL_TEST_SCREENSHOTS", "")

	pages := []struct{ html, want string }{
		{`<figure><p>fine</p></figure>`, ""},
		{`<script>missing()</script>`, "missing is not defined"},
		{`<script>console.error("no")</script>`, "console.error"},
		{`<meta http-equiv="Content-Security-Policy" content="script-src 'none'"><script>1</script>`, "Content Security Policy"},
		{`<link rel="stylesheet" href="/0">`, "request: http"},
		{`<p style="width: 500px">wide</p>`, "phone-light: the page scrolls sideways"},
		{`<p><b>name</b></p>`, "injected markup: <b>"},
		{`<p onclick="go()">name</p>`, "injected markup: <p onclick"},
		{`<p style="font-size: 9px">small</p>`, "too small"},
		{`<figure><svg viewBox="0 0 1000 100"><text y="50">shrunk</text></svg></figure>`, "phone-light: too small"},
		{`<p style="color: light-dark(#000, #aaa); color-scheme: light dark">faint</p>`, "desktop-dark: too little contrast"},
		{`<figure><div>one</div><div style="margin-top: -1em">two</div></figure>`, "text overlaps text"},
		{`<figure><div>one</div><div class="bar" style="margin-top: -1em; height: 1em"></div></figure>`, "text overlaps a mark"},
		{`<figure><p style="width: 60px; overflow: hidden">illicitly</p></figure>`, "desktop-wide-font: clipped"},
	}

	const head = `<!DOCTYPE html><link rel="icon" href="data:,">`

	routes := http.NewServeMux()
	for i, page := range pages {
		routes.HandleFunc(fmt.Sprint("/", i), func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, head, page.html) })
	}

	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	seen := &recorder{TB: t}
	tab := browsertest.New(seen)

	for i, page := range pages {
		seen.failures = ""

		tab.Open("page", fmt.Sprint(server.URL, "/", i))

		if !strings.Contains(seen.failures, page.want) || page.want == "" && seen.failures != "" {
			t.Errorf("%s: want the fault %q, got:\n%s", page.html, page.want, seen.failures)
		}
	}
}
