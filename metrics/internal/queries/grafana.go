package queries

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/audit"
)

const grafanaPageSize = 100

type grafanaClient struct {
	*promapi.Client
}

// addGrafana reads a server. If the list of dashboards cannot be had, that is an error. Any later failure is a gap.
func (s *Set) addGrafana(ctx context.Context, client *promapi.Client) error {
	defer client.Close()

	c := grafanaClient{client}

	uids, err := c.dashboardUIDs(ctx)
	if err != nil {
		return fmt.Errorf("list Grafana's dashboards: %w", err)
	}

	s.recognized, s.fromGrafana = true, true
	if len(uids) == 0 {
		s.addGap(gapPartialGrafana, "dashboards", "Grafana shows no dashboards to these credentials.", "Use a token that may read them.")
	}

	add := func(what string, files []audit.File, err error) {
		if err != nil {
			s.addGap(gapPartialGrafana, strings.ReplaceAll(what, " ", "-"), fmt.Sprintf("Grafana's %s could not be read: %v.", what, err),
				"Use a token that may read them.")
		}
		for _, file := range files {
			s.addFile(file.Name, bytes.NewReader(file.Data))
		}
	}

	files, err := c.dashboards(ctx, uids)
	add("dashboards", files, err)

	files, err = c.libraryPanels(ctx)
	add("library panels", files, err)

	files, err = c.alertRules(ctx)
	add("alert rules", files, err)

	if doubt := c.doubtOfFolders(ctx); doubt != "" {
		s.addGap(gapHiddenFolders, "", "Grafana leaves out the folders that these credentials may not read, and "+doubt+".",
			"Put in $GRAFANA_TOKEN the token of a service account with the Admin role. In Grafana Cloud and Enterprise, "+
				"a Viewer with the role fixed:folders:reader is enough.")
	}

	return ctx.Err()
}

// doubtOfFolders says why the credentials may not see every folder, or returns "" if Grafana says that they do.
// A Viewer or an Editor, anonymous or not, is given folders one by one, so nothing shows that one is missing.
//
// Library panels need no check: one that a dashboard shows and that was not read is a gap of its own.
func (c grafanaClient) doubtOfFolders(ctx context.Context) string {
	var scopes map[string][]string // by action

	if _, err := c.get(ctx, "api/access-control/user/permissions", nil, &scopes); err != nil {
		return fmt.Sprintf("did not say which they may: %v", err)
	}

	var lacking []string

	for _, action := range []string{"folders:read", "dashboards:read", "alert.rules:read"} {
		everywhere := []string{"*", "folders:*", "folders:uid:*"}
		if action == "dashboards:read" {
			everywhere = append(everywhere, "dashboards:*", "dashboards:uid:*")
		}

		if !slices.ContainsFunc(scopes[action], func(scope string) bool { return slices.Contains(everywhere, scope) }) {
			lacking = append(lacking, action)
		}
	}

	if len(lacking) == 0 {
		return ""
	}

	return "they do not have " + report.List(lacking...) + " on all folders"
}

// dashboardUIDs pages through the search until a page is empty, since a server may cap the size of a page.
func (c grafanaClient) dashboardUIDs(ctx context.Context) ([]string, error) {
	var uids []string

	seen := map[string]bool{}

	for page := 1; ; page++ {
		var hits []struct{ UID, Type string }

		query := url.Values{"type": {"dash-db"}, "limit": {strconv.Itoa(grafanaPageSize)}, "page": {strconv.Itoa(page)}}
		if _, err := c.get(ctx, "api/search", query, &hits); err != nil {
			return nil, err
		}

		before := len(seen)

		for _, hit := range hits {
			if !seen[hit.UID] && hit.Type != "dash-folder" {
				uids = append(uids, hit.UID)
			}
			seen[hit.UID] = true
		}

		switch {
		case len(seen) > before:
		case len(hits) >= grafanaPageSize:
			return nil, errors.New("/api/search: every page is the same, so the list of dashboards is cut short")
		default:
			return uids, nil
		}
	}
}

func (c grafanaClient) dashboards(ctx context.Context, uids []string) ([]audit.File, error) {
	files := make([]audit.File, len(uids))

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(promapi.MaxInFlight)

	for i, uid := range uids {
		group.Go(func() (err error) {
			var answer struct{ Dashboard json.RawMessage }

			files[i], err = c.get(ctx, "api/dashboards/uid/"+uid, nil, &answer)
			if err == nil && answer.Dashboard == nil {
				err = fmt.Errorf("/api/dashboards/uid/%s: the answer holds no dashboard", uid)
			}
			files[i].Name = "Grafana /d/" + uid

			return err
		})
	}

	if err := group.Wait(); err != nil {
		return nil, err
	}

	return files, nil
}

func (c grafanaClient) libraryPanels(ctx context.Context) ([]audit.File, error) {
	var files []audit.File

	seen := map[string]bool{}

	for page := 1; ; page++ {
		var answer struct {
			Result struct {
				TotalCount int
				Elements   []struct{ UID string }
			}
		}

		query := url.Values{"perPage": {strconv.Itoa(grafanaPageSize)}, "page": {strconv.Itoa(page)}}

		file, err := c.get(ctx, "api/library-elements", query, &answer)
		if page == 1 && hasStatus(err, http.StatusNotFound) {
			return nil, nil // A dashboard that refers to one is noticed in any case.
		} else if err != nil {
			return files, err
		}

		before := len(seen)
		for _, element := range answer.Result.Elements {
			seen[element.UID] = true
		}

		if len(seen) > before {
			files = append(files, file)
		}
		if len(seen) >= answer.Result.TotalCount {
			return files, nil
		}
		if len(seen) == before {
			return files, fmt.Errorf("/api/library-elements: it gave %d of %d library panels", len(seen), answer.Result.TotalCount)
		}
	}
}

// alertRules asks the ruler API, which a viewer may read, and failing that the provisioning API.
func (c grafanaClient) alertRules(ctx context.Context) ([]audit.File, error) {
	var rules json.RawMessage

	file, err := c.get(ctx, "api/ruler/grafana/api/v1/rules", nil, &rules)
	if hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusForbidden) {
		file, err = c.get(ctx, "api/v1/provisioning/alert-rules", nil, &rules)
	}

	if text := string(rules); err != nil || text == "{}" || text == "[]" || text == "null" {
		return nil, err
	}

	return []audit.File{file}, nil
}

// get decodes an answer, and returns it as a file too.
func (c grafanaClient) get(ctx context.Context, path string, query url.Values, into any) (audit.File, error) {
	body, err := c.Get(ctx, "/"+path, query)
	if err != nil {
		return audit.File{}, err
	}
	if json.Unmarshal(body, into) != nil {
		return audit.File{}, fmt.Errorf("%s/%s: the answer is not Grafana's JSON; it may be a login page", c.Name(), path)
	}

	return audit.File{Name: "Grafana /" + path, Data: body}, nil
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*promapi.Error](err)

	return ok && refusal.Status == status
}
