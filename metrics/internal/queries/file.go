package queries

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/record"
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

		s.addGiven(file)
	}

	return nil
}

func (s *Set) addGiven(file audit.File) {
	if file.Path == "" {
		s.addFile(file.Name, bytes.NewReader(file.Data))

		return
	}

	opened, err := os.Open(file.Path)
	if err != nil {
		s.unopened(file.Name, "cannot be opened: "+errors.Unwrap(err).Error())

		return
	}
	defer func() { _ = opened.Close() }() // It was only read.

	// A folder may hold empty files such as .gitkeep, but <(helm template .) is empty only if it failed.
	r := bufio.NewReader(opened)
	if _, err := r.Peek(1); errors.Is(err, io.EOF) && !file.InFolder {
		s.unopened(file.Name, "is empty, as after an export that failed")

		return
	}

	s.addFile(file.Name, r)
}

func (s *Set) addFile(name string, r io.Reader) {
	if err := (&unpacker{s, maxUnpacked}).read(name, r, 0); err != nil {
		s.unopened(name, "cannot be read: "+err.Error())
	}
}

func (s *Set) addContents(name string, contents contents) {
	f, whole := &finder{Set: s, file: name, path: absolute(name)}, place{file: name}

	text, readersBefore := contents.text, len(s.Rules)+len(s.Others)
	if strings.HasPrefix(text, record.Mark) {
		s.skip(whole, notPromQL, "Watchbill wrote it beside its drops")

		return
	}

	if isDump(text) {
		s.skip(whole, notPromQL, "it is a dump of /metrics, whose names keep nothing")

		return
	}

	documents, err := contents.decode()

	if standIn := standInFor(name, text); standIn != "" {
		s.unopened(name, "is "+standIn)

		return
	}

	// Parsing loses the comments. It also loses the lines of a text that is not structured at all.
	unstructured := err != nil || len(documents) > 0 && documents[0].text != ""

	if unstructured && !contents.binary {
		text = f.readBlocks(text, place{name, 1})
		if text != contents.text && err == nil {
			documents, err = decode(text)
		}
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

	if err != nil && strings.Contains(filepath.Base(name), ".y") {
		documents, text = f.noteOutline(text)
	}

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

	f.noteFile(text, documents)
	s.recognized = s.recognized || f.found > 0
}

// dumpLine matches a line of Prometheus's text format or of OpenMetrics, but no comment of another kind.
var dumpLine = regexp.MustCompile(`^(?:# (?:HELP|TYPE|UNIT|EOF)\b.*|` +
	`[\w:]*(?:\{.*\})? [-+]?(?:\d[\d.eE+-]*|NaN|Inf)(?: [\d.]+)?(?: # \{.*)?)?\s*$`)

// isDump reports whether a text is what a target exposes. It names every metric, and reads none.
func isDump(text string) bool {
	for line := range strings.Lines(text) {
		if !dumpLine.MatchString(line) {
			return false
		}
	}

	return strings.Contains(text, "# TYPE ")
}

// unopened accounts for a file whose queries cannot be seen. Why goes on from the file's name.
func (s *Set) unopened(name, why string) {
	s.skipForGap(place{file: name}, "it %s", why)
	s.addGap(gapUnreadableFile, name, name+" "+why+".", "Give what it should hold in its place, or leave it out with --exclude.")
}
