package strictyaml_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

type color string

func (color) Choices() []string { return []string{"red", "green"} }

type named struct {
	Name string `json:"name" required:"true"`
}

type shop struct {
	named

	Open   bool              `json:"open"`
	Staff  int64             `json:"staff" range:"1,5000000"`
	Serial int64             `json:"serial"`
	Rent   *float64          `json:"rent,omitempty"`
	Color  color             `json:"color"`
	Prices []float64         `json:"prices" range:"0,100"`
	Tags   map[string]string `json:"tags"`
	Owners []named           `json:"owners"`
	Hidden string            `json:"-"`
}

func TestValuesReplaceOnlyTheDefaultsThatTheyName(t *testing.T) {
	for text, want := range map[string]shop{
		"name: a":                                {Staff: 3},
		"{name: a, staff: null}":                 {Staff: 3},
		"{name: a, staff: 2e+06}":                {Staff: 2_000_000},
		"{name: a, staff: 010}":                  {Staff: 10},
		"{name: a, staff: 10_000, open: yes}":    {Staff: 10_000, Open: true},
		"{name: a, serial: 9007199254740993}":    {Staff: 3, Serial: 1<<53 + 1},
		"{name: a, rent: 0, color: red}":         {Staff: 3, Rent: new(0.0), Color: "red"},
		"{name: a, tags: {id: 007, ok: no}}":     {Staff: 3, Tags: map[string]string{"id": "007", "ok": "no"}},
		`{"name": "a", "prices": [1, 2.5]}`:      {Staff: 3, Prices: []float64{1, 2.5}},
		"{name: &n a, owners: [{name: *n}]}":     {Staff: 3, Owners: []named{{"a"}}},
		"{<<: {name: b, staff: 4}, name: a}":     {Staff: 4},
		"\ufeffname: a\r\ntags: {x: 'a! b'}\r\n": {Staff: 3, Tags: map[string]string{"x": "a! b"}},
	} {
		got := shop{Staff: 3}
		want.Name = "a"

		if _, err := strictyaml.Decode("shop.yaml", strings.NewReader(text), &got); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if diff := cmp.Diff(want, got, cmp.AllowUnexported(shop{})); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func TestAnErrorGivesFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "shop.yaml: the file is empty",
		"name: a\n---\nname: b":               "shop.yaml:3: the file holds more than one document",
		"open: true":                          "shop.yaml:1: name is missing",
		"name:":                               "shop.yaml:1: name: the value is missing",
		"name: a\nname: b":                    `shop.yaml:2: duplicate key "name", first on line 1`,
		"name: a\nstaf: 1":                    `shop.yaml:2: unknown key "staf" in the document; did you mean staff?`,
		"name: a\nHidden: x":                  `shop.yaml:2: unknown key "Hidden"`,
		"name: a\nstaff: 0":                   "shop.yaml:2: staff: 0 is out of range",
		"name: a\nstaff: 1.5":                 "shop.yaml:2: staff: expected a whole number",
		"name: a\nstaff: '4'":                 `shop.yaml:2: staff: expected a number, but found the text "4"`,
		"name: a\nserial: 1e19":               "shop.yaml:2: serial: 1e19 would overflow",
		"name: a\nrent: .nan":                 "shop.yaml:2: rent: expected a number",
		"name: a\nrent: .inf":                 "shop.yaml:2: rent: expected a number",
		"{name: a, staff: 10,000}":            "shop.yaml:1: the document: a number has a comma before 000",
		"name: a\nopen: 1":                    "shop.yaml:2: open: expected true or false",
		"name: a\ncolor: gren":                `shop.yaml:2: color: unknown value "gren"; did you mean green?`,
		"name: a\nprices: 1":                  "shop.yaml:2: prices: expected a list",
		"name: a\nprices:\n- 1\n- 101":        "shop.yaml:4: prices[1]: 101 is out of range",
		"name: a\nprices:\n- 1\n-":            "shop.yaml:4: prices[1]: the value is missing",
		"name: a\nowners:\n- name: b\n- {}":   "shop.yaml:4: owners[1].name is missing",
		"name: a\ntags: [x]":                  "shop.yaml:2: tags: expected keys with values, but found a list",
		"name: {a: b}":                        "shop.yaml:1: name: expected a single value",
		"name: ! a":                           "shop.yaml:1: name: YAML takes a leading",
		"name: a\ntags: {<<: [], <<: {a: b}}": `shop.yaml:2: duplicate key "<<"`,
		"name: a\ntags: &t {<<: *t}":          "shop.yaml:2: tags: merged aliases go past the limit",
	} {
		_, err := strictyaml.Decode("shop.yaml", strings.NewReader(text), new(shop))
		if _, typed := errors.AsType[*input.Error](err); !typed || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestALocatorFindsAKeyOrWhatWouldHoldIt(t *testing.T) {
	locator, err := strictyaml.Decode("shop.yaml", strings.NewReader("# a shop\nname: a\nowners:\n  - name: b\n  - name: c\n"), new(shop))
	if err != nil {
		t.Fatal(err)
	}

	second := strictyaml.Path("owners").Item(1)

	for path, line := range map[strictyaml.Path]int{"name": 2, second.To("name"): 5, second.To("age"): 5, "owners.7": 3, "rent": 2} {
		if got := locator.Find(path); got.Line != line {
			t.Errorf("%s is at %s, want line %d", path, got, line)
		}
	}

	if !locator.Has(second) || locator.Has("rent") {
		t.Error("Has disagrees with the document")
	}
}

func TestOptionsIgnoreKeysAndReadOwnScalars(t *testing.T) {
	options := strictyaml.Options{
		Ignore: []strictyaml.Path{"kind", "status"},
		Scalar: func(target any) func(*yaml.Node) error {
			if c, ok := target.(*color); ok {
				return func(node *yaml.Node) error {
					*c = color(strings.ToUpper(node.Value))

					return nil
				}
			}

			return nil
		},
	}

	var got []string

	for doc, err := range strictyaml.Documents("shops.yaml", strings.NewReader("{kind: A, name: a, color: blue}\n---\n{name: b, status: [1]}"), options) {
		if err != nil {
			t.Fatal(err)
		}

		var s shop

		kind, err := doc.Peek("kind")
		if err := errors.Join(err, doc.Decode(&s)); err != nil {
			t.Fatal(err)
		}

		got = append(got, fmt.Sprintf("%s/%s/%s at %s", kind, s.Name, s.Color, doc.Find("name")))
	}

	if diff := cmp.Diff([]string{"A/a/BLUE at shops.yaml:1", "/b/ at shops.yaml:3"}, got); diff != "" {
		t.Error(diff)
	}
}
