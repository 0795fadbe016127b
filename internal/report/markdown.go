package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Limits that keep a comment short, and within the 65,536 characters that GitHub takes.
const (
	commentRows      = 15
	commentParagraph = 1000 // characters
	commentCell      = 200
	commentBytes     = 60_000
)

// WriteMarkdown writes the page as a comment for a pull request: the answer, the first table and the notes,
// and then the other tables and the listings, folded away. Long tables are cut to their first rows.
func (p Page) WriteMarkdown(w io.Writer) error {
	blocks := []string{"### " + prose(p.heading())}

	for _, paragraph := range p.Answer {
		blocks = append(blocks, prose(paragraph))
	}

	var folded []string

	for _, table := range p.Tables {
		if table.Warnings {
			blocks = append(blocks, table.warningsMarkdown()...)
		} else if !table.HTMLOnly && !table.isEmpty() {
			folded = append(folded, table.markdown())
		}
	}

	if len(folded) > 0 {
		blocks, folded = append(blocks, folded[0]), folded[1:]
	}

	for _, note := range p.Notes {
		blocks = append(blocks, prose(note))
	}

	for _, listing := range p.Listings {
		folded = append(folded, listing.markdown())
	}

	text := joinWithin(blocks, commentBytes)
	if len(folded) > 0 {
		text += "\n<details><summary>Details</summary>\n\n" + joinWithin(folded, commentBytes-len(text)) + "\n</details>\n"
	}

	_, err := io.WriteString(w, text)

	return err
}

// joinWithin joins as many whole blocks as fit in so many bytes, and says so if that is not all.
func joinWithin(blocks []string, room int) string {
	blocks = slices.DeleteFunc(blocks, func(block string) bool { return block == "" })

	for i, block := range blocks {
		room -= len(block) + len("\n\n")
		if room < 0 {
			blocks = append(blocks[:i], "The rest is too long for a comment.")

			break
		}
	}

	return strings.Join(blocks, "\n\n") + "\n"
}

func (t Table) warningsMarkdown() (blocks []string) {
	const most = 3

	for _, row := range t.Rows[:min(len(t.Rows), most)] {
		blocks = append(blocks, "**Warning:** "+prose(at(row, 0).String()))
	}

	if len(t.Rows) > most {
		blocks = append(blocks, fmt.Sprintf("These are the first %d of %s warnings.", most, Count(len(t.Rows))))
	}

	return blocks
}

func (t Table) markdown() string {
	count := 0
	for range t.All() {
		count++
	}

	t, cut := t.first(commentRows)
	if cut {
		t.Note = fmt.Sprintf("These are the first %d of %s rows. %s", commentRows, Count(count), t.Note)
	}

	lines, shapes := []string{bold(t.Title), ""}, t.shapes()
	line := func(text func(column int) string) {
		cells := make([]string, len(shapes))
		for column := range cells {
			cells[column] = text(column)
		}

		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}

	line(func(column int) string { return Text(at(t.Above, column) + " " + at(t.Columns, column)).markdown() })
	line(func(column int) string { return map[bool]string{false: "---", true: "---:"}[shapes[column].numeric] })

	for _, row := range t.Rows {
		line(func(column int) string { return at(row, column).markdown() })
	}

	return strings.TrimSpace(strings.Join(append(lines, "", prose(t.Note)), "\n"))
}

func (c Cell) markdown() string {
	text := truncate(strings.TrimSpace(Printable(c.String())), commentCell)

	switch {
	case c.numeric:
		_, change := c.lanes()

		return strings.ReplaceAll(text+change, "<", "&lt;")
	case c.section:
		return bold(text)
	case slices.ContainsFunc(strings.Fields(text), isRisky):
		return code(text)
	default:
		return text
	}
}

func (l Listing) markdown() string {
	const mostLines = 4 * commentRows

	var lines []string

	for _, line := range l.Lines[:min(len(l.Lines), mostLines)] {
		lines = append(lines, truncate(Printable(line), commentCell))
	}

	if len(l.Lines) > mostLines {
		lines = append(lines, "…")
	}

	text, fence := strings.Join(lines, "\n"), "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}

	return strings.TrimSpace(bold(l.Title) + "\n\n" + fence + "\n" + text + "\n" + fence)
}

func bold(title string) string {
	title = prose(title)
	if title == "" {
		return ""
	}

	return "**" + title + "**"
}

var (
	// inertWord matches a word that means nothing to Markdown, nor to a forge, which links @names, #numbers and
	// addresses and draws :emoji: even where they are escaped. Only in code does it leave them alone.
	inertWord = regexp.MustCompile(`^[("'+-]*(\$\d)?([\pL\pN.,;()'"/=+?×±→…-]|\d[%:])*[:!]?$`)
	// inertStart matches the start of a line that is no list, rule or command to a bot, such as /approve.
	inertStart = regexp.MustCompile(`^([\pL$("']|\d+([^\d.)]|$|\.\d))`)
)

func isRisky(word string) bool {
	return !inertWord.MatchString(word) || strings.Contains(strings.ToLower(word), "www.")
}

// prose returns a paragraph on one line, with each word that could be taken for markup set as code.
func prose(paragraph string) string {
	words := strings.Fields(truncate(paragraph, commentParagraph))

	for i, word := range words {
		word = Printable(word)
		words[i] = word

		if isRisky(word) || i == 0 && !inertStart.MatchString(word) {
			core := strings.TrimRight(word, ".,;:")
			if core == "" {
				core = word
			}

			words[i] = code(core) + word[len(core):]
		}
	}

	return strings.Join(words, " ")
}

// code returns text as code. Renderers disagree about backquotes, bars and backslashes in a table's
// code spans, so text with those is an HTML element, in which all punctuation is a character reference.
func code(text string) string {
	if !strings.ContainsAny(text, "`|\\") {
		return "`" + text + "`"
	}

	var out strings.Builder

	for _, r := range text {
		if r < unicode.MaxASCII && (unicode.IsPunct(r) || unicode.IsSymbol(r)) {
			fmt.Fprintf(&out, "&#%d;", r)
		} else {
			out.WriteRune(r)
		}
	}

	return "<code>" + out.String() + "</code>"
}

func truncate(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}

	return text
}
