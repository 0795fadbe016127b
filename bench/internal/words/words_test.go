package words_test

import (
	"testing"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/metrics/cost"
)

func TestPhrasesFitNoneOneAndMany(t *testing.T) {
	bills := []cost.Bill{{Service: "B", USD: 1200}, {Service: "A", USD: 3.5}}

	for want, got := range map[string]string{
		"1 pipeline makes 14 series and 900 B of blocks":       words.Telemetry(1, 14, 900),
		"300 pipelines make 4,200 series and 1.2 GB of blocks": words.Telemetry(300, 4200, 1.2e9),

		"an unknown amount":         words.Bills(nil),
		"$1,200 per month at B":     words.Bills(bills[:1]),
		"$3.50 to $1,200 per month": words.Bills(bills),

		"none":                       words.LabelFlag(nil),
		"field,rule":                 words.LabelFlag([]string{"field", "rule"}),
		"without labels":             words.Labelled(nil),
		"labelled by field and rule": words.Labelled([]string{"field", "rule"}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
