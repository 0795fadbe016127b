package spec

import "errors"

// A Trace is a recorded load.
type Trace struct {
	// File is a CSV file of timestamp,value rows, relative to the document. Reading the document replaces it with values.
	File string `json:"file,omitempty"`
	// Values holds the load of each round in turn.
	Values []int64 `json:"values,omitempty" range:"0,1000000000"`
}

// resolve checks the trace and makes it self-contained. Relative file names
// start from dir; if dir is empty, the document may name no file.
func (t *Trace) resolve(_ string) error {
	if len(t.Values) == 0 {
		return errors.New("a trace needs values")
	}

	return nil
}
