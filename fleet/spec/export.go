package spec

import "slices"

// An ExportedField is the name of a field that has a gauge.
type ExportedField string

// Choices lists the fields of [Schema] that describe the world.
func (ExportedField) Choices() []string {
	var names []string

	for _, field := range Schema().Fields {
		if !field.Free {
			names = append(names, field.Name)
		}
	}

	return names
}

// A FieldSet has a bit for each index of a field in [Schema].
type FieldSet uint64

// Has reports whether the field at index i is in the set.
func (s FieldSet) Has(i int) bool { return s>>i&1 != 0 }

// Exported returns the fields that Export lists.
func (s *PipelineSpec) Exported() (fields FieldSet) {
	if len(s.Export) == 0 {
		return 0
	}

	for i, field := range Schema().Fields {
		if slices.Contains(s.Export, ExportedField(field.Name)) {
			fields |= 1 << i
		}
	}

	return fields
}
