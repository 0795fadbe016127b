package queries

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/metrics/audit"
)

// addFiles reads a file once, however often it is given.
func (s *Set) addFiles(ctx context.Context, files []audit.File) error {
	added := map[string][]audit.File{}

	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return err
		}

		same := func(other audit.File) bool { return bytes.Equal(other.Data, file.Data) }
		if slices.ContainsFunc(added[file.Name], same) {
			continue
		}
		added[file.Name] = append(added[file.Name], file)

		if file.Path == "" {
			s.addFile(file.Name, bytes.NewReader(file.Data))
			continue
		}

		opened, err := os.Open(file.Path)
		if err != nil {
			return input.FileError(file.Name, err)
		}

		s.addFile(file.Name, opened)
		_ = opened.Close() // It was only read.
	}

	return nil
}

func (s *Set) addFile(name string, r io.Reader) {
	f, whole := &finder{Set: s, file: name}, place{file: name}

	contents, err := readContents(r)
	if err != nil {
		s.unopened(name, "cannot be read: "+err.Error())

		return
	}

	text, readersBefore := contents.text, len(s.Rules)+len(s.Others)
	documents, err := contents.decode()

	if standIn := standInFor(name, text); standIn != "" {
		s.unopened(name, "is "+standIn)

		return
	}

	for _, document := range documents {
		before, skipped, referred := f.found, len(s.Skipped), len(s.references.dashboards)
		f.walk(document, "", scope{})

		switch {
		case err != nil || f.found > before || len(s.Skipped) > skipped || len(s.references.dashboards) > referred:
		case strings.Contains(document.text, `"expr"`): // YAML takes JSON with a comment before it for one string.
			s.skip(place{name, document.line}, notUnderstood, "it has text around its JSON, such as a comment")
		default:
			s.skip(place{name, document.line}, notPromQL, "%s holds no rule, dashboard or query", cmp.Or(resourceOf(document), "it"))
		}
	}

	// Parsing loses the comments. It also loses the lines of a text that is not structured at all.
	unstructured := err != nil || len(documents) > 0 && documents[0].text != ""

	at := whole

	for line := range strings.SplitSeq(text, "\n") {
		if !contents.binary {
			at.line++
		}

		if !unstructured && strings.Contains(line, "#") {
			s.search(yamlComment.FindString(line), at, wordsOnly)
		} else if unstructured {
			s.search(line, at, wordsOnly)
		}
	}

	if err != nil {
		// The bytes of a picture would look like selectors by chance.
		if !contents.noisy {
			s.search(text, whole, withSelectors)
		}
		f.unreadable(whole, text, err)
	} else if len(documents) == 0 {
		s.skip(whole, notPromQL, "it is empty")
	}

	if len(s.Rules)+len(s.Others) > readersBefore {
		s.references.ruleHolders = append(s.references.ruleHolders, filepath.Base(name))
	}

	s.recognized = s.recognized || f.found > 0
}

// unopened accounts for a file whose queries cannot be seen. Why goes on from the file's name.
func (s *Set) unopened(name, why string) {
	s.skip(place{file: name}, notUnderstood, "it %s", why)
	s.addGap(gapUnreadableFile, name, name+" "+why+".", "Give what it should hold in its place, or leave it out with --exclude.")
}
