package inspect_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/inspect"
)

const dump = `# HELP phase What a pod is doing.
# TYPE phase gauge
phase{pod="a",uid="1",phase="up"} 1
phase{pod="a",uid="1",phase="down"} 0
phase{pod="b",uid="2",phase="up"} 1
phase{pod="b",uid="2",phase="down"} 0
# TYPE wait histogram
wait_bucket{le="1"} 1
wait_bucket{le="+Inf"} 2
wait_sum 3.5
wait_count 2
{"größe.bytes","der ort"="Zürich"} 7
`

func run(tb testing.TB, options inspect.Options) *inspect.Result {
	tb.Helper()

	result, err := inspect.Run(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}

	return result
}

func from(paths ...string) audit.Inputs {
	return audit.Inputs{Paths: paths}
}

func piped(text string) inspect.Options {
	return inspect.Options{Inputs: from("-"), Stdin: strings.NewReader(text)}
}

func savings(result *inspect.Result) map[string]int {
	saved := map[string]int{}
	for _, label := range result.Labels {
		saved[label.String()] = label.SeriesSaved
	}

	return saved
}

func gzipped(text string) string {
	var packed bytes.Buffer

	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, text)
	writer.Close()

	return packed.String()
}

func TestFormsOfOneDump(t *testing.T) {
	want := map[string]int{"pod + uid": 2, "phase": 2, "le": 1, "pod": 0, "uid": 0, "der ort": 0}

	for name, text := range map[string]string{
		"clean":           dump,
		"CRLF":            strings.ReplaceAll(dump, "\n", "\r\n"),
		"BOM":             "\ufeff" + dump,
		"no last newline": strings.TrimSuffix(dump, "\n"),
		"indented":        strings.ReplaceAll(dump, "\n", " \n\n\t"),
		"gzip":            gzipped("\ufeff" + dump),
		"empty label":     strings.Replace(dump, "wait_sum", `wait_sum{pod=""}`, 1),
		"OpenMetrics":     strings.Replace(dump, "} 2\n", "} 2 1700000000.5 # {trace=\"x\"} 0.5\n", 1) + "# UNIT a b\n# EOF\n",
	} {
		result := run(t, piped(text))
		if diff := cmp.Diff(want, savings(result)); diff != "" || result.Series != 9 || len(result.Warnings) > 0 {
			t.Errorf("%s: %d series, warnings %q\n%s", name, result.Series, result.Warnings, diff)
		}
	}
}

func TestRepeatedSeriesCountOnce(t *testing.T) {
	result := run(t, piped(dump+strings.ReplaceAll(dump, `pod="a",uid="1"`, `uid="1",pod="a"`)))
	if result.Series != 9 || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "9 of its 18") {
		t.Errorf("%d series, warnings %q", result.Series, result.Warnings)
	}
}

func TestBrokenDumps(t *testing.T) {
	for text, want := range map[string]string{
		"a 1\n\n# c\nb{c=\"d} 1\ne{f=\"g\"} 1\n": "standard input:4: cannot read `b{c=\"d} 1`",
		"a 1\r\nb one\r\n":                       ":2: cannot read `b one`",
		"a\n":                                    ":1: cannot read `a`",
		"<html>\n":                               ":1: cannot read `<html>`",
		"a 1\nb 1\x00\n":                         `:2: cannot read "b 1\x00": it is binary`,
		"a{b=\"1\",b=\"2\"} 1\n":                 `the label "b" is given twice`,
		"{b=\"1\"} 1\n":                          ":1: cannot read",
		"a{b=\"\xff\"} 1\n":                      "invalid UTF-8",
		"a 1\n" + strings.Repeat("b", 2<<20):     ":2: the line is longer than 1 MiB",
		"# only comments\n":                      "no samples",
		gzipped(dump)[:150]:                      "unexpected EOF",
	} {
		if _, err := inspect.Run(t.Context(), piped(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestProjectionAndBudget(t *testing.T) {
	options := piped(dump)
	options.ResourceLabels, options.Scale = []string{"pod", "uid", "der ort"}, 1000
	options.Budget = gate.Budget{{Figure: "series", Most: 104}}

	result := run(t, options)
	if got := result.Projected.Series; got != 4+5*1000 {
		t.Errorf("projected %d series", got)
	}
	if verdict := result.Budget[0]; !verdict.Exceeded || verdict.ExceededAt != 21 {
		t.Errorf("the verdict is %+v", verdict)
	}

	// 5,004 series for 15 days, at about 2 bits for a value that stays and 7 bytes for a random one.
	samples := float64(5004 * 15 * 5760)
	low, high := float64(result.Projected.Bytes.Low.Chunks)/samples, float64(result.Projected.Bytes.High.Chunks)/samples

	if low < 0.25 || low > 0.5 || high < 6.5 || high > 8.5 {
		t.Errorf("chunks take %.2f to %.2f bytes a sample", low, high)
	}
}

func TestUnused(t *testing.T) {
	options := piped(dump)
	options.Rules = []audit.File{{Name: "rules", Data: []byte(`groups: [{name: g, rules: [{alert: A, expr: 'wait_bucket{le="1"} / ignoring (le) wait_count < 0.9'}]}]`)}}
	options.Dashboards = []audit.File{{Name: "board", Data: []byte(`{"panels": [{"targets": [{"expr": "sum by (phase) (phase)"}]}]}`)}}

	want := &inspect.Unused{
		Queries: 2, Metrics: []string{"größe.bytes"}, Series: 1, Labels: []string{"der ort", "pod", "uid"},
		Aggregations: []inspect.Aggregation{{Metric: "phase", Labels: []string{"pod", "uid"}, Function: "sum", SeriesSaved: 2}},
	}

	got := run(t, options).Unused
	got.KeptBy, got.RecordingRules = nil, nil

	options.Stdin = piped(dump).Stdin
	options.Dashboards = append(options.Dashboards, audit.File{Name: "again", Data: []byte(`{"panels": [{"targets": [{"expr": "phase"}]}]}`)})
	if keepers := run(t, options).Unused.KeptBy; len(keepers) != 2 || keepers[0].Kind == keepers[1].Kind {
		t.Errorf("want the alert and one of the two panels, which keep the same: %+v", keepers)
	}

	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestURLs(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/metrics", "/other":
			if r.Referer() != "" {
				t.Errorf("a redirect passed on %s", r.Referer())
			}

			fmt.Fprint(w, dump)
		case "/moved":
			http.Redirect(w, r, "/other", http.StatusFound)
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, gzipped(strings.Repeat(dump, 1000)))
		case "/trickle":
			fmt.Fprint(w, "a 1\nb{c=")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/silent":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	both := inspect.Options{Inputs: from(server.URL+"/metrics", server.URL+"/moved?token=secret")}
	if result := run(t, both); result.Series != 18 || savings(result)["instance"] != 9 {
		t.Errorf("two targets have %d series", result.Series)
	}
	if both.SameTarget = true; run(t, both).Series != 9 {
		t.Error("two scrapes of one target are not merged")
	}

	secret := strings.Replace(server.URL, "//", "//user:secret@", 1)

	for want, options := range map[string]inspect.Options{
		"404 Not Found":               {Inputs: from(secret + "/missing")},
		"larger than 9.8 KiB":         {Inputs: from(secret + "/bomb"), MaxBytes: 10_000},
		"within 200ms; raise timeout": {Inputs: from(secret + "/trickle"), Timeout: 200 * time.Millisecond},
		"within 100ms; raise timeout": {Inputs: from(secret + "/silent"), Timeout: 100 * time.Millisecond},
	} {
		_, err := inspect.Run(t.Context(), options)
		if !errors.Is(err, inspect.ErrFetch) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRealDumps(t *testing.T) {
	folder := os.Getenv("WATCHBILL_TEST_DATA")
	if folder == "" {
		t.Skip("WATCHBILL_TEST_DATA is not set")
	}

	for name, want := range map[string]struct {
		series, warnings  int
		saved             map[string]int
		resource          string
		resources, growth int
	}{
		"kube-state-metrics-k8s1.35":        {1698, 0, map[string]int{"reason": 175, "pod": 0, "uid": 0, "pod + uid": 876}, "pod", 25, 1180},
		"etcd-k8s1.35":                      {1461, 0, map[string]int{"grpc_code": 688, "grpc_method": 660}, "grpc_code", 17, 731},
		"crossplane-uxp-controller-runtime": {1187, 2, map[string]int{"host": 525}, "host", 37, 705},
		"flux-helm-controller-trimmed":      {64, 0, nil, "name", 1, 17},
	} {
		result := run(t, inspect.Options{Inputs: from(filepath.Join(folder, name+".prom")), ResourceLabels: []string{want.resource}, Scale: 50})

		if result.Series != want.series || len(result.Warnings) != want.warnings {
			t.Errorf("%s: %d series, warnings %q", name, result.Series, result.Warnings)
		}
		if result.Resources.Values[0] != want.resources || result.Projected.Series != int64(want.series+49*want.growth) {
			t.Errorf("%s: %+v projects to %d", name, result.Resources, result.Projected.Series)
		}

		for labels, saved := range want.saved {
			if got, listed := savings(result)[labels]; !listed || got != saved {
				t.Errorf("%s: %s saves %d, want %d", name, labels, got, saved)
			}
		}
	}
}

// BenchmarkDump reads dumps shaped like those of kube-state-metrics, with seven labels a series.
func BenchmarkDump(b *testing.B) {
	for _, size := range [][2]int{{250_000, 4}, {500_000, 4}, {1_000_000, 4}, {1_000_000, 50_000}} {
		series, metrics := size[0], size[1]

		b.Run(fmt.Sprintf("series=%d,metrics=%d", series, metrics), func(b *testing.B) {
			file, err := os.Create(filepath.Join(b.TempDir(), "dump"))
			if err != nil {
				b.Fatal(err)
			}

			text := bufio.NewWriter(file)
			for i := range series {
				pod := i / 5 % (series / 20)
				fmt.Fprintf(text, "kube_pod_status_%d{namespace=\"team-%d\",pod=\"web-%07d\",uid=\"%036d\",node=\"node-%d\",ip=\"10.%d\",app=\"web\",phase=\"p%d\"} 1\n",
					i/(series/metrics), pod%100, pod, pod, pod%1000, pod, i%5)
			}
			if err := errors.Join(text.Flush(), file.Close()); err != nil {
				b.Fatal(err)
			}

			for b.Loop() {
				if got := run(b, inspect.Options{Inputs: from(file.Name()), ResourceLabels: []string{"pod"}, Scale: 50}).Series; got != series {
					b.Fatalf("counted %d series", got)
				}
			}

			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*series), "ns/series")
		})
	}
}
