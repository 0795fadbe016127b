package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for machines that have no zoneinfo

	"github.com/robfig/cron/v3"

	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
)

// A Cron is a trigger that asks for Replicas from each Start until the next End.
type Cron struct {
	// Name is the trigger's, if it has one.
	Name string
	// Index is its place among all the triggers, from 0.
	Index int
	// Start and End are crontab schedules of five fields.
	Start, End, Timezone string
	Replicas             int64
	TargetType           TargetType
}

func readCron(trigger field, index int) Cron {
	metadata := trigger.get("metadata")
	text := func(key string) string { return strings.TrimSpace(metadata.get(key).required().text()) }

	c := Cron{
		Name: trigger.get("name").text(), Index: index, Start: text("start"), End: text("end"), Timezone: text("timezone"),
		Replicas:   metadata.get("desiredReplicas").required().whole(1),
		TargetType: choice(trigger.get("metricType"), AverageValue, Value),
	}

	if _, err := c.parse(); err != nil {
		metadata.failf("%v", err)
	}

	return c
}

func (k *KEDA) validateCrons() error {
	if len(k.Crons) > maxCrons {
		return fmt.Errorf("it has %d cron triggers; up to %d are modelled", len(k.Crons), maxCrons)
	}

	for _, c := range k.Crons {
		if _, err := c.parse(); err != nil {
			return fmt.Errorf("a cron trigger: %w", err)
		}
	}

	return nil
}

// A calendar says when a cron trigger is active.
type calendar struct {
	start, end cron.Schedule
	zone       *time.Location
}

func (c *Cron) parse() (parsed calendar, err error) {
	if parsed.start, err = parseSchedule("start", c.Start); err != nil {
		return parsed, err
	}

	if parsed.end, err = parseSchedule("end", c.End); err != nil {
		return parsed, err
	}

	parsed.zone, err = time.LoadLocation(c.Timezone)

	switch {
	case err != nil || c.Timezone == "" || parsed.zone == time.Local:
		return parsed, fmt.Errorf("timezone %q is not the name of a zone, such as Europe/Berlin or UTC", c.Timezone)
	case c.Start == c.End:
		return parsed, fmt.Errorf("start and end are both %q; they must differ, "+neverReady, c.Start)
	case c.Replicas < 1:
		return parsed, errors.New("desiredReplicas must be 1 or more, " + neverReady + "; outside its hours the minimum applies")
	default:
		return parsed, nil
	}
}

func parseSchedule(key, text string) (cron.Schedule, error) {
	const cure = `write five fields, such as "0 8 * * 1-5"`

	// The parser panics at a TZ= with nothing after it.
	if !strings.Contains(text, " ") {
		return nil, fmt.Errorf("%s %q is not a schedule; %s", key, text, cure)
	}

	schedule, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a schedule (%w); %s", key, text, err, cure)
	}

	if schedule.Next(madeUpStart(time.UTC)).IsZero() {
		return nil, fmt.Errorf("%s %q names a day that never comes", key, text)
	}

	return schedule, nil
}

// timetable returns when the trigger is active in so many seconds from a time.
// As in KEDA, that is while the next end comes no later than the next start.
func (c calendar) timetable(from time.Time, seconds int64) (t timetable) {
	from, active := from.Truncate(time.Second), false

	for at := int64(0); at < seconds; {
		now := time.Unix(from.Unix()+at, 0).In(c.zone)
		start, end := c.start.Next(now), c.end.Next(now)

		if active == start.Before(end) {
			t, active = append(t, at), !active
		}

		at = max(at+1, min(start.Unix(), end.Unix())-from.Unix())
	}

	return t
}

// A ruleset that replays no history lives in a made-up year, which begins on a Monday and repeats.
const madeUpYear = 52 * week

func madeUpStart(zone *time.Location) time.Time {
	return time.Date(2026, time.January, 5, 0, 0, 0, 0, zone)
}

// withoutClockChanges keeps a schedule in step with a made-up load, whose days all have 24 hours.
func withoutClockChanges(zone *time.Location) *time.Location {
	return time.FixedZone(madeUpStart(zone).Zone())
}

// writeClock adds values.clock, and returns when it is 0 and the seconds after which it starts again.
func (w *writer) writeClock() (start time.Time, seconds int64) {
	// In whole weeks, so that a run which goes on past the history keeps its days and hours.
	start, seconds = w.options.Start, (int64(w.options.Length/time.Second)/week+1)*week

	if start.IsZero() {
		first, _ := w.a.KEDA.Crons[0].parse()
		start, seconds = madeUpStart(withoutClockChanges(first.zone)), madeUpYear
		w.units = append(w.units, fmt.Sprintf("For cron triggers, round 0 begins at midnight on %s in %s, and the clocks never change.",
			start.Format("Monday, 2 January 2006"), first.zone))
	}

	w.value("clock", fmt.Sprintf("Seconds since %s.", start.Format(time.RFC3339)), "", "(%s + time.now) %% %d",
		w.param("clockStart", "The cron triggers' clock in round 0, in seconds.", controller.Int(0)), seconds)

	return start, seconds
}

// metric is the trigger as the HPA has it: the replicas, against a target of 1.
func (c *Cron) metric() Metric {
	return Metric{Kind: External, Name: cmp.Or(c.Name, cronTrigger), TargetType: c.TargetType, Target: 1}
}

// writeCrons takes an identifier for each cron trigger. They read no field, and so are never late and never missing.
func (w *writer) writeCrons(names []string) (triggers []trigger) {
	if len(names) == 0 {
		return nil
	}

	start, seconds := w.writeClock()
	follows := w.param(explain.ScheduleParam, "With false, no cron trigger is ever active.", controller.Bool(true))

	for i, c := range w.a.KEDA.Crons {
		parsed, _ := c.parse()
		if w.options.Start.IsZero() {
			parsed.zone = withoutClockChanges(parsed.zone)
		}

		name := names[i]
		comment := fmt.Sprintf("From %q until %q in %s: while the next end comes no later than the next start.", c.Start, c.End, c.Timezone)
		active := w.value(name+"Active", comment, "", "%s && %s",
			follows, w.writeTimetable(name, parsed.timetable(start, seconds), seconds))
		total := w.value(name+"Result", "In thousandths, against a target of 1.", "", "%s ? 1000 * %s : 0",
			active, w.param(name+"Replicas", "desiredReplicas.", controller.Int(c.Replicas)))

		r := reading{Metric: new(c.metric()), name: name, total: total, target: "1000.0"}
		triggers = append(triggers, trigger{polled: r, synced: r, active: active})
	}

	return triggers
}
