package promtest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/internal/promtest"
)

func TestServerScrapesAndAnswers(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintln(w, "answer 42")
	}))
	defer target.Close()

	server := promtest.Start(t, promtest.ScrapeConfig(time.Second, target.Listener.Addr().String()))

	if got := server.Await(`answer{job="watchbill"}`); len(got) != 1 || got[0].Value != 42 {
		t.Errorf("answer = %v, want one series of 42", got)
	}

	server.Stop()

	if !strings.Contains(server.Log(), "See you next time") {
		t.Errorf("no clean shutdown in the log:\n%s", server.Log())
	}
}

func TestPromtoolRuns(t *testing.T) {
	output, err := exec.Command(promtest.Promtool(t), "--version").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "promtool") {
		t.Errorf("promtool --version: %v\n%s", err, output)
	}
}
