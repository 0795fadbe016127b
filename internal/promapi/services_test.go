package promapi_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/sigv4"

	"github.com/watchbill/watchbill/internal/hostedtest"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
)

// amazonKeys leaves the AWS SDK nothing to look up, in files or on the network.
func amazonKeys(t *testing.T) *sigv4.SigV4Config {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)

	return &sigv4.SigV4Config{Region: hostedtest.Region, AccessKey: hostedtest.AccessKey, SecretKey: hostedtest.SecretKey}
}

func clientOf(t *testing.T, c promapi.Config) *promapi.Client {
	t.Helper()

	client, err := promapi.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)

	return client
}

func TestSixtyDaysAreReadWithinEachServicesLimits(t *testing.T) {
	const days = 60

	db, first := promtest.OpenTSDB(t, 100*24*time.Hour), time.Date(2026, 1, 1, 0, 0, 7, 0, time.UTC)
	span := promapi.Range{Start: first, End: first.AddDate(0, 0, days-1), Step: 24 * time.Hour}

	var times []int64

	for day := range days {
		times = append(times, first.AddDate(0, 0, day).UnixMilli())
		db.Append(0, labels.FromStrings("__name__", "up", "pod", fmt.Sprint("web-", day)), times[day], 1)
	}

	db.Flush()

	server := promtest.StartOn(t, db.DB.Dir(), "", "--storage.tsdb.retention.time=100y")

	for name, configure := range map[string]func(*testing.T) promapi.Config{
		"Amazon": func(t *testing.T) promapi.Config {
			return promapi.Config{URL: hostedtest.Amazon(t, server.URL), SigV4: amazonKeys(t)}
		},
		"Azure": func(t *testing.T) promapi.Config { return promapi.Config{URL: hostedtest.Azure(t, server.URL)} },
		"VictoriaMetrics": func(t *testing.T) promapi.Config {
			return promapi.Config{URL: promtest.StartVictoriaMetrics(t, server.DataDir)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			client := clientOf(t, configure(t))

			pods, _, err := promapi.InHalves(span, func(r promapi.Range) ([]string, promapi.Warnings, error) {
				return client.LabelValues(t.Context(), "pod", `up{pod=~"web-.?5"}`, r)
			})
			if slices.Sort(pods); err != nil || fmt.Sprint(slices.Compact(pods)) != "[web-15 web-25 web-35 web-45 web-5 web-55]" {
				t.Errorf("the pods are %q: %v", pods, err)
			}

			// The query is long enough to be posted, and the steps are no multiples of their length.
			hourly := promapi.Range{Start: span.Start, End: span.End, Step: time.Hour}

			for _, r := range []promapi.Range{span, hourly} {
				got, _, err := client.QueryRange(t.Context(), `count(count_over_time(up{pod!="`+strings.Repeat("x", 5000)+`"}[1m]))`, r)
				if err != nil || len(got) != 1 || !slices.Equal(got[0].Times, times) {
					t.Errorf("in steps of %s, got %v and %v", r.Step, got, err)
				}
			}
		})
	}
}

func TestVictoriaMetricsIsReadAtTheTimeAndAsFarBackAsAsked(t *testing.T) {
	db, now := promtest.OpenTSDB(t, 24*time.Hour), time.Now()

	for _, age := range []time.Duration{9 * time.Minute, 8 * time.Minute, 7 * time.Minute} {
		db.Append(0, labels.FromStrings("__name__", "up", "job", "late"), now.Add(-age).UnixMilli(), 1)
	}

	db.Append(0, labels.FromStrings("__name__", "up", "job", "new"), now.UnixMilli(), 1)
	db.Flush()

	// By default, it answers a query of the last 30 seconds as of before them.
	client := clientOf(t, promapi.Config{URL: promtest.StartVictoriaMetrics(t, db.DB.Dir(), "-search.latencyOffset=1h")})

	if got, _, err := client.QueryLookingBack(t.Context(), "up", now, 10*time.Minute); err != nil || len(got) != 2 {
		t.Errorf("got %v and %v, want both jobs", got, err)
	}
}

func TestNoKeyOfAmazonIsRepeated(t *testing.T) {
	client := serve(t, promapi.Config{SigV4: amazonKeys(t)}, func(w http.ResponseWriter, r *http.Request) {
		answering(http.StatusBadRequest, hostedtest.AccessKey+" sent "+r.Header.Get("Authorization"))(w, r)
	})

	if _, _, err := client.Query(t.Context(), "up", time.Time{}); !strings.HasSuffix(fmt.Sprint(err), ": <secret> sent <secret>") {
		t.Errorf("got %v", err)
	}
}
