package queries

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/audit"
)

const permissionsPath = "/api/access-control/user/permissions"

// These follow the roles that Grafana's source declares. They were not recorded from a server.
const (
	adminPermissions = `{"alert.rules:read": ["folders:*"], "dashboards:read": ["dashboards:*", "folders:*"],
		"folders:read": ["folders:uid:general", "folders:*"], "orgs:read": [""]}`
	viewerPermissions = `{"alert.rules:read": ["folders:*", "folders:uid:shop"], "dashboards:read": ["folders:uid:shop"],
		"folders:read": ["folders:uid:general", "folders:uid:shop"], "orgs:read": [""]}`
)

func TestGrafanaFoldersThatMayBeHidden(t *testing.T) {
	for answer, want := range map[string]string{
		adminPermissions: "",
		`{"alert.rules:read": ["folders:*"], "dashboards:read": ["folders:*"], "folders:read": ["folders:uid:*"]}`: "",

		viewerPermissions: "do not have folders:read and dashboards:read on all",
		`{"alert.rules:read": ["folders:*"], "dashboards:read": ["dashboards:*"]}`: "do not have folders:read on all",
		`{"dashboards:read": ["folders:*"], "folders:read": ["folders:*"]}`:        "do not have alert.rules:read on all",

		"404":                       "did not say",
		"401":                       "did not say",
		`{"dashboards:read": true}`: "did not say", // before Grafana 9.3
	} {
		answers := grafanaAnswers()
		answers[permissionsPath] = answer

		client, err := promapi.New(promapi.Config{URL: serve(t, answers), Header: http.Header{"Authorization": {"Bearer s3cret-token"}}})
		if err != nil {
			t.Fatal(err)
		}

		u, err := gather(t, audit.Inputs{Grafana: client})
		if err != nil {
			t.Fatal(err)
		}

		at := slices.IndexFunc(u.Gaps, func(g gap.Gap) bool { return g.ID == "grafana-folders" })
		if opened := at >= 0; opened != (want != "") || opened && !strings.Contains(u.Gaps[at].Reason, want) {
			t.Errorf("%s: the gaps are %+v, want %q", answer, u.Gaps, want)
		}
		if !u.Unused("till_junk") {
			t.Errorf("%s: nothing is offered", answer)
		}
	}
}
