package metrics_test

import (
	"os"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/metrics"
)

func TestTheManualListsEveryMetric(t *testing.T) {
	page, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}

	for _, metric := range metrics.All() {
		if !strings.Contains(string(page), "`"+metric.Name()+"`") {
			t.Errorf("docs/metrics.md lacks %s", metric)
		}
	}
}
