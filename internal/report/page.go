// Package report presents a study's result to people: as text for a terminal,
// as CSV, as Markdown for a pull request, or as one HTML page that needs no network.
//
// A result describes itself once, as a [Page], and knows nothing of the
// formats. Every string in a Page is plain text and stays so: it cannot become
// markup in HTML, SVG or Markdown, a formula in a spreadsheet, or a control sequence in a
// terminal.
package report

import "time"

// A Page is one study's result, in the order in which a reader wants it.
type Page struct {
	// Title names the study, such as "Rulesets compared".
	Title string
	// Subject says in one line what was studied, such as "300 pipelines, 80 rounds each".
	Subject string
	// Date is when the result was obtained. Only HTML shows it.
	Date time.Time
	// Parent, if it is a [Link], leads to the page above this one.
	Parent Cell
	// Lookup, if it is a [Link], is a search box with that text, which sends what is typed to that address as the parameter "name".
	Lookup Cell
	// Refresh, if above 0, makes a page that a server serves fetch itself anew so often. Its rankings then cannot be sorted.
	Refresh time.Duration
	// Alarm marks the answer as bad news.
	Alarm bool
	// Answer is the conclusion in words, a paragraph an element.
	Answer []string
	// Figures are up to four headline numbers. Only HTML shows them.
	Figures []Figure
	// Charts appear only in HTML.
	Charts []Chart
	// Tables appear in text and in HTML. One without rows is left out.
	Tables []Table
	// Listings follow the tables.
	Listings []Listing
	// Notes are what no reader may miss, such as that a figure is projected.
	Notes []string
	// Method says how the figures were obtained, a paragraph an element. Only HTML shows it.
	Method []string
	// Origin records the command and the inputs that gave the result, a line an element. Only HTML shows it.
	Origin []string
	// Records is the whole of the CSV form, and appears nowhere else: one row a
	// result, under column names that scripts can rely on.
	Records Table
}

// heading is the first line of the page's text.
func (p Page) heading() string {
	if p.Subject == "" {
		return p.Title
	}

	return p.Title + ": " + p.Subject
}

// A Figure is a headline number.
type Figure struct {
	Label string
	Value Cell
	// Note qualifies the value in a few words.
	Note string
}

// A Listing is lines whose layout matters, such as a YAML document.
type Listing struct {
	Title string
	Lines []string
	// TextOnly keeps a picture made of characters out of HTML, where a chart shows the same.
	TextOnly bool
}
