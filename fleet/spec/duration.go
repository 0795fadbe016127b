package spec

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// A Duration is written as Prometheus writes one (960s, 16m), or as a number of seconds.
type Duration time.Duration

// Seconds returns the duration in whole seconds.
func (d Duration) Seconds() int64 { return int64(time.Duration(d) / time.Second) }

func (d Duration) String() string { return model.Duration(d).String() }

// MarshalJSON writes the duration as a string.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON takes a string or a number.
func (d *Duration) UnmarshalJSON(data []byte) error { return d.parse(strings.Trim(string(data), `"`)) }

func (d *Duration) parse(text string) error {
	if parsed, err := model.ParseDuration(text); err == nil {
		*d = Duration(parsed)

		return nil
	}

	// Helm writes a million as 1e+06.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(text, "e+") {
		text = strconv.FormatFloat(seconds, 'f', -1, 64)
	}

	parsed, err := time.ParseDuration(text + "s")
	if err != nil || !regexp.MustCompile(`^\d+(\.\d{1,3})?$`).MatchString(text) {
		return fmt.Errorf("%q is not a duration; write a number of seconds, or whole numbers with units as in 500ms, 16m or 1m30s, up to 290y",
			text)
	}

	*d = Duration(parsed)

	return nil
}
