package report_test

import (
	"encoding/xml"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/watchbill/watchbill/internal/report"
)

func ExamplePage_WriteMarkdown() {
	table := report.Table{Title: "Series", Columns: []string{"metric", "series"}}
	table.Add(report.Text("shop_orders_total"), report.Count(1200).Against(report.Count(1000)))

	page := report.Page{Title: "Growth", Answer: []string{"Most (83%) are of shop_orders_total, for $1.50."}, Tables: []report.Table{table}}

	_ = page.WriteMarkdown(os.Stdout)
	// Output:
	// ### Growth
	//
	// Most (83%) are of `shop_orders_total`, for $1.50.
	//
	// **Series**
	//
	// | metric | series |
	// | --- | ---: |
	// | `shop_orders_total` | 1,200 (+200) |
}

// rendered passes Markdown through a GFM parser that lets HTML through. It
// returns the elements other than code, all the text, and the text outside code.
func rendered(t *testing.T, markdown string) (elements []string, text, outsideCode string) {
	t.Helper()

	parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe(), html.WithXHTML()))
	page := written(t, func(w io.Writer) error { return parser.Convert([]byte(markdown), w) })

	for decoder, inCode := xml.NewDecoder(strings.NewReader(page)), false; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return elements, text, outsideCode
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, page)
		}

		switch token := token.(type) {
		case xml.StartElement:
			if inCode = token.Name.Local == "code"; !inCode {
				elements = append(elements, token.Name.Local)
			}
		case xml.EndElement:
			inCode = false
		case xml.CharData:
			if text += string(token); !inCode {
				outsideCode += string(token)
			}
		}
	}
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	pageOf := func(text string) string {
		table := report.Table{Title: text, Columns: []string{text, "n"}, Note: text}
		table.Add(report.Text(text), report.Money(0.001))
		table.AddSection(text)

		return written(t, report.Page{
			Title: "T", Subject: text, Answer: []string{text}, Tables: []report.Table{table, table},
			Listings: []report.Listing{{Title: text, Lines: []string{text, "```"}}}, Notes: []string{text},
		}.WriteMarkdown)
	}

	pieces := []string{
		"a", "1", " ", "|", `\`, "`", "```", "*", "**", "_", "~~", "-", "---", "+", "=", ".", ")", "(", ":", "!", "$", "%", "#", ">", "'", "&amp;", "<b>", "<!--",
		"</details>", "[x](y)", "![x](y)", "[^1]", "http://a.example", "www.a.example", "a@b.example", "@team", "#12", ":fire:", "/approve", "1.", "é",
	}
	want, plainText, _ := rendered(t, pageOf("MARK"))
	random := rand.New(rand.NewPCG(1, 0))

	for range 1000 {
		text := ""
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}

		if text = strings.Join(strings.Fields(text), " "); text == "" {
			continue
		}

		markdown := pageOf(text)
		elements, shown, outside := rendered(t, markdown)

		if diff := cmp.Diff(want, elements) + cmp.Diff(strings.ReplaceAll(plainText, "MARK", text), shown); diff != "" {
			t.Fatalf("%q changed the page:\n%s\n%s", text, diff, markdown)
		}

		if strings.ContainsAny(outside, "@#") || strings.Contains(outside, ":fire:") || strings.Count(markdown, "\n/approve") != strings.Count(markdown, "`\n/approve") {
			t.Fatalf("a forge would act on %q:\n%s", text, markdown)
		}
	}
}

func TestACommentIsShortWhateverThePage(t *testing.T) {
	long := strings.Repeat("a|b ", 1000)
	table := report.Table{Columns: []string{"name"}, Stream: slices.Values(slices.Repeat([][]report.Cell{{report.Text(long)}}, 2000))}

	comment := written(t, report.Page{Title: "T", Answer: []string{long + "\n# two\x1b"}, Tables: slices.Repeat([]report.Table{table}, 30)}.WriteMarkdown)
	if len(comment) > 65_536 || !strings.Contains(comment, "the first 15 of 2,000 rows") || !strings.HasSuffix(comment, "too long for a comment.\n\n</details>\n") {
		t.Errorf("%d bytes, ending %q", len(comment), comment[len(comment)-200:])
	}
}
