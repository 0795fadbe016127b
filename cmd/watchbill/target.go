package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
)

// A target is the arguments KIND [NAME], or KIND/NAME as apply prints them.
type target struct {
	kind spec.Kind
	name string
}

// parse takes a kind in the singular or the plural, in any case.
func (t *target) parse(args []string, kinds ...spec.Kind) error {
	words := make([]string, len(kinds))
	for i, kind := range kinds {
		words[i] = strings.ToLower(string(kind))
	}

	if len(args) == 0 {
		return fmt.Errorf("give a kind: %s", strings.Join(words, ", "))
	}

	args = append(strings.SplitN(args[0], "/", 2), args[1:]...)

	index := slices.Index(words, strings.TrimSuffix(strings.ToLower(args[0]), "s"))

	switch {
	case index < 0:
		return fmt.Errorf("unknown kind %q%s", args[0], hint.For(args[0], words))
	case len(args) > 2:
		return fmt.Errorf("give one name, not %d", len(args)-1)
	case len(args) == 2 && args[1] == "":
		return fmt.Errorf("the name of the %s is empty", words[index])
	case len(args) == 2:
		t.name = args[1]
	}

	t.kind = kinds[index]

	return nil
}
