package fleet

import "time"

// Lag lets a benchmark sample the lag more often than it could afford to scrape.
func (n *Node) Lag() time.Duration { return n.Progress().lag(n.now()) }

// Commits returns how many of the node's writes were of a pipeline's state.
func (n *Node) Commits() int64 { return n.health.commits.Load() }
