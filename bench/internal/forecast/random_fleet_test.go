package forecast_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// leastExtrapolation is how many times its sample each random fleet is.
const leastExtrapolation = 100

// leastOfMany is the same for a fleet of many environments, whose least sample is much larger.
const leastOfMany = 3

// A randomFleet is drawn from every feature of the documents and every setting of a forecast.
type randomFleet struct {
	*rand.Rand

	ruleset, labels string
	options         bench.CostOptions
	rounds          int     // within which each scheduled event first comes
	steps           float64 // that the projection may take
	sets            []string
	shares          []float64 // of the pipelines, for each set

	// The rest is for fleets with environments.
	layout      layout
	environment string // its documents, in which NAME stands for its name
	members     int
}

// A layout says what environments a fleet has.
type layout int

const (
	noEnvironments layout = iota
	besideLone            // two, and the sets
	many                  // as many as it takes, and no sets
	longLived             // one, in which nothing is left to chance, and only time is extrapolated
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (f *randomFleet) between(least, most int) int { return least + f.IntN(most-least+1) }

// spread draws a number whose logarithm is uniform.
func (f *randomFleet) spread(least, most float64) float64 {
	return least * math.Pow(most/least, f.Float64())
}

// maybe returns the text with the given probability.
func (f *randomFleet) maybe(probability float64, format string, args ...any) string {
	if f.Float64() >= probability {
		return ""
	}

	return fmt.Sprintf(format, args...) + ", "
}

func newRandomFleet(seed uint64) *randomFleet {
	f := &randomFleet{Rand: rand.New(rand.NewPCG(seed, 0))}

	f.ruleset = oneOf(f.Rand, "five", "six", "five-backoff", "four", "level-3", "level-5", "utilization", "scheduled")
	f.labels = oneOf(f.Rand,
		"pipeline,ruleset,field,rule,action", "pipeline,ruleset,field,rule,action", "pipeline,ruleset,field,rule,action",
		"pipeline,region,rule", "pipeline",
		"ruleset,region,field,rule,action", "ruleset,region", "region,team,field", "none")

	scrape := oneOf(f.Rand, 15*time.Second, 30*time.Second, time.Minute, 2*time.Minute)
	interval := oneOf(f.Rand, scrape, scrape, scrape, 2*scrape, scrape/2)
	retention := (time.Duration(f.spread(800, 3000)) * min(scrape, interval)).Round(time.Hour)

	f.rounds, f.steps = int(retention/interval), f.spread(12_000, 30_000)

	nodes := f.between(1, 5)

	switch kind := f.IntN(20); {
	case kind < 6: // These run far beyond their last new event, so that time is extrapolated too.
		f.rounds, retention = max(200, f.rounds/3), retention*4
	case kind == 6: // The samples of these grow with the square of the rounds.
		f.labels, nodes, retention = "region,round", 2, (800 * min(scrape, interval)).Round(time.Hour)
		f.rounds = int(retention / interval)
	}

	f.options = bench.CostOptions{
		Retention: retention, ScrapeInterval: scrape, Nodes: nodes, FailoversPerDay: oneOf(f.Rand, 0, 0, 0, 2.0, 12),
		Jitter: oneOf(f.Rand, 0, 0, 0, 0, 50*time.Millisecond), LateShare: oneOf(f.Rand, 0, 0, 0.02, 0.1),
	}

	for i := range oneOf(f.Rand, 1, 1, 2, 3) {
		f.sets, f.shares = append(f.sets, f.set(i, interval)), append(f.shares, f.spread(0.1, 1))
	}

	if f.IntN(2) == 0 {
		f.addEnvironments(interval)
	}

	return f
}

// addEnvironments draws an environment with a quota, a target that may be overloaded, feeds and neighbours, or some of those.
func (f *randomFleet) addEnvironments(interval time.Duration) {
	f.layout = oneOf(f.Rand, besideLone, besideLone, many, longLived, longLived)
	if strings.Contains(f.labels, "round") {
		f.layout = besideLone
	}

	count, fed, neighbours := f.between(2, 12), f.IntN(3) == 0, f.IntN(2)*f.between(1, 8)
	all, wave := count+neighbours, f.maybe(0.4, "wave: {percent: %d}", f.between(10, 70))

	set := func(name string, count int, ruleset, more string) string {
		text := f.set(0, interval)
		if f.layout == longLived {
			text = f.steadySet(interval, wave)
		}

		text = strings.NewReplacer("set0", "NAME-"+name, "COUNT", fmt.Sprint(count), "ruleset: OWN,", "ruleset: "+ruleset+", environment: NAME, "+more).Replace(text)

		return "\n---\n" + roundLength.ReplaceAllString(text, "") // the members have one clock
	}

	if fed {
		f.environment = set("a", count, "OWN", "feeds: NAME-b,") + set("b", count, "OWN", "")
		f.members, all = 2*count, all+2*count // those that are fed have twice the load
	} else {
		f.environment, f.members = set("a", count, "OWN", ""), count
	}

	if neighbours > 0 {
		f.environment += set("c", neighbours, oneOf(f.Rand, "five", "six", "five-backoff"), "")
	}

	capacity := f.maybe(0.7, "%s capacity: %d", f.maybe(0.7, "connections: %d", int(float64(all)*f.spread(4, 8))), int(float64(all)*f.spread(90, 400)))

	f.environment = fmt.Sprintf("{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: NAME}, spec: {%s %s %s}}",
		capacity, f.maybe(0.5, "workerQuota: %d", int(float64(all)*f.spread(3, 8))), f.maybe(0.4, "maintenance: [{%s}]", f.window())) + f.environment

	if f.layout == longLived {
		f.options.Retention = (time.Duration(f.spread(4e6, 8e6)/float64(f.members+neighbours)) * min(interval, f.options.ScrapeInterval)).Round(time.Hour)
		f.options.Retention = min(f.options.Retention, 365*day)
	}
}

var (
	roundLength = regexp.MustCompile(`roundLength: \w+, `)
	signals     = regexp.MustCompile(`signals: .*`)
)

// steadySet is set with nothing left to chance, and no cycle but the wave.
func (f *randomFleet) steadySet(interval time.Duration, wave string) string {
	least, from := f.between(40, 120), f.IntN(f.rounds)

	return fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: set0}, spec: {count: COUNT, seed: %d,
  spread: {region: [north, south, east], team: [a, b, c, d]}, vary: {arrivals: {min: %d, max: %d}},
  template: {spec: {ruleset: OWN, interval: %dms, simulation: {%s load: {%s}, maintenance: [{from: %d, to: %d}]}}}}}`,
		f.IntN(1000), least, least+f.IntN(60), interval.Milliseconds(), signals.ReplaceAllString(f.realism(), ""), wave, from, from+f.between(5, 100))
}

// set returns a PipelineSet with COUNT for its count.
func (f *randomFleet) set(index int, interval time.Duration) string {
	least := f.between(40, 120)
	vary := f.maybe(0.8, "arrivals: {min: %d, max: %d}", least, least+f.between(10, 120)) +
		f.maybe(0.5, "maintenanceShift: {min: 0, max: %d}", f.between(10, f.rounds/8))

	load := f.load()
	if strings.Contains(load, "trace") {
		vary += f.maybe(0.5, "traceShift: {min: 0, max: 2000}") + f.maybe(0.5, "tracePercent: {min: 60, max: 150}")
	}

	upgrade := f.maybe(0.4, "version: 1")
	initial := upgrade + f.maybe(0.3, "workers: %d", f.between(1, 8)) + f.maybe(0.3, "queue: %d", f.between(0, 20_000))
	migration := f.maybe(0.6, "failPercent: %d", f.between(1, 20)) + f.maybe(0.6, "hangPercent: %d", f.between(1, 10)) +
		f.maybe(0.15, "schedule: [{outcome: %s, during: {%s}}]", oneOf(f.Rand, "fail", "hang"), f.window())

	return fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: set%d}, spec: {count: COUNT, seed: %d,
  spread: {region: [north, south, east], team: [a, b, c, d]}, vary: {%s},
  template: {spec: {ruleset: OWN, version: 2, interval: %dms, %s simulation: {initial: {%s}, migration: {%s}, %s
    load: {%s},
    maintenance: [%s],
    incidents: [%s]}}}}}`, index, f.IntN(1000), vary, interval.Milliseconds(),
		f.maybe(0.2, "export: [pipeline.latency, pipeline.queue]"),
		initial, migration, f.realism(), load, f.maintenance(), f.incidents())
}

func (f *randomFleet) realism() string {
	return f.maybe(0.25, "roundLength: %s", oneOf(f.Rand, "15s", "30s", "5m")) + f.maybe(0.3, "startup: %ds", f.between(30, 300)) +
		f.maybe(0.3, "latency: wait") + f.maybe(0.2, "queueLimit: %d", int(f.spread(500, 50_000))) +
		f.maybe(0.3, "metricDelay: %ds", f.between(15, 180)) +
		f.maybe(0.15, "currentArrivals: true") + f.maybe(0.3, "signals: [{%s}]", f.trace())
}

// window returns one that may first come at any time, and may repeat.
func (f *randomFleet) window() string {
	every := int(f.spread(100, float64(f.rounds)))
	from, length := f.IntN(every), int(f.spread(5, float64(every)/6))

	return fmt.Sprintf("from: %d, to: %d, %s", from, from+length, f.maybe(0.8, "every: %d", every))
}

func (f *randomFleet) trace() string {
	values := make([]string, f.between(4, 48))
	for i := range values {
		values[i] = fmt.Sprint(f.between(40, 160))
	}

	return fmt.Sprintf("step: %d, values: [%s]", f.between(1, 60), strings.Join(values, ", "))
}

func (f *randomFleet) load() string {
	return f.maybe(0.4, "wave: {percent: %d, %s}", f.between(10, 70), f.maybe(0.5, "period: %d", int(f.spread(100, float64(f.rounds))))) +
		f.maybe(0.5, "noisePercent: %d", f.between(2, 40)) +
		f.maybe(0.25, "bursts: [{%s percent: %d}]", f.window(), f.between(20, 300)) +
		f.maybe(0.2, "trace: {%s, %s %s}", oneOf(f.Rand, "nominal: 100", "per: 70s"), f.maybe(0.3, "missing: [{from: 1, to: 2}]"), f.trace())
}

func (f *randomFleet) maintenance() string {
	return f.maybe(0.6, "{%s}", f.window()) + f.maybe(0.15, "{%s}", f.window())
}

func (f *randomFleet) incidents() string {
	var all string

	for _, kind := range []string{"maintenance", "crash", "lostWorkers", "hang"} {
		all += f.maybe(0.25, "{kind: %s, perDay: %.4f}", kind, f.spread(0.005, 2)) +
			f.maybe(0.07, "{kind: %s, at: %d, %s}", kind, f.IntN(f.rounds), f.maybe(0.5, "every: %d", f.between(100, f.rounds)))
	}

	return all + f.maybe(0.25, "{kind: metricOutage, perDay: %.4f, rounds: %d}", f.spread(0.02, 2), f.between(2, 60))
}

// documents returns about so many pipelines, as YAML.
func (f *randomFleet) documents(pipelines int) string {
	var (
		total float64
		sets  []string
	)

	for _, share := range f.shares {
		total += share
	}

	for i, set := range f.sets {
		if f.layout == noEnvironments || f.layout == besideLone {
			sets = append(sets, strings.Replace(set, "COUNT", fmt.Sprint(math.Ceil(float64(pipelines)*f.shares[i]/total)), 1))
		}
	}

	for i := range map[layout]int{besideLone: 2, many: pipelines / max(1, f.members), longLived: 1}[f.layout] {
		sets = append(sets, strings.ReplaceAll(f.environment, "NAME", fmt.Sprint("e", i)))
	}

	return strings.ReplaceAll(strings.Join(sets, "\n---\n"), "OWN", f.ruleset)
}

func (f *randomFleet) ofSize(pipelines int) (forecast.Fleet, error) {
	const examples = "../../../examples/"

	docs, err := spec.Load(strings.NewReader(f.documents(pipelines)), "-", "testdata/utilization.yaml", "testdata/scheduled.yaml",
		examples+"incidents/four.yaml", examples+"levels/level-3.yaml", examples+"levels/level-5.yaml")
	if err != nil {
		return forecast.Fleet{}, err
	}

	labels, err := metrics.ParseSelection(f.labels)
	if err != nil {
		return forecast.Fleet{}, err
	}

	s, err := bench.NewStudy(docs, bench.Options{Labels: &labels})
	if err != nil {
		return forecast.Fleet{}, err
	}

	o, trial := f.options, s.Trials[slices.IndexFunc(s.Trials, func(t *bench.Trial) bool { return t.Name() == f.ruleset })]

	return forecast.Fleet{
		Scraping: forecast.Scraping{
			Retention: o.Retention, Interval: o.ScrapeInterval, Jitter: o.Jitter, LateShare: o.LateShare, FailoversPerDay: o.FailoversPerDay,
		},
		Roster: forecast.NewRoster(trial.Documents(), sharingOf(s, trial), o.Nodes), Name: trial.Name(), Ruleset: trial.Compiled(), Labels: labels,
	}, nil
}

func sharingOf(s *bench.Study, trial *bench.Trial) forecast.Sharing {
	whole := trial.Whole()
	sharing := forecast.Sharing{Groups: trial.Environments(), Rulesets: pipeline.Rulesets{}}
	sharing.Documents.Sets = slices.DeleteFunc(whole.Sets, func(set spec.PipelineSet) bool { return set.Spec.Template.Spec.Environment == "" })

	for _, other := range s.Trials {
		sharing.Rulesets[other.Name()] = other.Compiled()
	}

	return sharing
}

// project grows the fleet, or under the round label shrinks the sample, until the fleet
// is leastExtrapolation times the sample, and returns it with its projection. A single environment does not grow.
func (f *randomFleet) project(ctx context.Context) (forecast.Fleet, *forecast.Forecast, error) {
	for pipelines := 300.0; ; {
		fleet, err := f.ofSize(int(pipelines))
		if err != nil {
			return fleet, nil, err
		}

		projected, err := fleet.Forecast(ctx, f.steps)
		if err != nil || projected.Extrapolation >= leastExtrapolation || f.layout == longLived || f.layout == many && projected.Extrapolation >= leastOfMany {
			return fleet, projected, err
		}

		if fleet.Labels.Has(metrics.LabelRound) {
			f.steps /= 2

			continue
		}

		if f.layout == many {
			pipelines *= 2

			continue
		}

		pipelines = 100 * math.Ceil(pipelines*leastExtrapolation/projected.Extrapolation/100)
	}
}
