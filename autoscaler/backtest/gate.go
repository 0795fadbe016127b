package backtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
)

// Measures returns the figures of a backtest.
func Measures() []gate.Measure {
	return []gate.Measure{
		{Key: "shortShare", Label: "time short", Unit: report.UnitPercent, Lead: true, Weighed: true},
		{Key: "replicaHours", Label: "replica-hours", Lead: true, Weighed: true, Unless: "usd"},
		{Key: "usd", Label: "cost", Unit: report.UnitMoney, Lead: true, Weighed: true, Spent: true},
		{Key: "scaleEvents", Label: "scale events", Lead: true},
		{Key: "flaps", Label: "flaps", Lead: true},
	}
}

// A Revision is a backtest that is yet to run. Opening a baseline changes it, so that it meets what the baseline met.
type Revision struct {
	Source    Source
	Manifests *autoscaler.Manifests
	Options   Options
	// EndGiven is false if a server's history may end wherever the baseline's did.
	EndGiven bool
}

// Unchecked returns an error if the result skips more autoscalers than the baseline did.
// An edit must not pass a budget by making its manifest unreadable.
func (r *Revision) Unchecked(result *Backtest) error {
	if earlier := r.Options.Earlier; earlier != nil && len(result.Skipped) > len(earlier.Skipped) {
		return errors.New("more autoscalers were skipped than in the baseline, and those cannot be checked")
	}

	return nil
}

// A manifest is an autoscaler as a baseline records it: without its place, and with its ID for a name.
type manifest struct {
	Name       string                `json:"name"`
	Autoscaler autoscaler.Autoscaler `json:"autoscaler"`
}

type manifests struct {
	Manifests []manifest `json:"manifests"`
}

// Gate describes the backtest to a gate. Its baseline must have replayed the same history.
func (r *Revision) Gate() (*gate.Study, error) {
	var docs manifests

	for _, a := range r.Manifests.Autoscalers {
		m := manifest{a.ID(), *a}
		m.Autoscaler.File, m.Autoscaler.Line = "", 0
		docs.Manifests = append(docs.Manifests, m)
	}

	text, err := json.Marshal(docs)
	cache := &lastHistory{}

	study := &gate.Study{
		Noun: "autoscaler", Measures: Measures(), Subjects: gate.Decoding(replayed), Settings: map[string]string{},
		Documents: text, Place: placeInManifest,
		Rerun: func(ctx context.Context, text json.RawMessage) ([]gate.Subject, error) {
			cache.Source = r.Source

			return r.rerun(ctx, cache, text)
		},
	}

	switch source := r.Source.(type) {
	case *workload.Files:
		study.Settings["the history (--load, --recorded)"] = gate.Checksum(source.Values())
	case *workload.Server:
		study.Settings["--end"] = source.End().Format(time.RFC3339)
	}

	study.Adopt = func(settings map[string]string, result []byte) error {
		server, isServer := r.Source.(*workload.Server)
		if end, err := time.Parse(time.RFC3339, settings["--end"]); err == nil && isServer && !r.EndGiven {
			r.Source, study.Settings["--end"] = server.EndingAt(end), settings["--end"]
		}

		return json.Unmarshal(result, &r.Options.Earlier)
	}

	return study, err
}

// rerun replays only the workloads whose manifests differ from the current ones.
func (r *Revision) rerun(ctx context.Context, source Source, text json.RawMessage) ([]gate.Subject, error) {
	var (
		docs           manifests
		all, differing []*autoscaler.Autoscaler
	)

	if err := json.Unmarshal(text, &docs); err != nil {
		return nil, err
	}

	// Without one of the manifests, the others run as they do with it.
	if len(docs.Manifests) != len(r.Manifests.Autoscalers) {
		return []gate.Subject{}, nil
	}

	for i, current := range r.Manifests.Autoscalers {
		a := docs.Manifests[i].Autoscaler
		a.File, a.Line = current.File, current.Line

		if err := a.Validate(); err != nil {
			return nil, err
		}

		all = append(all, &a)

		if identity(a) != identity(*current) {
			differing = append(differing, &a)
		}
	}

	all = slices.DeleteFunc(all, func(a *autoscaler.Autoscaler) bool {
		return !slices.ContainsFunc(differing, func(b *autoscaler.Autoscaler) bool {
			return a.Namespace == b.Namespace && a.Workload.Name == b.Workload.Name || a.ID() == b.ID()
		})
	})

	options := r.Options
	options.Trace, options.Charts, options.Progress = false, false, nil

	result, err := Run(ctx, source, &autoscaler.Manifests{Autoscalers: all}, options)
	if err != nil {
		return nil, err
	}

	return replayed(result), nil
}

func identity(a autoscaler.Autoscaler) string {
	text, _ := json.Marshal(a) // it was encoded for the baseline

	return string(text)
}

// lastHistory keeps the history last read, so that the edits to one manifest cost a server one reading.
type lastHistory struct {
	Source

	mu      sync.Mutex
	key     string
	history *workload.History
}

func (c *lastHistory) Read(ctx context.Context, autoscalers []*autoscaler.Autoscaler) (_ *workload.History, err error) {
	var key string

	for _, a := range autoscalers {
		read := autoscaler.Autoscaler{Kind: a.Kind, Name: a.Name, Namespace: a.Namespace, Workload: a.Workload, Metrics: slices.Clone(a.Metrics)}
		for i := range read.Metrics {
			read.Metrics[i].Target = 0
		}

		key += identity(read)
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	if key != c.key || c.history == nil {
		c.key = key
		c.history, err = c.Source.Read(ctx, autoscalers)
	}

	return c.history, err
}

func replayed(b *Backtest) (subjects []gate.Subject) {
	for _, r := range b.Results {
		if r == nil {
			return nil
		}

		figures := gate.Figures{
			"shortShare": r.ShortShare, "replicaHours": r.ReplicaHours, "scaleEvents": float64(r.ScaleEvents), "flaps": float64(r.Flaps),
		}
		if r.USD != nil {
			figures["usd"] = *r.USD
		}

		subject := gate.Subject{Name: r.ID, Figures: figures}
		if r.Verdict == explain.Oscillates {
			subject.Notes = []string{"Even under steady demand, " + r.ID + " keeps adding and removing replicas."}
		}

		if i := slices.IndexFunc(b.Workloads, func(w *Workload) bool { return w != nil && w.ID == r.Workload }); i >= 0 {
			subject.Rate.Seconds = b.Workloads[i].seconds()
		}

		subjects = append(subjects, subject)
	}

	return subjects
}

// placeInManifest names a field of an autoscaler as manifests do.
func placeInManifest(path []string) gate.Place {
	if len(path) < 4 {
		return gate.Place{Kind: "autoscaler", Name: gate.Dotted(path[min(len(path), 1):])}
	}

	names := map[string]string{
		"Min": "minReplicas", "Max": "maxReplicas", "Up": "scaleUp", "Down": "scaleDown", "Window": "stabilizationWindow",
		"Select": "selectPolicy", "Cooldown": "cooldownPeriod", "InitialCooldown": "initialCooldownPeriod",
		"Idle": "idleReplicaCount", "KEDA": "keda", "CPU": "cpu",
	}

	var words []string
	for _, key := range path[3:] {
		words = append(words, cmp.Or(names[key], strings.ToLower(key[:min(len(key), 1)])+key[min(len(key), 1):]))
	}

	place := gate.Place{Kind: "setting", Name: gate.Dotted(words) + " of " + path[1]}

	if slices.Contains(path[3:], "Containers") {
		place.Note = "The pods of " + path[1] + " changed in size, so replica-hours, and their cost at one price per replica, " +
			"do not show what is saved."
	}

	if slices.Contains([]string{"Window", "Period", "PollingInterval", "Cooldown", "InitialCooldown"}, path[len(path)-1]) {
		place.Show = func(text string) string {
			nanoseconds, _ := strconv.ParseInt(text, 10, 64)

			return model.Duration(nanoseconds).String()
		}
	}

	return place
}
