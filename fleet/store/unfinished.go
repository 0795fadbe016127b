package store

// AwaitsApply is [Catalog.Unfinished] for an environment's name.
func (c *Catalog) AwaitsApply(environment string) bool {
	return c.Unfinished(c.environmentID(environment))
}
