package yamlfile_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/yamlfile"
)

func TestALinkIsAFileOfItsOwnAndADashIsAlwaysStandardInput(t *testing.T) {
	t.Chdir(t.TempDir())

	if err := errors.Join(os.Mkdir("-", 0o700), os.Mkdir("prod", 0o700), os.Mkdir("stage", 0o700),
		os.WriteFile("-/other.yml", nil, 0o600), os.WriteFile("prod/hpa.yml", []byte("text"), 0o600),
		os.Symlink("../prod/hpa.yml", "stage/hpa.yml"), os.Symlink("../prod", "stage/folder")); err != nil {
		t.Fatal(err)
	}

	var got []string

	paths := []string{"prod", "-", "stage", "./prod/hpa.yml"}

	err := yamlfile.ReadEach(strings.NewReader("piped"), paths, func(file input.File, r io.Reader) error {
		text, err := io.ReadAll(r)
		got = append(got, file.Path+" "+string(text))

		return err
	})
	if want := []string{"prod/hpa.yml text", "<stdin> piped", "stage/hpa.yml text"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
