package promapi_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/common/config"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/poll"
	"github.com/watchbill/watchbill/internal/promapi"
)

const empty = `{"status":"success","data":{"resultType":"vector","result":[]}}`

// serve returns a client of a handler. The URL of the configuration is what comes before the handler's host.
func serve(t *testing.T, c promapi.Config, handler http.HandlerFunc) *promapi.Client {
	t.Helper()

	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)

	c.URL, c.Backoff = "http://"+c.URL+server.Listener.Addr().String(), time.Microsecond

	client, err := promapi.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)

	return client
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func counted(requests *atomic.Int64, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}
}

func TestFormsOfAnAnswer(t *testing.T) {
	named := labels.FromStrings("__name__", "a", "der ort", "\"Zürich\"\n")

	for result, want := range map[string]promapi.Series{
		`[1.5,"-Inf"]`: {Times: []int64{1500}, Values: []float64{math.Inf(-1)}},
		`[{"metric":{"der ort":"\"Z\u00fcrich\"\n","__name__":"a"},"value":[1700000000.123,"NaN"]}]`: {
			Labels: named, Times: []int64{1700000000123}, Values: []float64{math.NaN()},
		},
		`[{"values":[[1,"1e3"], [2,"2"]], "group": 1, "metric":{}}]`: {Times: []int64{1000, 2000}, Values: []float64{1000, 2}},
		`[{"metric":{},"values":[[1,"1"]],"histograms":[[2,{"count":"3","sum":"4.5","buckets":[[0,"1","2","3"]]}]]}]`: {
			Times: []int64{2000}, Values: []float64{3}, Histograms: []promapi.Histogram{{Count: 3, Sum: 4.5, Buckets: []promapi.Bucket{{Upper: 2, Count: 3}}}},
		},
	} {
		client := serve(t, promapi.Config{}, answering(http.StatusOK, `{"status":"success","data":{"result":`+result+`},"infos":["fine"]}`))

		got, warnings, err := client.Query(t.Context(), "a", time.Time{})
		if diff := cmp.Diff([]promapi.Series{want}, got, cmpopts.EquateNaNs(), cmp.Comparer(labels.Equal)); diff != "" || err != nil ||
			len(warnings) > 0 {
			t.Errorf("%s: %v, warnings %q\n%s", result, err, warnings, diff)
		}
	}
}

func TestPartialAnswersWarn(t *testing.T) {
	for extra, want := range map[string]string{`"warnings":["store 3 is down"]`: "store 3 is down", `"isPartial":true`: "partial"} {
		client := serve(t, promapi.Config{}, answering(http.StatusOK, `{"status":"success","data":[],`+extra+`}`))

		if _, warnings, err := client.LabelNames(t.Context(), "", promapi.Range{}); err != nil || len(warnings) != 1 ||
			!strings.Contains(warnings[0], want) {
			t.Errorf("%s: %v, warnings %q", extra, err, warnings)
		}
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		requests   int64
		limit      bool
	}{
		{401, "", "check the credentials", 1, false},
		{404, "", "any path prefix", 1, false},
		{200, "<html>Sign in</html>", "not from a Prometheus query API", 1, false},
		{200, empty[:len(empty)-4], "cut short", 1, false},
		{429, "slow down", "slow down (tried 8 times)", 8, false},
		{503, "", "tried 8 times", 8, false},
		{503, `{"status":"error","errorType":"timeout","error":"query timed out"}`, "timed out", 1, true},
		{422, `{"status":"error","error":"query processing would load too many samples into memory"}`, "too many samples", 1, true},
		{400, `{"status":"error","error":"1:1: parse error: unexpected limit"}`, "parse error", 1, false},
	} {
		var requests atomic.Int64

		client := serve(t, promapi.Config{}, counted(&requests, answering(c.status, c.body)))

		_, _, err := client.Query(t.Context(), "a", time.Time{})
		_, typed := errors.AsType[*promapi.Error](err)

		if !typed || !strings.Contains(err.Error(), c.want) || errors.Is(err, promapi.ErrLimit) != c.limit || requests.Load() != c.requests {
			t.Errorf("%d %s: got %v after %d requests", c.status, c.body, err, requests.Load())
		}
	}
}

func TestRetryAfterIsObeyedUntilTheContextEnds(t *testing.T) {
	var requests atomic.Int64

	client := serve(t, promapi.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "50")
		w.WriteHeader(http.StatusTooManyRequests)
	})

	// Without the header, all the attempts would be over at once.
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()

	if _, _, err := client.Query(ctx, "a", time.Time{}); !errors.Is(err, context.DeadlineExceeded) || requests.Load() > 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	client := serve(t, promapi.Config{Timeout: 20 * time.Millisecond}, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

	if _, _, err := client.Query(t.Context(), "a", time.Time{}); err == nil || !strings.Contains(err.Error(), "no answer within 20ms") {
		t.Errorf("got %v", err)
	}
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	var open, over atomic.Int64

	release := make(chan struct{})
	client := serve(t, promapi.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		if open.Add(1) > promapi.MaxInFlight {
			over.Add(1)
		}

		<-release
		open.Add(-1)
		fmt.Fprint(w, empty)
	})

	var callers sync.WaitGroup
	for range 40 {
		callers.Go(func() {
			if _, _, err := client.Query(t.Context(), "a", time.Time{}); err != nil {
				t.Error(err)
			}
		})
	}

	poll.Until(t, "a full set of requests", func() bool { return open.Load() >= promapi.MaxInFlight })
	close(release)

	if callers.Wait(); over.Load() > 0 {
		t.Errorf("%d requests were over the limit", over.Load())
	}
}

func TestNoSecretIsRepeated(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte("hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	for name, c := range map[string]promapi.Config{
		"password": {URL: "alice:hunter2@"},
		"header":   {Header: http.Header{"X-Api-Key": {"hunter2"}}},
		"file":     {HTTP: &config.HTTPClientConfig{Authorization: &config.Authorization{Type: "Bearer", CredentialsFile: tokenFile}}},
	} {
		for _, status := range []int{http.StatusOK, http.StatusInternalServerError} {
			client := serve(t, c, func(w http.ResponseWriter, r *http.Request) {
				_, password, _ := r.BasicAuth()
				echo := password + " " + r.Header.Get("X-Api-Key") + " " + r.Header.Get("Authorization")

				data := "[]"
				if strings.HasSuffix(r.URL.Path, "/rules") {
					data = `{"groups":[]}`
				}

				answering(status, fmt.Sprintf(`{"status":"success","data":%s,"warnings":[%q],"error":%q}`, data, echo, echo))(w, r)
			})

			_, warnings, err := client.LabelNames(t.Context(), "", promapi.Range{})
			if said := fmt.Sprint(client.Name(), warnings, err); strings.Contains(said, "hunter2") || !strings.Contains(said, "<secret>") {
				t.Errorf("%s, status %d: %s", name, status, said)
			}

			rules, err := client.Rules(t.Context())
			if said := fmt.Sprint(string(rules), err); strings.Contains(said, "hunter2") || !strings.Contains(said, "secret") {
				t.Errorf("%s, status %d, the rules: %s", name, status, said)
			}
		}
	}

	if _, err := promapi.New(promapi.Config{URL: "http://alice:hunter2/#@127.0.0.1"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a broken URL gave %v", err)
	}
}

func TestCredentialsStayOnTheHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()

	client := serve(t, promapi.Config{Header: http.Header{"X-Api-Key": {"hunter2"}}}, http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)

	if _, _, err := client.Query(t.Context(), "a", time.Time{}); err == nil || !strings.Contains(err.Error(), "redirects elsewhere") {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsStayWithinTLS(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/moved/", http.RedirectHandler("/api/v1/query", http.StatusFound))
	routes.Handle("/api/v1/query", answering(http.StatusOK, empty))
	routes.HandleFunc("/plain/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+r.Host+"/api/v1/query", http.StatusFound)
	})

	server := httptest.NewTLSServer(routes)
	defer server.Close()

	for path, want := range map[string]string{"/moved": "<nil>", "/plain": "redirects from https to http"} {
		client, err := promapi.New(promapi.Config{
			URL: server.URL + path, Header: http.Header{"X-Api-Key": {"hunter2"}},
			HTTP: &config.HTTPClientConfig{FollowRedirects: true, TLSConfig: config.TLSConfig{InsecureSkipVerify: true}},
		})
		if err != nil {
			t.Fatal(err)
		}

		if _, _, err := client.Query(t.Context(), "a", time.Time{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestPrivateCAAndPathPrefix(t *testing.T) {
	server := httptest.NewTLSServer(http.StripPrefix("/prometheus/api/v1/query", answering(http.StatusOK, empty)))
	defer server.Close()

	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	for _, trusted := range []string{authority, ""} {
		client, err := promapi.New(promapi.Config{URL: server.URL + "/prometheus/", HTTP: &config.HTTPClientConfig{TLSConfig: config.TLSConfig{CA: trusted}}})
		if err != nil {
			t.Fatal(err)
		}

		if _, _, err = client.Query(t.Context(), "a", time.Time{}); (err == nil) != (trusted != "") {
			t.Errorf("with a CA of %d bytes: %v", len(trusted), err)
		}
	}
}

func TestALongQueryIsPosted(t *testing.T) {
	long := strings.Repeat("a+", 5000) + "a"

	client := serve(t, promapi.Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("query") == long+promapi.Comment {
			fmt.Fprint(w, empty)
		}
	})

	if _, _, err := client.Query(t.Context(), long, time.Time{}); err != nil {
		t.Error(err)
	}
}

func TestALongRangeComesWholeFromPagesUnderTheLimit(t *testing.T) {
	const steps, limit = 12_345, 3000

	client := serve(t, promapi.Config{}, func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.Atoi(r.FormValue("start"))
		end, _ := strconv.Atoi(r.FormValue("end"))

		if end-start >= limit {
			answering(http.StatusBadRequest, `{"status":"error","error":"exceeded maximum resolution"}`)(w, r)

			return
		}

		var samples []string
		for at := start; at <= end; at++ {
			samples = append(samples, fmt.Sprintf(`[%d,"%d"]`, at, at))
		}

		fmt.Fprintf(w, `{"status":"success","data":{"result":[{"metric":{},"values":[%s]}]}}`, strings.Join(samples, ","))
	})

	got, _, err := client.QueryRange(t.Context(), "time()", promapi.Range{Start: time.Unix(0, 0), End: time.Unix(steps-1, 0), Step: time.Second})
	if err != nil || len(got) != 1 || len(got[0].Times) != steps {
		t.Fatalf("%d series, %v", len(got), err)
	}

	for i, at := range got[0].Times {
		if at != int64(i)*1000 || got[0].Values[i] != float64(i) {
			t.Fatalf("sample %d is %v at %d", i, got[0].Values[i], at)
		}
	}
}

func TestThePagesOfARangeAreAskedForTogether(t *testing.T) {
	var open atomic.Int64

	allOpen := make(chan struct{})

	client := serve(t, promapi.Config{Timeout: 10 * time.Second}, func(w http.ResponseWriter, r *http.Request) {
		if open.Add(1) == promapi.MaxInFlight {
			close(allOpen)
		}

		select {
		case <-allOpen:
			fmt.Fprintf(w, `{"status":"success","warnings":["partial"],"data":{"result":[{"metric":{},"values":[[%s,"1"]]}]}}`, r.FormValue("start"))
		case <-r.Context().Done():
		}
	})

	got, warnings, err := client.QueryRange(t.Context(), "up", promapi.Range{Start: time.Unix(0, 0), End: time.Unix(3, 0), Step: time.Second, Page: 1})
	if err != nil || len(got) != 1 || !slices.Equal(got[0].Times, []int64{0, 1000, 2000, 3000}) || len(warnings) != 1 {
		t.Errorf("got %v, %q and %v", got, warnings, err)
	}
}
