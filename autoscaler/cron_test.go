package autoscaler_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/fleet/spec"
)

// The ruleset states a schedule by its repeats. Asking the schedules anew every minute must give the same.
func TestALongHistoryKeepsEverySwitchOfASchedule(t *testing.T) {
	from := time.Date(2026, time.March, 12, 13, 7, 0, 0, time.UTC)
	until := from.AddDate(0, 0, 40)

	for _, c := range []struct{ start, end, zone string }{
		{"0 8 * * 1-5", "0 18 * * 1-5", "Europe/Berlin"},
		{"0 9-17 * * 1-5", "20 9-17 * * 1-5", "Australia/Lord_Howe"},
		{"*/4 */2 * * *", "2-59/4 */2 * * *", "Europe/London"},
		{"0 0 1,15 * *", "0 12 2,20 * *", "Asia/Kolkata"},
	} {
		zone, err := time.LoadLocation(c.zone)
		must(t, err)

		start, err := cron.ParseStandard(c.start)
		must(t, err)

		end, err := cron.ParseStandard(c.end)
		must(t, err)

		var want []time.Time

		for now := from.In(zone); now.Before(until); now = now.Add(time.Minute) {
			if wasOn := len(want)%2 == 1; wasOn == start.Next(now).Before(end.Next(now)) {
				want = append(want, now)
			}
		}

		got := switches(t, scaledObject("cooldownPeriod: 0", "triggers: ["+cronTrigger(c.start, c.end, c.zone, 1)+"]"), from, until)
		if !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Errorf("%+v: got %d switches, which are not the %d of the schedule", c, len(got), len(want))
		}
	}
}

func TestWithoutAHistoryRoundZeroIsMondayMidnight(t *testing.T) {
	manifest := scaledObject("cooldownPeriod: 0", "minReplicaCount: 1", noDownWindow, "triggers: ["+cronTrigger("0 8 * * 1", "0 18 * * 1", "America/New_York", 3)+"]")

	// The real clocks change after nine weeks.
	replicas, _ := replay{manifest: manifest, replicas: 1, values: times(11*7*24, 0), sync: time.Hour}.run(t)
	expect(t, replicas, "1 x8, "+strings.Repeat("3 x10, 1 x158, ", 10)+"3 x10, 1 x150")
}

func TestCronTriggersDoNotCountAmongTheFiveMetrics(t *testing.T) {
	crons := strings.Repeat(cronTrigger("0 0 * * *", "0 9 * * *", "UTC", 4)+", ", 16)
	manifest := scaledObject(strings.Replace(named("abcde", ""), "[", "["+crons, 1), "fallback: {failureThreshold: 3, replicas: 6}")

	replicas, _ := replay{manifest: manifest, replicas: 2, values: times(1, 1), others: times(4, 1)}.run(t)
	expect(t, replicas, "4")
}

func TestExplainTellsAnHourlyScheduleFromAnOscillation(t *testing.T) {
	hourly := "triggers: [" + cronTrigger("0 * * * *", "20 * * * *", "UTC", 25) + ", "

	for other, want := range map[string]explain.Verdict{trigger(""): explain.Settles, kafka(""): explain.Oscillates} {
		a := parse(t, scaledObject(strings.Replace(other, "triggers: [", hourly, 1), "maxReplicaCount: 30", noDownWindow))

		docs, err := autoscaler.Example(a)
		must(t, err)

		ruleset, err := docs.Rulesets[0].Compile()
		must(t, err)

		if got := explain.Judge(t.Context(), &spec.Pipeline{Spec: docs.Sets[0].Spec.Template.Spec}, ruleset); got != want {
			t.Errorf("beside %s, the verdict is %s; want %s", other, got, want)
		}
	}
}

func TestATrapNamesANightThatLastsAllWeekend(t *testing.T) {
	for days, want := range map[string]bool{"1-5": true, "*": false} {
		a := parse(t, scaledObject("triggers: ["+cronTrigger("0 22 * * "+days, "0 6 * * "+days, "UTC", 3)+"]"))

		if traps := strings.Join(a.Traps(autoscaler.DefaultSyncPeriod), "\n"); strings.Contains(traps, "active for up to 56 hours") != want {
			t.Errorf("on the days %s, the traps are:\n%s", days, traps)
		}
	}
}
