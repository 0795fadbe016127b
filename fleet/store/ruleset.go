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
	compile     compiler
}

// A compiler compiles a ruleset at its first call, and gives that result at every later one.
type compiler func() (*controller.Ruleset, error)

func builtinRulesets() map[string]*ruleset {
	builtins := map[string]*ruleset{}
	for _, document := range spec.BuiltinRulesets() {
		builtins[document.Metadata.Name] = &ruleset{envelope: &envelope[spec.Ruleset]{Document: document}, compile: sync.OnceValues(document.Compile)}
	}

	return builtins
}

// A rulesetCache lets the catalogs of one store share compilations, since the operator reads a new
// catalog for each object's status. The zero cache is empty. It is safe for concurrent use.
type rulesetCache struct {
	mutex sync.Mutex
	// compilers are by the stored value, and bytes is the size of those keys.
	compilers map[string]compiler
	bytes     int
}

// decode returns the ruleset in a stored value. A full cache starts afresh, which also drops old versions.
func (c *rulesetCache) decode(value []byte) (*ruleset, error) {
	stored, err := decodeEnvelope(value, soundRuleset)
	if err != nil {
		return nil, err
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()

	compile := c.compilers[string(value)]
	if compile == nil {
		if c.bytes += len(value); c.compilers == nil || c.bytes > maxCachedBytes {
			c.compilers, c.bytes = map[string]compiler{}, len(value)
		}

		compile = sync.OnceValues(stored.Document.Compile)
		c.compilers[string(value)] = compile
	}

	return &ruleset{envelope: stored, storedBytes: len(value), compile: compile}, nil
}
