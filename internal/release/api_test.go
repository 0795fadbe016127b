package release

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

var record = flag.Bool("record", false, "record this commit as the latest release")

const (
	module      = "github.com/watchbill/watchbill/"
	releasedAPI = "testdata/api.txt"
)

func TestReleasedAPIKeepsWorking(t *testing.T) {
	current := flatten(publicPackages(t))

	if *record {
		if err := os.WriteFile(releasedAPI, []byte(current), 0o666); err != nil {
			t.Fatal(err)
		}
	}

	for _, change := range incompatible(t, readReleased(t), current) {
		t.Error(change)
	}
}

// A user cannot make a value of an internal type that has no public name, and yet all its methods would be released.
func TestPublicAPIHasNoUnnamedInternalType(t *testing.T) {
	for _, match := range internalType.FindAllStringSubmatch(flatten(publicPackages(t)), -1) {
		t.Errorf("the public API mentions %s: give it a public alias, or keep it out", match[1])
	}
}

var internalType = regexp.MustCompile(`(?m)^type ((?:[a-z]\w*_)?internal_\w+)`)

func TestIncompatibleChangesAreFound(t *testing.T) {
	released := readReleased(t)

	for name, edit := range map[string][2]string{
		"a function is removed":      {"func Bench_NewStudy(", "func Bench_OpenStudy("},
		"a method is removed":        {") Decide(", ") Resolve("},
		"a field changes its type":   {"\tEvery int64\n", "\tEvery int\n"},
		"an interface gains methods": {"type Controller_Resource interface{", "type Controller_Resource interface{Close(); "},
		"== no longer compiles":      {"type Controller_Read struct {\n", "type Controller_Read struct {\n\tAlso []int\n"},
	} {
		if len(incompatible(t, released, strings.Replace(released, edit[0], edit[1], 1))) == 0 {
			t.Errorf("nothing is reported when %s", name)
		}
	}
}

func readReleased(t *testing.T) string {
	t.Helper()

	text, err := os.ReadFile(releasedAPI)
	if err != nil {
		t.Fatal(err)
	}

	return string(text)
}

func publicPackages(t *testing.T) []*types.Package {
	t.Helper()

	names, err := packages.Load(&packages.Config{Mode: packages.NeedName}, module+"...")
	if err != nil {
		t.Fatal(err)
	}

	var paths []string

	for _, pkg := range names {
		if pkg.Name != "main" && !strings.Contains(pkg.PkgPath, "/internal/") {
			paths = append(paths, pkg.PkgPath)
		}
	}

	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("load the public packages: %v", err)
	}

	var public []*types.Package
	for _, pkg := range loaded {
		public = append(public, pkg.Types)
	}

	return public
}

// incompatible returns apidiff's incompatible changes between two flattened APIs.
func incompatible(t *testing.T, before, after string) []string {
	t.Helper()

	var messages []string

	for _, change := range apidiff.Changes(typeCheck(t, before), typeCheck(t, after)).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}

	return messages
}

func typeCheck(t *testing.T, source string) *types.Package {
	t.Helper()

	files := token.NewFileSet()

	file, err := parser.ParseFile(files, "api", source, 0)
	if err != nil {
		t.Fatal(err)
	}

	pkg, err := (&types.Config{IgnoreFuncBodies: true}).Check("api", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}

	return pkg
}
