package setting_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/setting"
)

func TestASettingIsWordsUntilACommandRenamesIt(t *testing.T) {
	inner := setting.Errorf("{scrape interval} %s is too long: %w", "2h", io.EOF)

	for _, test := range []struct {
		err          error
		words, flags string
	}{
		{inner, "scrape interval 2h is too long: EOF", "--scrape-interval 2h is too long: EOF"},
		{fmt.Errorf("ruleset six: %w", inner), "ruleset six: scrape interval 2h is too long: EOF", "ruleset six: --scrape-interval 2h is too long: EOF"},
		{setting.Errorf("{prices}: %w", inner), "prices: scrape interval 2h is too long: EOF", "--prices: --scrape-interval 2h is too long: EOF"},
		{errors.Join(io.EOF, setting.Errorf("lower {nodes}")), "EOF\nlower nodes", "EOF\nlower --nodes"},
		{setting.Errorf("{match} %s: %w", "{job}", io.EOF), "match {job}: EOF", "--match {job}: EOF"},
		{io.EOF, "EOF", "EOF"},
	} {
		flags := setting.Rename(test.err, func(name string) string { return "--" + strings.ReplaceAll(name, " ", "-") })
		if test.err.Error() != test.words || flags != test.flags || !errors.Is(test.err, io.EOF) {
			t.Errorf("got %q and %q, want %q and %q, wrapping EOF", test.err, flags, test.words, test.flags)
		}
	}
}
