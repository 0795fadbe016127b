package fleet

import "time"

// Lag lets a benchmark sample the lag more often than it could afford to scrape.
func (n *Node) Lag() time.Duration { return n.Progress().lag(n.now()) }
