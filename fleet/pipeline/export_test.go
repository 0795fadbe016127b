package pipeline

// Clone returns a lone pipeline that goes on from the same state, independently.
func (p *Pipeline) Clone() *Pipeline { return (&Group{members: []Pipeline{*p}}).Clone().Member(0) }
