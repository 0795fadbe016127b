package store_test

import (
	"testing"

	"github.com/watchbill/watchbill/fleet/store"
)

func TestSelector(t *testing.T) {
	labels := map[string]string{"region": "north", "app.kubernetes.io/name": "São Paulo", "empty": ""}

	for text, want := range map[string]bool{
		"":                                 true,
		"region=north":                     true,
		" region == north ":                true,
		"region=nort":                      false,
		"region=":                          false,
		"region!=north":                    false,
		"tier!=test":                       true,
		"region":                           true,
		"tier":                             false,
		"!tier":                            true,
		"!empty":                           false,
		"empty=":                           true,
		"tier=":                            false,
		"region in (south, north)":         true,
		"region notin (south,north)":       false,
		"tier notin (a)":                   true,
		"region in (north,east),!tier":     true,
		"region=north,tier=test":           false,
		"app.kubernetes.io/name=São Paulo": true,
	} {
		selector, err := store.ParseSelector(text)
		if err != nil || selector.Match(labels) != want {
			t.Errorf("%q matches: %t, %v; want %t", text, selector.Match(labels), err, want)
		}
	}

	for _, text := range []string{"=north", "region in north", "region in (north", "region north", "region=~n.*", `region="north"`, "region:north", ",", "{region=north}"} {
		if _, err := store.ParseSelector(text); err == nil {
			t.Errorf("%q was taken for a selector", text)
		}
	}
}
