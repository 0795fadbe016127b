package metrics_test

import (
	"slices"
	"testing"

	"github.com/watchbill/watchbill/metrics"
)

func TestExportedName(t *testing.T) {
	for label, want := range map[string]string{"pipeline": "pipeline", "app.kubernetes.io/name": "app_kubernetes_io_name", "9lives": "_9lives", "": ""} {
		if got := metrics.ExportedName(label); got != want {
			t.Errorf("ExportedName(%q) = %q, want %q", label, got, want)
		}
	}
}

func TestWithoutLeavesTheSelectionAlone(t *testing.T) {
	whole, err := metrics.ParseSelection("team.name,pipeline,none")
	if err != nil {
		t.Fatal(err)
	}

	p := metrics.Pipeline{Name: "p", Labels: map[string]string{"team.name": "a", "none": "b"}}
	rest := whole.Without("team.name").Without("pipeline").Without("absent")

	if got, want := rest.View(metrics.Shape{}).Labels(p), []metrics.Label{{Name: "none", Value: "b"}}; !slices.Equal(got, want) {
		t.Errorf("the rest gives %v, want %v", got, want)
	}

	if got := whole.View(metrics.Shape{}).Labels(p); len(got) != 3 {
		t.Errorf("the whole selection gives %v, want its three labels", got)
	}
}
