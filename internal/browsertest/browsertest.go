// Package browsertest opens pages of package report in headless Chromium, and fails a test if a reader would find fault with them.
//
// WATCHBILL_TEST_CHROMIUM is the path of the browser. Without it, and with -short, the tests are skipped.
// WATCHBILL_TEST_SCREENSHOTS, if set, is a folder that gets a picture of each view that is checked.
package browsertest

import (
	"context"
	_ "embed"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

const patience = time.Minute

//go:embed faults.js
var faultsScript string

// A view is one way in which a reader sees a page.
type view struct {
	name, scheme string
	width        int64
	style        string
}

const wideFont = `* { font-family: "DejaVu Sans Mono", monospace !important; letter-spacing: .12em !important; }`

// views ends with the one in which a tab is left.
func views() []view {
	return []view{
		{"phone-wide-font", "light", 360, wideFont},
		{"phone-dark", "dark", 360, ""},
		{"phone-light", "light", 360, ""},
		{"desktop-wide-font", "light", 1200, wideFont},
		{"desktop-dark", "dark", 1200, ""},
		{"desktop-light", "light", 1200, ""},
	}
}

// A Tab is the only tab of a browser that ends with the test.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu     sync.Mutex
	faults []string // of the console and the network, not yet reported
}

// New starts a browser that can reach only loopback, or skips the test.
func New(t testing.TB) *Tab {
	t.Helper()

	path := os.Getenv("WATCHBILL_TEST_CHROMIUM")
	if path == "" || testing.Short() {
		t.Skip("needs WATCHBILL_TEST_CHROMIUM, and is not short")
	}

	ctx, cancel := chromedp.NewContext(context.WithoutCancel(t.Context()), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	))
	tab := &Tab{t: t, ctx: ctx}

	t.Cleanup(func() {
		cancel()
		tab.reportEvents()
	})

	if err := chromedp.Listen(ctx, tab.observe); err != nil {
		t.Fatalf("start %s: %v", path, err)
	}

	return tab
}

// observe notes errors on the console, and requests for anything but a page. A page may have an error status, or get no answer.
func (tab *Tab) observe(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()

	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		tab.faults = append(tab.faults, "exception: "+(&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled:
		tab.faults = append(tab.faults, "console: a script called console."+string(e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" && e.Entry.Source != "network" {
			tab.faults = append(tab.faults, "console: "+e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") && withoutUser(e.Request.URL) != withoutUser(e.DocumentURL) {
			tab.faults = append(tab.faults, "request: "+e.Request.URL)
		}
	}
}

func withoutUser(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}

	parsed.User = nil

	return parsed.String()
}

func (tab *Tab) reportEvents() {
	tab.t.Helper()

	tab.mu.Lock()
	defer tab.mu.Unlock()

	for _, fault := range tab.faults {
		tab.t.Errorf("%s", fault)
	}

	tab.faults = nil
}

func run[T any](tab *Tab, what string, action chromedp.Action[T]) T {
	tab.t.Helper()

	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()

	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatalf("%s: %v", what, err)
	}

	return result
}

// Open loads a page, whatever its status, and checks it under a name. The address may hold a user and a password.
func (tab *Tab) Open(name, address string) {
	tab.t.Helper()

	run(tab, "open "+address, chromedp.Navigate(address))
	tab.Check(name)
}

// Check looks at the page as it is now: at the widths of a desktop and a phone, light, dark, and in a much wider font.
// The test fails for an error on the console, a request for anything but the page, a page that scrolls sideways,
// text that is too small or too faint, chart text that is clipped or overlaps something, and markup that no page has.
// The name tells the page in failures and in the names of screenshots.
func (tab *Tab) Check(name string) {
	tab.t.Helper()

	for _, v := range views() {
		run(tab, "show "+v.name, chromedp.Steps(chromedp.EmulateViewport(v.width, 800), preferScheme(v.scheme)))

		for _, fault := range run(tab, "check "+name, chromedp.Evaluate[[]string](fmt.Sprintf("(%s)(%q)", faultsScript, v.style))) {
			tab.t.Errorf("%s, %s: %s", name, v.name, fault)
		}

		if folder := os.Getenv("WATCHBILL_TEST_SCREENSHOTS"); folder != "" {
			tab.photograph(filepath.Join(folder, name+"-"+v.name+".png"))
		}
	}

	tab.reportEvents()
}

func preferScheme(scheme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})

		return err
	})
}

func (tab *Tab) photograph(path string) {
	tab.t.Helper()

	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		tab.t.Fatal(err)
	}

	if err := os.WriteFile(path, run(tab, "take a screenshot", chromedp.FullScreenshot(100)), 0o644); err != nil {
		tab.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression, as a string. It waits for a promise.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()

	return run(tab, expression, chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise))
}

// Text returns what the page shows. A tab character parts the cells of a row.
func (tab *Tab) Text() string {
	tab.t.Helper()

	return tab.Eval("document.body.innerText")
}

// Click follows the first link whose text contains text, and waits for its page.
func (tab *Tab) Click(text string) {
	tab.t.Helper()

	tab.leave("follow the link "+text, fmt.Sprintf("[...document.links].find(link => link.textContent.includes(%q)).click()", text))
}

// Submit types text into the page's form, sends it, and waits for the next page.
func (tab *Tab) Submit(text string) {
	tab.t.Helper()

	tab.leave("submit "+text, fmt.Sprintf("document.forms[0].elements[0].value = %q; document.forms[0].requestSubmit()", text))
}

func (tab *Tab) leave(what, script string) {
	tab.t.Helper()

	run(tab, what, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.RunResponse(ctx, chromedp.Evaluate[chromedp.Void](script))

		return err
	}))
}

// WaitFor waits until the page shows text.
func (tab *Tab) WaitFor(text string) {
	tab.t.Helper()

	shown := tab.Eval(fmt.Sprintf(`new Promise(resolve => {
		const look = () => document.body.innerText.includes(%q) && resolve(document.body.innerText);
		new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true });
		setTimeout(() => resolve(document.body.innerText), %d);
		look();
	})`, text, (patience - time.Second).Milliseconds()))

	if !strings.Contains(shown, text) {
		tab.t.Fatalf("the page does not come to show %q:\n%s", text, shown)
	}
}
