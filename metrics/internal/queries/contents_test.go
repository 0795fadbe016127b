package queries

import (
	"archive/tar"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/watchbill/watchbill/internal/growthtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.

	return data
}

// chart returns a Helm chart's archive with one template.
func chart(t *testing.T, template string) string {
	var archive strings.Builder

	writer := tar.NewWriter(&archive)
	if err := writer.WriteHeader(&tar.Header{Name: "shop/templates/rules.yaml", Size: int64(len(template))}); err != nil {
		t.Fatal(err)
	}
	if _, err := writer.Write([]byte(template)); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}

	return string(gzipped(t, archive.String()))
}

func TestAQueryInABinaryFileKeepsItsMetrics(t *testing.T) {
	const selector = `expr: count({job="shop", zone="a"}) > 1`

	wide := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}

		return encoded
	}

	around := string(noise(1 << 20))

	for name, test := range map[string]struct{ file, kept string }{
		"among random bytes":        {around + "\x00shop_queue\xff" + around, "shop_queue"},
		"at the very end":           {around + "\x00shop_queue", "shop_queue"},
		"before the first zero":     {queueRule + "\x00" + around, "shop_queue"},
		"UTF-16 without a mark":     {wide(unicode.LittleEndian, "shop_queue"), "shop_queue"},
		"a selector in such UTF-16": {wide(unicode.BigEndian, selector), "shop_queue shop_carts"},
	} {
		u := shop(t, test.file)

		if kept(u) != test.kept || len(u.Warnings()) == 0 {
			t.Errorf("%s: keeps %q, withholds for %q, and warns %q", name, kept(u), u.Withheld(), u.Warnings())
		}
	}
}

func TestOnlyTheTextOfABinaryFileIsHeld(t *testing.T) {
	read, err := readContents(bytes.NewReader(noise(1 << 20)))
	if err != nil || len(read.text) > 1<<20/10 {
		t.Errorf("%d bytes of 1 MiB are held (%v); want under a tenth", len(read.text), err)
	}

	read, err = readContents(bytes.NewReader(bytes.ReplaceAll(noise(1<<20), []byte{0}, nil)))
	if err != nil || len(read.text) > 1<<20/10 {
		t.Errorf("%d bytes of 1 MiB with no zero are held (%v); want under a tenth", len(read.text), err)
	}
}

func TestAShortNameInABinaryFileIsText(t *testing.T) {
	read, err := readContents(strings.NewReader("\x00\x01node_up\x02up{id}\xffnode_up\x00"))
	if want := []string{"node_up", "up", "id"}; err != nil || !slices.Equal(strings.Fields(read.text), want) {
		t.Errorf("got %q, %v; want %q", read.text, err, want)
	}
}

// BenchmarkGrowthOfABinary reads 20 and 200 MB of random bytes beside a rule.
func BenchmarkGrowthOfABinary(b *testing.B) {
	growthtest.Tenfold(b, 20e6, func(size int) func() error {
		files := append(ruleFile("up == 0"), audit.File{Name: "binary", Data: noise(size)})

		return func() error {
			_, err := Load(files, nil)

			return err
		}
	})
}

// BenchmarkGrowthOfRules reads 2,000 and 20,000 files, each with a recording rule and an alert that reads it, and follows the alerts.
func BenchmarkGrowthOfRules(b *testing.B) {
	growthtest.Tenfold(b, 2000, func(count int) func() error {
		files := make([]audit.File, count)
		for i := range files {
			files[i] = audit.File{Name: fmt.Sprint(i, ".yaml"), Data: fmt.Appendf(nil,
				"groups: [{name: g, rules: [{record: 'job:m%d:sum', expr: sum(m%[1]d)}, {alert: High, expr: 'job:m%[1]d:sum > 1'}]}]", i)}
		}

		return func() error {
			set, err := Load(files, nil)
			if err != nil {
				return err
			}

			if unread := set.Against(cardinality.NewTable(), false).UnreadRules(); len(unread) > 0 {
				return fmt.Errorf("%s is taken for unread", unread[0])
			}

			return nil
		}
	})
}
