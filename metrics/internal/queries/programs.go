package queries

import (
	"bytes"
	_ "embed" // For programs.yaml.
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
	"go.yaml.in/yaml/v3"
)

//go:embed programs.yaml
var programsFile []byte

// A catalog is programs.yaml.
type catalog struct {
	Programs []*program
	Charts   []knownChart

	// shapes has each shape under a key that an object must have to fit it.
	shapes map[string][]programShape
}

// A program has queries built in.
type program struct {
	Name string

	// It is recognized by one of the names, as a chart, an image, a plug-in or a remote base, or by one of the objects.
	Names   []pattern
	Objects []shape

	Reads   []string
	Checked citation
}

// A citation is the source code that a row was checked against.
type citation struct {
	Repository, Version string
	Files               []string
}

// A shape is what an object holds, by paths of keys with dots between them. A path goes through every item of a list,
// and "*" through every key. One of the values at each path must match, and a value that is not there is "".
type shape map[string]pattern

type programShape struct {
	shape
	program *program
}

// A pattern matches whole values.
type pattern struct{ *regexp.Regexp }

func (p *pattern) UnmarshalText(text []byte) (err error) {
	p.Regexp, err = regexp.Compile("^(?:" + string(text) + ")$")

	return err
}

// known returns the catalog, which is not to be changed.
var known = sync.OnceValue(func() *catalog {
	c := &catalog{shapes: map[string][]programShape{}}

	decoder := yaml.NewDecoder(bytes.NewReader(programsFile))
	decoder.KnownFields(true)

	if err := decoder.Decode(c); err != nil {
		panic(fmt.Errorf("programs.yaml: %w", err))
	}

	for _, p := range c.Programs {
		for _, object := range p.Objects {
			c.shapes[object.neededKey()] = append(c.shapes[object.neededKey()], programShape{object, p})
		}
	}

	return c
})

func (s shape) neededKey() string {
	for _, keys := range slices.Sorted(maps.Keys(s)) {
		if !s[keys].MatchString("") {
			first, _, _ := strings.Cut(keys, ".")

			return first
		}
	}

	return ""
}

func (s shape) fits(n *node) bool {
	for keys, want := range s {
		found := n.all(keys)
		if len(found) == 0 {
			found = []*node{{}}
		}

		if !slices.ContainsFunc(found, func(value *node) bool { return want.MatchString(value.text) }) {
			return false
		}
	}

	return true
}

// all returns the values at a path as a [shape] has it, with the items of a list in place of the list.
func (n *node) all(keys string) []*node {
	found := []*node{n}

	for key := range strings.SplitSeq(keys, ".") {
		var next []*node

		for _, parent := range found {
			for _, field := range parent.object() {
				switch {
				case field.key != key && key != "*":
				case field.value.items != nil:
					next = append(next, field.value.items...)
				default:
					next = append(next, field.value)
				}
			}
		}

		found = next
	}

	return found
}

// notePrograms recognizes programs in an object.
func (f *finder) notePrograms(n *node, in scope) {
	for _, field := range n.fields {
		for _, candidate := range known().shapes[field.key] {
			if candidate.fits(n) {
				f.found++
				f.addProgram(candidate.program, f.at(field.value, in))
			}
		}

		// Helm values split an image into its repository and its tag.
		if field.key == "image" || field.key == "repository" {
			name, _, _ := strings.Cut(strings.ReplaceAll(path.Base(field.value.text), "@", ":"), ":")
			f.addNamedPrograms(name, f.at(field.value, in))
		}
	}
}

// addNamedPrograms adds the programs that go by a name, and reports whether there are any.
func (s *Set) addNamedPrograms(name string, at place) (found bool) {
	for _, p := range known().Programs {
		if slices.ContainsFunc(p.Names, func(want pattern) bool { return want.MatchString(name) }) {
			s.addProgram(p, at)
			found = true
		}
	}

	return found
}

// addProgram makes a program a reader, at the first place where it is recognized.
func (s *Set) addProgram(p *program, at place) {
	if len(p.Reads) == 0 || slices.Contains(s.references.programs, p) {
		return
	}

	reader := Reader{Reason: Reason{Kind: KindProgram, Name: p.Name, Place: at.String()}}

	for _, metric := range p.Reads {
		if isWord(metric) {
			reader.Uses = append(reader.Uses, Use{Matchers: []*labels.Matcher{named(metric)}, Guessed: true})
		} else {
			reader.Uses = append(reader.Uses, namesMatching(metric))
		}
	}

	s.references.programs = append(s.references.programs, p)
	s.Others = append(s.Others, reader)
}
