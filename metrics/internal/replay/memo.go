package replay

import "sync"

// A Memo computes the value of each key once, however many goroutines ask. The zero value is ready.
type Memo[V any] struct {
	values sync.Map
}

// Get returns the key's value, from compute if this is the first call for it.
func (m *Memo[V]) Get(key string, compute func() V) V {
	once, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))

	return once.(func() V)()
}
