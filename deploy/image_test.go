package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/kubetest"
)

// The go command loads the Dockerfile's packages as its build would, without cgo,
// and names every file of ours that they need.
func TestImageHasWhatItsBuildNeeds(t *testing.T) {
	dockerfile := readFile(t, "Dockerfile")
	if !regexp.MustCompile(`(?m)^USER [1-9]\d*:`).MatchString(dockerfile) || !strings.Contains(dockerfile, "CGO_ENABLED=0") {
		t.Error("the image must be static, and name a user other than root by number")
	}

	const files = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}{{end}}`

	root, err := filepath.Abs("..")
	must(t, err)

	list := exec.Command("go", append([]string{"list", "-deps", "-f", files}, regexp.MustCompile(`\./cmd/\S+`).FindAllString(dockerfile, -1)...)...)
	list.Dir, list.Env = root, append(os.Environ(), "CGO_ENABLED=0")

	needed := strings.ReplaceAll(kubetest.Output(t, list), root+"/", "") + "go.mod\ngo.sum\nLICENSE"
	if !strings.Contains(needed, "cmd/watchbill/") || !strings.Contains(needed, "cmd/watchbill-operator/") {
		t.Fatalf("the image lacks a program; it is built from:\n%s", needed)
	}

	for _, pattern := range strings.Fields(readFile(t, "../.dockerignore")) {
		pattern, anywhere := strings.CutPrefix(pattern, "**/")

		for _, file := range strings.Fields(needed) {
			for depth, part := range strings.Split(file, "/") {
				if ignored, _ := filepath.Match(pattern, part); ignored && (anywhere || depth == 0) {
					t.Errorf(".dockerignore leaves out %s", file)
				}
			}
		}
	}
}

func TestImagesAreTheVersionsTested(t *testing.T) {
	version := func(pattern, path string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(readFile(t, path))[1]
	}

	etcd := "/etcd:" + version(`etcd/server/v3 (\S+)`, "../go.mod") + "\n"

	// Prometheus 3.N is the module v0.3NN.
	prometheus := "/prometheus:v3." + version(`prometheus/prometheus v0\.3(\S+)`, "../.tools/go.mod") + "\n"

	for _, want := range [][2]string{
		{"Dockerfile", "golang:" + version(`(?m)^go (\d+\.\d+)`, "../go.mod") + " "},
		{chart + "/values.yaml", etcd},
		{"compose/compose.yaml", etcd},
		{"compose/compose.yaml", prometheus},
	} {
		if !strings.Contains(readFile(t, want[0]), want[1]) {
			t.Errorf("%s does not name the image %q", want[0], want[1])
		}
	}
}
