package yamlfile_test

import (
	"maps"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/internal/yamlfile"
)

func TestAMappingMayHaveTwoMergeKeysAsInKubernetes(t *testing.T) {
	var tree yaml.Node
	if err := yaml.Unmarshal([]byte("{<<: {a: 1}, <<: {b: 2}}"), &tree); err != nil {
		t.Fatal(err)
	}

	if entries, err := yamlfile.Entries(tree.Content[0]); err != nil || len(entries) != 2 || entries[1].Key.Value != "b" {
		t.Errorf("got %v, %v", entries, err)
	}
}

func TestEntriesMergeAsTheLibraryDoes(t *testing.T) {
	const anchors = "deep: &deep {a: deep, b: deep}\nfirst: &first {<<: *deep, c: first}\nsecond: &second {a: second, c: second, d: second}\n"

	for _, mapping := range []string{"{<<: *first}", "{<<: [*first, *second], b: own}", "{d: own, <<: [*second, *first]}", "{<<: {a: inline}}"} {
		var (
			tree yaml.Node
			want struct{ Last map[string]string }
		)

		if err := yaml.Unmarshal([]byte(anchors+"last: "+mapping), &tree); err != nil || tree.Decode(&want) != nil {
			t.Fatalf("the library refuses %s", mapping)
		}

		entries, err := yamlfile.Entries(yamlfile.Child(tree.Content[0], "last"))

		got := map[string]string{}
		for _, entry := range entries {
			got[entry.Key.Value] = entry.Value.Value
		}

		if err != nil || len(entries) != len(got) || !maps.Equal(got, want.Last) {
			t.Errorf("%s has %d entries, %v, %v; want %v", mapping, len(entries), got, err, want.Last)
		}
	}
}
