package dashboards_test

import (
	"encoding/json"
	"image"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"

	"github.com/watchbill/watchbill/dashboards"
)

// decoded returns the dashboards by uid, once their files have passed the SDK's strict decoding and validation.
func decoded(t *testing.T) map[string]dashboard.Dashboard {
	t.Helper()
	plugins.RegisterDefaultPlugins()

	files, err := dashboards.Dashboards()
	if err != nil {
		t.Fatal(err)
	}

	boards := map[string]dashboard.Dashboard{}

	for _, file := range files {
		// The strict decoder reports success as an empty list of errors, which is not nil,
		// and then drops the panels. So it only judges, and the plain one reads.
		if err := new(dashboard.Dashboard).UnmarshalJSONStrict(file.Data); err != nil && err.Error() != "" {
			t.Fatalf("decode %s: %v", file.Name, err)
		}

		var board dashboard.Dashboard
		must(t, json.Unmarshal(file.Data, &board))

		if err := board.Validate(); err != nil {
			t.Fatalf("validate %s: %v", file.Name, err)
		}

		boards[*board.Uid] = board
	}

	if len(boards) != 4 {
		t.Fatalf("%d distinct uids, want 4", len(boards))
	}

	return boards
}

func panelsOf(board dashboard.Dashboard) (panels []*dashboard.Panel) {
	for _, item := range board.Panels {
		if item.Panel != nil {
			panels = append(panels, item.Panel)
		}
	}

	return panels
}

func queriesOf(panel *dashboard.Panel) (queries []prometheus.Dataquery) {
	for _, target := range panel.Targets {
		queries = append(queries, *target.(*prometheus.Dataquery))
	}

	return queries
}

func TestPanelsFillTheGridWithoutOverlap(t *testing.T) {
	for uid, board := range decoded(t) {
		placed, area, bottom := map[uint32]image.Rectangle{}, 0, 0

		for _, item := range board.Panels {
			var (
				id uint32
				at *dashboard.GridPos
			)

			if row := item.RowPanel; row != nil {
				id, at = row.Id, row.GridPos

				if row.Collapsed || len(row.Panels) > 0 {
					t.Errorf("%s: row %q is collapsed", uid, *row.Title)
				}
			} else {
				id, at = *item.Panel.Id, item.Panel.GridPos
			}

			box := image.Rect(int(at.X), int(at.Y), int(at.X+at.W), int(at.Y+at.H))
			if id == 0 || box.Empty() || box.Max.X > 24 {
				t.Errorf("%s: panel %d is at %v", uid, id, box)
			}

			for other, otherBox := range placed {
				if other == id || box.Overlaps(otherBox) {
					t.Errorf("%s: panel %d at %v clashes with panel %d at %v", uid, id, box, other, otherBox)
				}
			}

			placed[id], area, bottom = box, area+box.Dx()*box.Dy(), max(bottom, box.Max.Y)
		}

		if area != 24*bottom {
			t.Errorf("%s: panels cover %d cells of %d", uid, area, 24*bottom)
		}
	}
}

func TestPanelsAreComplete(t *testing.T) {
	rateWindow := regexp.MustCompile(`\brate\([^\[]*\[([^\]]*)\]`)
	ofFleet := regexp.MustCompile(`job=~"\$job"|job="\$fleet"`)

	for uid, board := range decoded(t) {
		for _, panel := range panelsOf(board) {
			name := uid + ": " + *panel.Title

			if *panel.Description == "" || *panel.FieldConfig.Defaults.Unit == "" || len(panel.Targets) == 0 {
				t.Errorf("%s lacks a description, a unit or a query", name)
			}

			options, _ := json.Marshal(panel.Options)
			if panel.Type == "timeseries" && !strings.Contains(string(options), `"showLegend":true`) {
				t.Errorf("%s hides its legend", name)
			}

			refs := map[string]bool{"": true}

			for _, query := range queriesOf(panel) {
				if refs[*query.RefId] || *query.Datasource.Uid != "${datasource}" || !ofFleet.MatchString(query.Expr) {
					t.Errorf("%s: query %q needs a refId of its own, the data source variable and the job filter", name, *query.RefId)
				}

				refs[*query.RefId] = true

				for _, window := range rateWindow.FindAllStringSubmatch(query.Expr, -1) {
					if window[1] != "$__rate_interval" {
						t.Errorf("%s takes a rate over %s", name, window[1])
					}
				}
			}
		}
	}
}

func TestLinksAndNamesAreShown(t *testing.T) {
	for uid, board := range decoded(t) {
		if len(board.Links) != 1 || board.Links[0].Placement != nil {
			t.Errorf("%s does not show its links above the panels: %+v", uid, board.Links)
		}

		for _, panel := range panelsOf(board) {
			text, _ := json.Marshal(panel)

			switch has := func(part string) bool { return strings.Contains(string(text), part) }; {
			case panel.Type == "stat" && has(`"legendFormat":"{{`) && !has(`"textMode":"value_and_name"`):
				t.Errorf("%s: %s does not say whose a lone value is", uid, *panel.Title)
			case panel.Type == "table" && !has(`{"id":"byType","options":"string"},"properties":[{"id":"unit","value":"string"}]`):
				t.Errorf("%s: %s gives its unit to names too", uid, *panel.Title)
			}
		}
	}
}

// This is what keeps a dashboard as quick at 100,000 pipelines as at 100, and
// keeps apart the pipelines of two fleets that have the same name.
func TestNoPanelReadsEveryPipeline(t *testing.T) {
	selector := regexp.MustCompile(`[\w:]*watchbill_[\w:]+(\{[^}]*\})?`)

	for uid, board := range decoded(t) {
		for _, panel := range panelsOf(board) {
			for _, query := range queriesOf(panel) {
				for _, series := range selector.FindAllString(query.Expr, -1) {
					recorded, ofNode := strings.Contains(series, ":"), strings.HasPrefix(series, "watchbill_node_")

					if !recorded && !ofNode && !strings.HasSuffix(series, `{job="$fleet", pipeline="$pipeline"}`) {
						t.Errorf("%s: %s reads %s", uid, *panel.Title, series)
					}
				}
			}
		}
	}
}

func TestEveryDashboardLinksToOnePipeline(t *testing.T) {
	boards := decoded(t)
	link := regexp.MustCompile(`"/d/([\w-]+)\?([^"]*)"`)

	for uid, board := range boards {
		if uid == "watchbill-pipeline" {
			continue
		}

		text, _ := json.Marshal(board)

		found := link.FindStringSubmatch(string(text))
		if found == nil || found[1] != "watchbill-pipeline" || !strings.Contains(found[2], "var-pipeline=") {
			t.Fatalf("%s has no link to a pipeline: %q", uid, found)
		}

		for _, set := range regexp.MustCompile(`var-(\w+)=`).FindAllStringSubmatch(found[2], -1) {
			if !slices.ContainsFunc(boards[found[1]].Templating.List, func(v dashboard.VariableModel) bool { return v.Name == set[1] }) {
				t.Errorf("%s links to variable %s, which %s lacks", uid, set[1], found[1])
			}
		}
	}
}
