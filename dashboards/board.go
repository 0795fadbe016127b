package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/watchbill/watchbill/metrics"
)

const (
	tag         = "watchbill"
	gridColumns = 24
)

// A board is a dashboard before it is laid out.
type board struct {
	uid, title, description string

	variables []variable // beyond the data source and the job
	sections  []section
}

// A section is a heading over lines of panels. The panels of a line share its width equally.
type section struct {
	title string
	lines [][]panel
}

type variable = cog.Builder[dashboard.VariableModel]

// build numbers the panels and places them, both of which the SDK leaves undone or does loosely.
func (b board) build() (dashboard.Dashboard, error) {
	builder := dashboard.NewDashboardBuilder("Watchbill / "+b.title).
		Uid(b.uid).
		Description(b.description).
		Tags([]string{tag}).
		Time("now-1h", "now").
		Refresh("1m").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(siblingLinks{}).
		Variables(append([]variable{
			dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"),
			filter("job", "Fleet", metrics.BuildInfo.Name()).Description("The scrape job of the fleet's nodes."),
		}, b.variables...))

	var id, y uint32

	for _, s := range b.sections {
		// A row that is handed its panels is drawn collapsed, so they follow it instead.
		id++
		builder.WithRow(dashboard.NewRowBuilder(s.title).Id(id).GridPos(dashboard.GridPos{Y: y, W: gridColumns, H: 1}))
		y++

		for _, line := range s.lines {
			width, height := gridColumns/uint32(len(line)), line[0].height()

			for i, p := range line {
				id++
				builder.WithPanel(placedPanel{panel: p, id: id, at: dashboard.GridPos{X: uint32(i) * width, Y: y, W: width, H: height}})
			}

			y += height
		}
	}

	return builder.Build()
}

// siblingLinks lead to the other dashboards. The SDK's own builder always moves
// a link into the controls menu, where some versions of Grafana never draw it.
type siblingLinks struct{}

// Build makes the links a builder to the SDK.
func (siblingLinks) Build() (dashboard.DashboardLink, error) {
	return dashboard.DashboardLink{
		Title: "Watchbill", Type: dashboard.DashboardLinkTypeDashboards, Tags: []string{tag}, IncludeVars: true, KeepTime: true,
	}, nil
}

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

func queryVariable(name, label, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).
		Label(label).
		Datasource(datasource()).
		Query(dashboard.StringOrMap{String: &query}).
		Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortNaturalAsc)
}

// filter offers the values that a label has in some series. "All" also matches
// series without the label, so that a fleet that leaves it out still shows.
func filter(name, label, series string) *dashboard.QueryVariableBuilder {
	return queryVariable(name, label, fmt.Sprintf("label_values(%s, %s)", series, name)).
		Multi(true).
		IncludeAll(true).
		AllValue(".*").
		Current(option("All", "$__all"))
}

func rulesetFilter() variable {
	return filter(metrics.LabelRuleset, "Ruleset", recordedSeries+`{job=~"$job"}`)
}

func textBox(name, label, value, description string) variable {
	return dashboard.NewTextBoxVariableBuilder(name).
		Label(label).
		Description(description).
		DefaultValue(dashboard.StringOrMap{String: &value}).
		Current(option(value, value))
}

func option(text, value string) dashboard.VariableOption {
	return dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: &text},
		Value: dashboard.StringOrArrayOfString{String: &value},
	}
}

// ofRulesets selects the recorded series of the chosen fleets and rulesets.
func ofRulesets(recorded string) string {
	return recorded + `{job=~"$job", ruleset=~"$ruleset"}`
}
