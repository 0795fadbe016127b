package queries

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/report"
)

// A gapKind is the part of a gap's ID before the subject.
type gapKind string

const (
	gapNoRules       gapKind = "no-rules"
	gapNoDashboards  gapKind = "no-dashboards"
	gapShortLog      gapKind = "short-query-log"
	gapMissingRules  gapKind = "missing-recording-rules"
	gapAdapter       gapKind = "metrics-adapter"
	gapBroadSelector gapKind = "broad-selector"
	gapHiddenFolders gapKind = "grafana-folders"
	gapSampleCount   gapKind = "sample-count"

	gapPartialSeries   gapKind = "partial-series"
	gapPartialRules    gapKind = "partial-rules"
	gapPartialConfig   gapKind = "partial-config"
	gapPartialGrafana  gapKind = "partial-grafana"
	gapUnreadableFile  gapKind = "unreadable-file"
	gapHelmTemplate    gapKind = "helm-template"
	gapPlaceholder     gapKind = "placeholder"
	gapChart           gapKind = "chart"
	gapRemoteSource    gapKind = "remote-source"
	gapJsonnet         gapKind = "jsonnet"
	gapPlugin          gapKind = "plugin"
	gapEncrypted       gapKind = "encrypted"
	gapRemoteDashboard gapKind = "remote-dashboard"
	gapLibraryPanel    gapKind = "library-panel"
	gapRuleFiles       gapKind = "rule-files"
	gapUnknownAlert    gapKind = "unknown-alert"
	gapUnknownRecorded gapKind = "unknown-recording-rule"
	gapFederation      gapKind = "federation"
	gapRemoteRead      gapKind = "remote-read"
	gapRemoteWrite     gapKind = "remote-write"
)

// gapKinds says of each kind whether it points to a particular unseen reader. While such a gap is open, nothing is unused.
func gapKinds() map[gapKind]bool {
	return map[gapKind]bool{
		gapNoRules:       false,
		gapNoDashboards:  false,
		gapShortLog:      false,
		gapMissingRules:  false,
		gapAdapter:       false,
		gapBroadSelector: false,
		gapHiddenFolders: false,
		gapSampleCount:   false,

		gapPartialSeries:   true,
		gapPartialRules:    true,
		gapPartialConfig:   true,
		gapPartialGrafana:  true,
		gapUnreadableFile:  true,
		gapHelmTemplate:    true,
		gapPlaceholder:     true,
		gapChart:           true,
		gapRemoteSource:    true,
		gapJsonnet:         true,
		gapPlugin:          true,
		gapEncrypted:       true,
		gapRemoteDashboard: true,
		gapLibraryPanel:    true,
		gapRuleFiles:       true,
		gapUnknownAlert:    true,
		gapUnknownRecorded: true,
		gapFederation:      true,
		gapRemoteRead:      true,
		gapRemoteWrite:     true,
	}
}

// GapKinds lists what a waiver may name.
func GapKinds() (names []string) {
	for _, kind := range slices.Sorted(maps.Keys(gapKinds())) {
		names = append(names, string(kind))
	}

	return names
}

// HidesReader reports whether the gap with an ID points to a particular unseen reader.
func HidesReader(id string) bool {
	kind, _, _ := strings.Cut(id, ":")

	return gapKinds()[gapKind(kind)]
}

// addGap opens a gap, unless one with that ID is known. The subject may be empty. Reason and fix are whole sentences.
func (s *Set) addGap(kind gapKind, subject, reason, fix string) {
	added := gap.List{{ID: strings.TrimSuffix(string(kind)+":"+subject, ":"), Reason: reason, Fix: fix}}
	if slices.ContainsFunc(s.Gaps, func(known gap.Gap) bool { return known.ID == added[0].ID }) {
		return
	}

	for _, id := range s.waivers {
		added.Waive(id)
	}

	// A Usage adds to the lists of its Set, so neither may be written in place.
	s.Gaps = append(slices.Clip(s.Gaps), added[0])

	if gapKinds()[kind] && !added[0].Waived {
		s.unseen = append(slices.Clip(s.unseen), reason)
	}
}

// Withheld says in whole sentences why nothing at all can be called unused, if that is so.
func (s *Set) Withheld() []string {
	if len(s.unseen) == 0 && s.Queries() == 0 {
		return []string{"No query was found."}
	}

	return s.unseen
}

// MarkPartial records that some series may be missing, and with them the signs of other readers.
func (s *Set) MarkPartial() {
	s.addGap(gapPartialSeries, "", "The series may be incomplete, as a warning says, and so may lack the signs of other readers.",
		"Run again when the server answers in full, or on a folder that is not damaged.")
}

// MarkOnlyOwnRules records that the rules are Watchbill's own, which say nothing of other metrics.
func (s *Set) MarkOnlyOwnRules() {
	s.addGap(gapNoRules, "", "The data has other metrics than Watchbill's, and only Watchbill's alerts were read.",
		"Give your own with --rules.")
}

// noteAbsentEvidence opens the gaps for the kinds of reader of which none was found.
func (u *Usage) noteAbsentEvidence() {
	if !u.HasAlerts() {
		u.addGap(gapNoRules, "", "No alert was read, so a metric that only an alert reads looks unused.",
			"Give the rules with --rules. A server's empty list proves nothing, since another program may evaluate them.")
	}

	// Only a panel of a dashboard has variables. Any query with a title passes for a panel.
	if !slices.ContainsFunc(u.Panels, func(p Panel) bool { return p.variables != nil }) {
		u.addGap(gapNoDashboards, "", "No dashboard was read, so a metric that only a panel reads looks unused.",
			"Give the dashboards with --dashboards or --grafana.")
	}

	missing := slices.DeleteFunc(slices.Clone(u.missing), u.signs.holds)
	if len(missing) > 0 {
		u.addGap(gapMissingRules, "",
			fmt.Sprintf("Queries read %s, which no given rule records, so the metrics behind that may look unused.", report.SomeOf(missing, listed)),
			"Give the recording rules with --rules.")
	}

	if len(u.adapted) > 0 && !u.hasAdapter {
		u.addGap(gapAdapter, "",
			fmt.Sprintf("Autoscalers read %s through an adapter, whose query may read other metrics.", report.SomeOf(u.adapted, listed)),
			"Give the adapter's configuration with --rules.")
	}
}
