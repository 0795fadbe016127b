package store

import (
	"maps"
	"sync"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A ruleset is compiled when first needed. A built-in one has serial zero.
type ruleset struct {
	*envelope[spec.Ruleset]

	// storedBytes is zero for a built-in one.
	storedBytes int
	// value is the stored value that it was decoded from, if any.
	value string
	// compile gives the result of its first call at every later one.
	compile func() (*controller.Ruleset, error)
}

func newRuleset(stored *envelope[spec.Ruleset], storedBytes int) *ruleset {
	return &ruleset{envelope: stored, storedBytes: storedBytes, compile: sync.OnceValues(stored.Document.Compile)}
}

func builtinRulesets() map[string]*ruleset {
	builtins := map[string]*ruleset{}
	for _, document := range spec.BuiltinRulesets() {
		builtins[document.Metadata.Name] = newRuleset(&envelope[spec.Ruleset]{Document: document}, 0)
	}

	return builtins
}

// A rulesetCache lets the catalogs of one store share compilations, since the operator reads a new catalog for
// each object's status. It holds the rulesets of the latest catalog, and so none that has been replaced or deleted.
// The zero cache is empty. It is safe for concurrent use.
type rulesetCache struct {
	mutex  sync.Mutex
	byName map[string]*ruleset
}

// decode returns the ruleset in a stored value.
func (c *rulesetCache) decode(name string, value []byte) (*ruleset, error) {
	c.mutex.Lock()
	cached := c.byName[name]
	c.mutex.Unlock()

	if cached != nil && cached.value == string(value) {
		return cached, nil
	}

	stored, err := decodeEnvelope(value, soundRuleset)
	if err != nil {
		return nil, err
	}

	decoded := newRuleset(stored, len(value))
	decoded.value = string(value)

	return decoded, nil
}

// replace takes all the rulesets of a catalog.
func (c *rulesetCache) replace(byName map[string]*ruleset) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	c.byName = maps.Clone(byName)
}
