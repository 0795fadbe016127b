package autoscaler

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Compiler compiles once all the translations that differ only in their
// params, as a search's candidates and most of a cluster's autoscalers do.
// The zero Compiler is ready, and safe for concurrent use.
type Compiler struct {
	mu     sync.Mutex
	shapes map[string]func() (*controller.Ruleset, error)
}

// Compile returns a ruleset that decides as t's does. Its params have no ranges.
func (c *Compiler) Compile(t *Translation) (*controller.Ruleset, error) {
	shape := t.Ruleset.Spec
	shape.Params = slices.Clone(shape.Params)
	settings := make([]controller.Setting, len(shape.Params))

	for i, param := range shape.Params {
		settings[i] = controller.Setting{Name: param.Name, Value: param.Default}
		shape.Params[i] = controller.Param{Name: param.Name, Type: controller.TypeName(param.Default.Type().String())}
	}

	key, err := json.Marshal(shape)
	if err != nil {
		return nil, fmt.Errorf("encode ruleset %q: %w", t.Ruleset.Metadata.Name, err)
	}

	for i := range shape.Params {
		shape.Params[i].Default = settings[i].Value
	}

	ruleset, err := c.compiled(string(key), shape)()
	if err != nil {
		return nil, err
	}

	return ruleset.With(settings...)
}

func (c *Compiler) compiled(key string, shape controller.Definition) func() (*controller.Ruleset, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.shapes == nil {
		c.shapes = make(map[string]func() (*controller.Ruleset, error))
	}

	if c.shapes[key] == nil {
		c.shapes[key] = sync.OnceValues(func() (*controller.Ruleset, error) { return controller.Compile(shape, spec.Schema()) })
	}

	return c.shapes[key]
}
