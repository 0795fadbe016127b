package bench

import "github.com/watchbill/watchbill/internal/setting"

// A LimitError says that what was asked is out of range or too large. The caller has to change it.
type LimitError struct{ error }

func (e LimitError) Unwrap() error { return e.error }

// PastLimit returns a [LimitError], formatted as [setting.Errorf] does.
func PastLimit(format string, args ...any) error {
	return LimitError{setting.Errorf(format, args...)}
}
