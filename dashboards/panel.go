package dashboards

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// A unit is Grafana's id of one.
type unit string

const (
	count     unit = "short"
	perSecond unit = "cps"
	readsRate unit = "rps"
	writeRate unit = "wps"
	perMinute unit = "cpm"
	seconds   unit = "s"
	bytesIEC  unit = "bytes"
	dollars   unit = "currencyUSD"
	percent   unit = "percent"
	share     unit = "percentunit"
)

// A form is how a panel draws its queries.
type form int

const (
	lines   form = iota // over time
	stacked             // over time, as parts of a whole
	steps               // over time, each value held until the next
	figure              // the value now
	alarm               // the value now, in red unless it is 0
	ranking             // a table of pipelines now, each a link to its own dashboard
)

type panel struct {
	form        form
	title       string
	unit        unit
	description string
	queries     []query
}

type query struct{ legend, expression string }

// ask returns a panel's only query.
func ask(legend, format string, args ...any) []query {
	return []query{{legend: legend, expression: fmt.Sprintf(format, args...)}}
}

func (p panel) height() uint32 {
	switch p.form {
	case figure, alarm:
		return 4
	case ranking:
		return 11
	default:
		return 8
	}
}

type placedPanel struct {
	panel

	id uint32
	at dashboard.GridPos
}

// Build makes the panel a builder to the SDK.
func (p placedPanel) Build() (dashboard.Panel, error) {
	built, err := p.drawing().Build()
	if err != nil {
		return dashboard.Panel{}, err
	}

	built.Id, built.GridPos = &p.id, &p.at
	built.Title, built.Description = &p.title, &p.description
	built.Datasource = new(datasource())

	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().
			RefId(string(rune('A' + i))).
			Datasource(datasource()).
			Expr(q.expression).
			LegendFormat(q.legend)

		switch p.form {
		case figure, alarm:
			target.Instant()
		case ranking:
			target.Instant().Format(prometheus.PromQueryFormatTable)
		default:
			target.Range()
		}

		builtTarget, err := target.Build()
		if err != nil {
			return dashboard.Panel{}, err
		}

		built.Targets = append(built.Targets, builtTarget)
	}

	return built, nil
}

func (p panel) drawing() cog.Builder[dashboard.Panel] {
	switch p.form {
	case figure, alarm:
		return p.stat()
	case ranking:
		return p.table()
	default:
		return p.graph()
	}
}

func (p panel) stat() *stat.PanelBuilder {
	builder := stat.NewPanelBuilder().
		Unit(string(p.unit)).
		GraphMode(common.BigValueGraphModeNone).
		ColorMode(common.BigValueColorModeNone).
		Orientation(common.VizOrientationAuto).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))

	// Grafana leaves the name off a lone value, which would hide whose it is.
	if strings.Contains(p.queries[0].legend, "{{") {
		builder.TextMode(common.BigValueTextModeValueAndName)
	}

	if p.form == alarm {
		builder.ColorMode(common.BigValueColorModeValue).
			Thresholds(dashboard.NewThresholdsConfigBuilder().
				Mode(dashboard.ThresholdsModeAbsolute).
				Steps([]dashboard.Threshold{{Color: "green"}, {Color: "red", Value: new(1.0)}}))
	}

	return builder
}

func (p panel) graph() *timeseries.PanelBuilder {
	builder := timeseries.NewPanelBuilder().
		Unit(string(p.unit)).
		Min(0).
		ShowPoints(common.VisibilityModeNever).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
		Legend(common.NewVizLegendOptionsBuilder().
			ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).
			Placement(common.LegendPlacementBottom))

	switch p.form {
	case stacked:
		builder.FillOpacity(40).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
	case steps:
		builder.LineInterpolation(common.LineInterpolationStepAfter)
	}

	return builder
}

// pipelineLink opens the dashboard of the pipeline in a table's row.
const pipelineLink = "/d/" + pipelineUID + "?${datasource:queryparam}&${__url_time_range}" +
	"&var-job=${__data.fields.job:percentencode}" +
	"&var-find=${__data.fields.pipeline:percentencode}&var-pipeline=${__data.fields.pipeline:percentencode}"

func (p panel) table() *table.PanelBuilder {
	type organize struct {
		Exclude map[string]bool   `json:"excludeByName"`
		Order   map[string]int    `json:"indexByName"`
		Rename  map[string]string `json:"renameByName"`
	}

	value := p.queries[0].legend
	link := dashboard.DashboardLink{
		Title: "Open this pipeline", Type: dashboard.DashboardLinkTypeLink, Tags: []string{}, Url: new(pipelineLink),
	}

	return table.NewPanelBuilder().
		Unit(string(p.unit)).
		Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{})). // the default footer is not valid
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(value).Desc(true)}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: organize{
			Exclude: map[string]bool{"Time": true, "__name__": true},
			Order:   map[string]int{"pipeline": 0, "ruleset": 1, "job": 2, "Value": 3},
			Rename:  map[string]string{"Value": value},
		}}).
		// Under the panel's unit, a name such as 2024 would be formatted as a number, in the link too.
		OverrideByFieldType("string", []dashboard.DynamicConfigValue{{Id: "unit", Value: "string"}}).
		OverrideByName("pipeline", []dashboard.DynamicConfigValue{{Id: "links", Value: []dashboard.DashboardLink{link}}})
}
