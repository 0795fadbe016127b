package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/browsertest"
)

const markupName = `"><img src=x onerror=alert(1)><b>&amp;`

// awkwardInputs returns a folder with the examples, a ruleset with a long name, and a dump and an HPA with names that look like markup.
func awkwardInputs(t *testing.T, longName string) string {
	t.Helper()

	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}

	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}

		return string(data)
	}

	var dump strings.Builder
	for pod := range 20 {
		fmt.Fprintf(&dump, "%s{job=%q,pod=\"%d\"} 1\nup{job=%q,pod=\"%d\"} 1\n", strings.Repeat("metric", 40), markupName, pod, longName, pod)
	}

	for name, content := range map[string]string{
		"long.yaml":          strings.Replace(read("six.yaml"), "name: six", "name: "+longName, 1),
		"dump.txt":           dump.String(),
		markupName + ".yaml": read("backtest/proposed.yaml"),
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	return folder
}

func TestReportsInABrowser(t *testing.T) {
	tab := browsertest.New(t)

	longName := strings.Repeat("w", 63)
	folder := awkwardInputs(t, longName)

	for _, test := range []struct {
		name, command, want string
	}{
		{"compare", "compare -f consumers --ruleset cpu-target,drain-time,lag-threshold", "drain-time"},
		{"compare-long-name", "compare -f reference.yaml -f long.yaml --ruleset five," + longName, longName},
		{"compare-environments", "compare -f database --ruleset six,seven", "alone and together"},
		{"cost", "cost --pipelines 3 --retention 10m --ruleset five,six", "per month"},
		{"explain", "explain -f reference.yaml", "harm avoided"},
		{"sweep", "sweep --pipelines 1,10,100 --rules 1,20 --retention 10m", "Series against rules"},
		{"reduce", "reduce -f reference.yaml", "against loss"},
		{"tune", "tune -f backtest/hpa.yaml --load backtest/cpu.csv --startup 45s --candidates 60", "today"},
		{"inspect", "inspect dump.txt --resource-label pod", markupName},
		{"backtest", "backtest -f backtest/hpa.yaml -f MARKUP.yaml --load backtest/cpu.csv --startup 45s", markupName},
	} {
		args := strings.Fields(test.command + " --report " + test.name + ".html")
		for i := range args {
			args[i] = strings.Replace(args[i], "MARKUP", markupName, 1)
		}

		command := exec.CommandContext(t.Context(), "watchbill", args...)
		command.Dir = folder

		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("watchbill %s: %v\n%s", test.command, err, output)
		}

		tab.Open(test.name, "file://"+filepath.Join(folder, test.name+".html"))

		if text := tab.Text(); !strings.Contains(text, test.want) {
			t.Errorf("%s does not show %q:\n%s", test.name, test.want, text)
		}

		const parts = `[document.querySelector("time") != null, document.querySelector("figure") != null]`
		if got := tab.Eval(parts); got != "true,true" {
			t.Errorf("%s lacks its date or its charts: %s", test.name, got)
		}
	}
}
