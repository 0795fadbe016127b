package spec

// Len returns the number of pipelines, the sets' members included.
func (docs *Documents) Len() int {
	count := len(docs.Pipelines)
	for i := range docs.Sets {
		count += docs.Sets[i].Spec.Count
	}

	return count
}

// Pipeline returns a copy of the document of pipeline i: the single pipelines come first, then each set's members.
func (docs *Documents) Pipeline(i int) *Pipeline {
	set, index := docs.Locate(i)
	if set < 0 {
		return new(docs.Pipelines[index])
	}

	return new(docs.Sets[set].Member(index))
}

// Locate returns the set of pipeline i, which is -1 for a single pipeline, and its index there.
func (docs *Documents) Locate(i int) (set, index int) {
	if i < len(docs.Pipelines) {
		return -1, i
	}

	for index = i - len(docs.Pipelines); index >= docs.Sets[set].Spec.Count; set++ {
		index -= docs.Sets[set].Spec.Count
	}

	return set, index
}

// EachSpec calls visit with the spec of each single pipeline and the template of each set.
func (docs *Documents) EachSpec(visit func(*PipelineSpec)) {
	for i := range docs.Pipelines {
		visit(&docs.Pipelines[i].Spec)
	}

	for i := range docs.Sets {
		visit(&docs.Sets[i].Spec.Template.Spec)
	}
}
