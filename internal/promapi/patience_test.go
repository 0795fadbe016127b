package promapi

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/api"
)

// A slowServer takes so long for each second of a range. Behind a gateway, it is given up after a minute.
type slowServer struct {
	perSecond time.Duration
	gateway   bool
}

func (s slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	start, _ := strconv.Atoi(r.FormValue("start"))
	end, _ := strconv.Atoi(r.FormValue("end"))
	takes, status := time.Duration(end-start+1)*s.perSecond, http.StatusOK

	if s.gateway && takes > time.Minute {
		takes, status = time.Minute, http.StatusGatewayTimeout
	}

	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(takes):
		body := `{"status":"success","data":{"result":[{"metric":{},"values":[[` + strconv.Itoa(end) + `,"1"]]}]}}`

		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

// The clock of a bubble moves only when everything waits, so the real deadlines pass at once.
func TestASlowQueryIsSplitAndADeadServerIsGivenUp(t *testing.T) {
	const steps = 40_000

	for name, c := range map[string]struct {
		server slowServer
		dead   bool
	}{
		"slow":                  {slowServer{80 * time.Millisecond, false}, false},
		"slow behind a gateway": {slowServer{80 * time.Millisecond, true}, false},
		"dead":                  {slowServer{time.Hour, false}, true},
		"dead behind a gateway": {slowServer{time.Hour, true}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, err := New(Config{URL: "http://127.0.0.1"})
			if err == nil {
				client.api, err = api.NewClient(api.Config{Address: client.name, RoundTripper: c.server})
			}
			if err != nil {
				t.Fatal(err)
			}

			began := time.Now()
			got, _, err := client.QueryRange(t.Context(), "up", Range{Start: time.Unix(1, 0), End: time.Unix(steps, 0), Step: time.Second})

			switch {
			case c.dead && (err == nil || errors.Is(err, ErrLimit) || time.Since(began) > 12*time.Minute):
				t.Errorf("%s: got %v after %s", name, err, time.Since(began))
			case !c.dead && (err != nil || got[0].Times[len(got[0].Times)-1] != steps*1000):
				t.Errorf("%s: got %v and %v", name, got, err)
			}
		})
	}
}
