package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/internal/proxytest"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// Neither source here ever ends, so the command can only end by the signal.
func TestASignalEndsAnInspectionThatIsWaiting(t *testing.T) {
	asked := make(chan struct{}, 1)

	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	defer silent.Close()

	for _, source := range []string{"-", "--prometheus=" + silent.URL} {
		var stderr bytes.Buffer

		cmd := commandLeavingNothing(t, "inspect", source)
		cmd.Stderr = &stderr

		stdin, err := cmd.StdinPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}

		if source != "-" {
			<-asked
		} else if _, err := stdin.Write(bytes.Repeat([]byte("# More than a pipe holds.\n"), 10_000)); err != nil {
			t.Fatal(err)
		}

		err = errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait())
		if cmd.ProcessState.ExitCode() != exitFailure || stderr.String() != "watchbill: interrupted\n" {
			t.Errorf("%s: it ended with %v, after %q", source, err, &stderr)
		}
	}
}

func TestInspectUsesCredentialsAndShowsNone(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeExporter(w, 1, 0) }))
	defer target.Close()

	server := promtest.Start(t, promtest.ScrapeConfig(time.Second, target.Listener.Addr().String()), "--scrape.discovery-reload-interval=10ms")
	server.Await("up == 1")

	proxy := proxytest.Start(t, server.URL, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("Authorization") == "Bearer hunter2-token" && r.Header.Get("X-Scope-OrgID") == "hunter2-tenant" {
			server.ServeHTTP(w, r)
		} else {
			http.Error(w, fmt.Sprint(r.Header), http.StatusUnauthorized)
		}
	})

	folder := t.TempDir()
	credentials, rules, page := filepath.Join(folder, "http.yml"), filepath.Join(folder, "rules.yml"), filepath.Join(folder, "page.html")

	if err := errors.Join(
		os.WriteFile(credentials, []byte("authorization: {credentials: hunter2-token}"), 0o600),
		os.WriteFile(rules, []byte("groups: [{name: g, rules: [{alert: A, expr: request_seconds_bucket}]}]"), 0o600),
	); err != nil {
		t.Fatal(err)
	}

	for tenant, want := range map[string]string{"hunter2-tenant": "per month, are read by nothing", "hunter2-other": "401 Unauthorized"} {
		cmd := commandLeavingNothing(t, "inspect", "--prometheus", proxy.URL+"?key=hunter2-key", "--http.config.file", credentials,
			"--header", "X-Scope-OrgID: "+tenant, "--rules", rules, "--report", page)

		output, err := cmd.CombinedOutput()
		html, _ := os.ReadFile(page)

		if !bytes.Contains(output, []byte(want)) || bytes.Contains(append(output, html...), []byte("hunter2")) || (err == nil) != (tenant == "hunter2-tenant") {
			t.Errorf("as %s it ended with %v:\n%s", tenant, err, output)
		}
	}
}

// writeExporter writes 50 series per object: a histogram of 20, a gauge of 10, and 20 among 1,000 smaller metrics.
func writeExporter(w http.ResponseWriter, objects int, now int64) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")

	out := bufio.NewWriter(w)
	defer out.Flush()

	for object := range objects {
		names := fmt.Sprintf(`namespace="team-%d",pod="checkout-7d9f8b6c5-%05d",uid="%036d",container="app",node="node-%d"`, object%40, object, object, object%25)
		count := now % 1e6 * int64(object%13)

		for i := range 20 {
			fmt.Fprintf(out, "request_seconds_bucket{%s,le=\"%d\"} %d\n", names, 1<<i, count*int64(min(i, 6)))
			fmt.Fprintf(out, "part_%d_bytes{%s} %d\n", object%50*20+i, names, count*count%9973)

			if i < 10 {
				fmt.Fprintf(out, "pod_phase{%s,phase=\"phase-%d\"} %d\n", names, i, i/9)
			}
		}
	}
}

// BenchmarkLiveServer audits a real Prometheus while it scrapes 50 targets. It takes over a minute to gather five scrapes first.
func BenchmarkLiveServer(b *testing.B) {
	const targets, seriesPerObject, aboutEachScrape = 50, 50, 5

	for _, series := range []int{50_000, 500_000} {
		b.Run(fmt.Sprint("series=", series), func(b *testing.B) {
			var addresses []string

			for range targets {
				target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					writeExporter(w, series/targets/seriesPerObject, time.Now().Unix())
				}))
				defer target.Close()

				addresses = append(addresses, target.Listener.Addr().String())
			}

			server := promtest.Start(b, promtest.ScrapeConfig(15*time.Second, addresses...))
			defer server.Stop()

			ready := fmt.Sprintf("count(sum_over_time(up[10m]) >= 5) == %d", targets)
			if err := poll.For(10*time.Minute, func() error {
				if len(server.Query(ready)) == 0 {
					return errors.New("the targets have not all been scraped five times")
				}

				return nil
			}); err != nil {
				b.Fatal(err)
			}

			proxy, peak := proxytest.Start(b, server.URL, nil), int64(0)

			var cpu time.Duration

			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), "watchbill", "inspect", "--prometheus", proxy.URL, "--by", "job,namespace", "--rules", "/dev/stdin", "-o", "json")
				cmd.Stdin = strings.NewReader("groups: [{name: g, rules: [{alert: A, expr: 'sum by (le) (rate(request_seconds_bucket[5m]))'}]}]")

				var result inspect.Result

				output, err := cmd.Output()
				if err = errors.Join(err, json.Unmarshal(output, &result)); err != nil {
					b.Fatal(err)
				}
				if result.Current.ActiveSeries != int64(series+targets*aboutEachScrape) || result.Savings.Series != series*3/5 {
					b.Fatalf("%d series are active, and %d unread", result.Current.ActiveSeries, result.Savings.Series)
				}

				peak = max(peak, 1024*cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}

			b.ReportMetric(float64(peak)/1e6, "peak-MB")
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(proxy.MostInFlight()), "most-in-flight")
		})
	}
}
