package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
	"github.com/watchbill/watchbill/internal/hostedtest"
	"github.com/watchbill/watchbill/internal/promtest"
)

// amazonKeys is a sigv4 block with which the AWS SDK has nothing to look up.
func amazonKeys(secret string) string {
	return fmt.Sprintf("sigv4: {region: %s, access_key: %s, secret_key: %s}\n", hostedtest.Region, hostedtest.AccessKey, secret)
}

func fileOf(t *testing.T, text string) string {
	t.Helper()

	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	return path
}

func TestEveryServiceGivesTheFiguresOfPrometheus(t *testing.T) {
	promtest.Prometheus(t)
	t.Parallel()

	end := time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)
	server, _ := recordedShop(t, end, 1)
	manifests := workloadtest.CPUManifest("web", 2, 50, "") + workerManifest
	rules := fileOf(t, "groups: [{name: shop, rules: [{alert: Busy, expr: 'sum(rate(container_cpu_usage_seconds_total[5m])) > 3'}]}]")

	commands := [][]string{
		{"inspect", "--at", end.Format(time.RFC3339), "--rules", rules},
		{"reduce", "--at", end.Format(time.RFC3339), "--rules", rules, "--window", "1h"},
		{"backtest", "--end", end.Format(time.RFC3339), "--last", "23h", "-f", fileOf(t, manifests)},
		{"tune", "--end", end.Format(time.RFC3339), "--last", "23h", "-f", fileOf(t, manifests)},
	}

	figures := func(t *testing.T, args []string, url string, more ...string) (result map[string]any) {
		t.Helper()

		stdout, stderr, code := outputOf(t, append(append([]string{args[0], "-o", "json", "--prometheus", url}, args[1:]...), more...)...)
		if err := json.Unmarshal([]byte(strings.ReplaceAll(stdout, url, "URL")), &result); err != nil || code != 0 {
			t.Fatalf("%s: exit %d, %v: %s", args[0], code, err, stderr)
		}

		return result
	}

	want := map[string]map[string]any{}
	for _, args := range commands {
		want[args[0]] = figures(t, args, server.URL)
	}

	for name, serve := range map[string]func(*testing.T) []string{
		"Amazon": func(t *testing.T) []string {
			return []string{hostedtest.Amazon(t, server.URL), "--http.config.file", fileOf(t, amazonKeys(hostedtest.SecretKey))}
		},
		"Google": func(t *testing.T) []string { return []string{hostedtest.Google(t, server.URL)} },
		"Azure":  func(t *testing.T) []string { return []string{hostedtest.Azure(t, server.URL)} },
		"Grafana Cloud": func(t *testing.T) []string {
			return []string{hostedtest.GrafanaCloud(t, server.URL, "orders_published_total", true)}
		},
		"VictoriaMetrics": func(t *testing.T) []string { return []string{promtest.StartVictoriaMetrics(t, server.DataDir)} },
	} {
		t.Run(name, func(t *testing.T) {
			flags, within := serve(t), cmpopts.EquateApprox(1e-9, 0)

			// It rounds values to 12 digits or so, which changes how well they compress, and a few of the replay's decisions.
			if name == "VictoriaMetrics" {
				within = cmpopts.EquateApprox(0.05, 1)
			}

			for _, args := range commands {
				if diff := cmp.Diff(want[args[0]], figures(t, args, flags[0], flags[1:]...), within); diff != "" {
					t.Errorf("%s:\n%.5000s", args[0], diff)
				}
			}
		})
	}
}

func TestABadSigV4BlockIsExplainedAndShowsNoSecret(t *testing.T) {
	const secret = "hunter2-hunter2"

	url := hostedtest.Amazon(t, "http://127.0.0.1:1") // It passes nothing on, since no request is signed well.

	for _, c := range []struct {
		file, want string
		code       int
	}{
		{amazonKeys(secret), "403 Forbidden: check the credentials", 1},
		{amazonKeys(secret) + "basic_auth: {username: alice}", "sigv4 cannot be used with a password", 2},
		{"sigv4: {region: eu-west-1, secret_key: " + secret + "}", "Access key and Secret Key", 2},
		{"sigv4: {secret: " + secret + "}", "line 1: field secret not found", 2},
		{"sigv4: " + secret, "line 1: cannot unmarshal", 2},
	} {
		stdout, stderr, code := outputOf(t, "inspect", "--prometheus", url, "--http.config.file", fileOf(t, c.file))

		if said := stdout + stderr; code != c.code || !strings.Contains(said, c.want) || strings.Contains(said, "hunter") {
			t.Errorf("%s: exit %d: %s", c.file, code, said)
		}
	}
}

func outputOf(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()

	var out, errors strings.Builder

	command := exec.CommandContext(t.Context(), "watchbill", args...)
	command.Stdout, command.Stderr = &out, &errors
	command.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)

	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}

	return out.String(), errors.String(), command.ProcessState.ExitCode()
}
