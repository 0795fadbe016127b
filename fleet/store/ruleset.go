package store

import (
	"sync"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// maxCachedBytes bounds the stored size of the rulesets whose compilations a [Store] keeps.
const maxCachedBytes = maxBytes

// A ruleset is compiled when first needed. A built-in one has serial zero.
type ruleset struct {
	*envelope[spec.Ruleset]

	// storedBytes is zero for a built-in one.
	storedBytes int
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

// A rulesetCache lets the catalogs of one store share compilations, since the operator reads a new
// catalog for each object's status. The zero cache is empty. It is safe for concurrent use.
type rulesetCache struct {
	mutex sync.Mutex
	// rulesets are by the stored value, and bytes is the size of those keys.
	rulesets map[string]*ruleset
	bytes    int
}

// decode returns the ruleset in a stored value. A full cache starts afresh, which also drops old versions.
func (c *rulesetCache) decode(value []byte) (*ruleset, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if cached := c.rulesets[string(value)]; cached != nil {
		return cached, nil
	}

	stored, err := decodeEnvelope(value, soundRuleset)
	if err != nil {
		return nil, err
	}

	c.bytes += len(value)
	if c.rulesets == nil || c.bytes > maxCachedBytes {
		c.rulesets, c.bytes = map[string]*ruleset{}, len(value)
	}

	decoded := newRuleset(stored, len(value))
	c.rulesets[string(value)] = decoded

	return decoded, nil
}
