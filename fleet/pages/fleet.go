package pages

import (
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// Fleet presents a whole fleet in a browser.
func Fleet(s *store.Summary) report.Page {
	page := Status(s)
	page.Title, page.Subject = "Fleet", s.Prefix

	return page
}
