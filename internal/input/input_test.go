package input_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/input"
)

func TestEveryEncodingGivesTheSameTextAndIsWrittenBack(t *testing.T) {
	for _, file := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		var packed bytes.Buffer

		packer := gzip.NewWriter(&packed)
		if _, err := io.WriteString(packer, file); errors.Join(err, packer.Close()) != nil {
			t.Fatal("cannot pack the file")
		}

		for _, r := range []io.Reader{strings.NewReader(file), &packed} {
			contents, err := input.Unpack(r)
			if err != nil {
				t.Fatal(err)
			}

			if text, err := input.ReadAll(input.Text(contents), 3); string(text) != "é\n" || err != nil {
				t.Errorf("%q reads as %q, %v", file, text, err)
			}
		}

		if again, err := input.EncodingOf([]byte(file)).NewEncoder().String("é\n"); again != file || err != nil {
			t.Errorf("%q is written back as %q, %v", file, again, err)
		}
	}
}

func TestOneBytePastTheLimitIsRefused(t *testing.T) {
	_, err := input.ReadAll(bytes.NewReader(make([]byte, 1<<20+1)), 1<<20)
	if err == nil || err.Error() != "the file is larger than the limit of 1 MiB" {
		t.Error(err)
	}
}

func TestAWalkYieldsEachFileOnceAndGoesOnAfterABrokenLink(t *testing.T) {
	t.Chdir(t.TempDir())

	for _, path := range []string{"root/a", "root/sub/b", "root/.git/config", "outside/c"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}

	for link, target := range map[string]string{"root/broken": "missing", "root/linked": "../outside", "root/sub/loop": "..", "root/twin": "a"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}

	var got []string

	for file, err := range input.Everything().Files("root", "root/a") {
		if err != nil {
			got = append(got, input.FileError(file.Path, err).Error())
		} else {
			got = append(got, file.Path)
		}
	}

	want := []string{"root/a", "root/broken: it is a broken link to missing; fix or remove it", "root/linked/c", "root/sub/b"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
