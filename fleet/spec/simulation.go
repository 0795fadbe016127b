package spec

import "time"

// RoundsPerDay is the length of a model day at the default round length of one minute.
// [Simulation.RoundsPerDay] holds for any round length.
const RoundsPerDay = 1440

// MaxSignals is the most signals that a pipeline can have.
const MaxSignals = 4

const secondsPerDay = 24 * 60 * 60

// A Simulation is the world of one pipeline. Its clock is the round, counted from 0.
type Simulation struct {
	// Rounds is how long the pipeline runs. Left out, it runs for ever.
	Rounds int64 `json:"rounds,omitempty" range:"1,1000000000"`
	// RoundLength is the model time of one round, in whole seconds. Left out, it is 1m. Arrivals and perWorker stay per round.
	RoundLength Duration `json:"roundLength,omitempty"`
	// Seed, with the pipeline's name and the round, decides all that is left to chance.
	Seed int64 `json:"seed,omitempty"`
	// Initial is the state before round 0.
	Initial Initial `json:"initial"`
	// Arrivals is the nominal number of items that arrive in a round. It may be 0 in an environment, where another member can feed this one.
	Arrivals int64 `json:"arrivals" range:"0,1000000000"`
	// Load makes the arrivals vary around the nominal number.
	Load LoadShape `json:"load,omitzero"`
	// PerWorker is the number of items that one worker clears in a round.
	PerWorker int64 `json:"perWorker" range:"1,1000000000"`
	// RestartPenalty is the number of items that a restart puts back on the queue.
	RestartPenalty int64 `json:"restartPenalty" range:"0,1000000000"`
	// Startup is the time from adding a worker until it works, rounded up to whole rounds.
	Startup Duration `json:"startup,omitempty"`
	// Latency is nominal, the queue divided by the nominal arrivals, or wait, the age of the oldest waiting item.
	// Left out, it is wait if the load varies, and otherwise nominal.
	Latency LatencyModel `json:"latency,omitempty"`
	// QueueLimit is the most items that can wait. The newest beyond it are dropped, and that round is exceeded.
	QueueLimit *int64 `json:"queueLimit,omitempty" range:"0,1000000000000"`
	// MetricDelay is the age of the measurements that a controller reads, rounded up to whole rounds.
	MetricDelay Duration `json:"metricDelay,omitempty"`
	// CurrentArrivals makes pipeline.arrivals give the round that is beginning, as a gauge of demand does, and not the round before.
	CurrentArrivals bool `json:"currentArrivals,omitempty"`
	// Signals are up to four further recorded series, which rules read as pipeline.signal1 to pipeline.signal4.
	Signals []Trace `json:"signals,omitempty"`
	// Maintenance lists the windows in which the target is closed.
	Maintenance []Window `json:"maintenance,omitempty"`
	// Incidents lists what else goes wrong.
	Incidents []Incident `json:"incidents,omitempty"`
	// Migration says how a change of version goes.
	Migration Migration `json:"migration,omitzero"`
}

// RoundSeconds returns the model time of one round.
func (s *Simulation) RoundSeconds() int64 {
	if s.RoundLength == 0 {
		return secondsPerDay / RoundsPerDay
	}

	return s.RoundLength.Seconds()
}

// RoundsPerDay returns the number of whole rounds in a model day.
func (s *Simulation) RoundsPerDay() int64 { return secondsPerDay / s.RoundSeconds() }

// RoundsIn returns the number of rounds that d of model time takes, rounded up.
func (s *Simulation) RoundsIn(d Duration) int64 {
	if d <= 0 {
		return 0
	}

	return int64(d-1)/(s.RoundSeconds()*int64(time.Second)) + 1
}

// Initial is a pipeline's state before round 0.
type Initial struct {
	// Workers makes the pipeline begin running, with this many ready. Left out, it begins stopped and has none.
	Workers *int64 `json:"workers,omitempty" range:"0,1000000"`
	// Queue is the number of items that wait.
	Queue int64 `json:"queue" range:"0,1000000000000"`
	// Latency is what round 0 reads, in whole seconds.
	Latency Duration `json:"latency"`
	// Version is the version installed. Left out, it is spec.version.
	Version int64 `json:"version,omitempty" range:"1,1000000000"`
}

// A Window is a span of rounds.
type Window struct {
	// From is the first round.
	From int64 `json:"from" range:"0,1000000000" required:"true"`
	// To is the last round.
	To int64 `json:"to" range:"0,1000000000" required:"true"`
	// Every, if given, repeats the window with this period in rounds.
	Every int64 `json:"every,omitempty" range:"1,1000000000"`
}

// Contains reports whether round lies in the window or one of its repeats.
func (w Window) Contains(round int64) bool {
	offset := round - w.From
	if w.Every > 0 && offset >= w.Every {
		offset %= w.Every
	}

	return offset >= 0 && offset <= w.To-w.From
}

// A LoadShape scales the nominal arrivals, round by round. Its parts multiply.
type LoadShape struct {
	// Trace replays recorded arrivals.
	Trace *Trace `json:"trace,omitempty"`
	// Wave is a smooth rise and fall.
	Wave *Wave `json:"wave,omitempty"`
	// Bursts are windows of higher or lower load.
	Bursts []Burst `json:"bursts,omitempty"`
	// NoisePercent moves each round's arrivals by a seeded, uniform share of up to this much either way.
	NoisePercent int64 `json:"noisePercent,omitempty" range:"0,100"`
}

// A Wave is a cosine around the nominal arrivals.
type Wave struct {
	// Percent is how far above nominal the peak lies, and how far below it the trough.
	Percent int64 `json:"percent" range:"0,100" required:"true"`
	// Period is the number of rounds from peak to peak. Left out, it is a day of model time.
	Period int64 `json:"period,omitempty" range:"2,1000000000"`
	// Peak is the round of a peak.
	Peak int64 `json:"peak,omitempty" range:"0,1000000000"`
}

// A Burst is a window with other arrivals.
type Burst struct {
	Window

	// Percent is the arrivals in the window, as a share of what they would be: 300 triples them.
	Percent int64 `json:"percent" range:"0,100000" required:"true"`
}

// An IncidentKind is a way in which things go wrong.
type IncidentKind string

// The kinds of incident.
const (
	// Maintenance closes the target for some rounds.
	Maintenance IncidentKind = "maintenance"
	// Crash stops the pipeline.
	Crash IncidentKind = "crash"
	// LostWorkers takes workers away.
	LostWorkers IncidentKind = "lostWorkers"
	// Hang leaves the pipeline running but processing nothing, until a restart.
	Hang IncidentKind = "hang"
	// MetricOutage leaves the controller without measurements for some rounds.
	MetricOutage IncidentKind = "metricOutage"
)

// Choices lists the kinds.
func (IncidentKind) Choices() []string {
	return []string{string(Maintenance), string(Crash), string(LostWorkers), string(Hang), string(MetricOutage)}
}

// An Incident strikes at the start of a round, by schedule (at) or by chance (perDay).
// When it strikes never depends on the ruleset.
type Incident struct {
	// Kind is maintenance, crash, lostWorkers, hang or metricOutage.
	Kind IncidentKind `json:"kind" required:"true"`
	// At is the round in which it strikes.
	At *int64 `json:"at,omitempty" range:"0,1000000000"`
	// Every repeats a scheduled incident with this period in rounds.
	Every int64 `json:"every,omitempty" range:"1,1000000000"`
	// PerDay is how often it strikes on average in a day of model time.
	PerDay float64 `json:"perDay,omitempty" range:"0,1440"`
	// Rounds is how long maintenance or a metric outage lasts. Left out, it is 30.
	Rounds int64 `json:"rounds,omitempty" range:"1,1000000000"`
	// Workers is how many workers are lost. Left out, it is 1.
	Workers int64 `json:"workers,omitempty" range:"1,1000000"`
}

// A Migration says how long a change of version takes and how it ends.
type Migration struct {
	// Rounds is the length of a migration, in which nothing is processed. Left out, it is 5.
	Rounds int64 `json:"rounds,omitempty" range:"1,1000000000"`
	// FailPercent is the seeded chance that a migration fails.
	FailPercent int64 `json:"failPercent,omitempty" range:"0,100"`
	// HangPercent is the seeded chance that a migration never ends.
	HangPercent int64 `json:"hangPercent,omitempty" range:"0,100"`
	// Schedule fixes the outcome of some migrations. The first entry that matches decides.
	Schedule []ScheduledOutcome `json:"schedule,omitempty"`
}

// A MigrationOutcome is how a migration ends.
type MigrationOutcome string

// The outcomes of a migration.
const (
	Succeeds MigrationOutcome = "succeed"
	Fails    MigrationOutcome = "fail"
	Hangs    MigrationOutcome = "hang"
)

// Choices lists the outcomes.
func (MigrationOutcome) Choices() []string {
	return []string{string(Succeeds), string(Fails), string(Hangs)}
}

// A ScheduledOutcome decides the migrations that match all of its conditions.
type ScheduledOutcome struct {
	// Outcome is succeed, fail or hang.
	Outcome MigrationOutcome `json:"outcome" required:"true"`
	// Version, if given, is the version migrated to.
	Version int64 `json:"version,omitempty" range:"1,1000000000"`
	// During, if given, holds the round in which the migration starts.
	During *Window `json:"during,omitempty"`
}
