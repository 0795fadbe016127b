package forward_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/relabel"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/metrics/internal/forward"
)

func write(t *testing.T, rules string) forward.Write {
	t.Helper()

	var configs []*relabel.Config
	if err := yaml.Unmarshal([]byte(rules), &configs); err != nil {
		t.Fatal(err)
	}

	return forward.New("test", labels.FromStrings("cluster", "prod"), configs)
}

func TestWhatIsForwarded(t *testing.T) {
	const flagged = `[{source_labels: [job, __name__], regex: "shop;disk", target_label: __tmp, replacement: "1"},
		{action: keep, source_labels: [__tmp], regex: "1"}]`

	// The series is disk{job="till"}, or disk with a job that is hidden.
	for rules, want := range map[string]struct{ known, hidden bool }{
		`[]`: {true, true},
		`[{action: drop, source_labels: [__name__], regex: disk}]`:                            {false, false},
		`[{action: drop, source_labels: [job], regex: till}]`:                                 {false, true},
		`[{action: keep, source_labels: [cluster], regex: prod}]`:                             {true, true},
		`[{action: keep, source_labels: [cluster, __name__], regex: "test;.*"}]`:              {false, false},
		`[{action: keep, source_labels: [job, __name__], regex: "shop;d(isk|rum)"}]`:          {false, true},
		`[{action: keep, source_labels: [job, __name__], regex: "shop;net|.*;cpu"}]`:          {false, false},
		`[{action: keep, source_labels: [__name__, job], regex: "di.k@s.+", separator: "@"}]`: {false, true},
		`[{action: keepequal, source_labels: [cluster], target_label: job}]`:                  {false, true},
		`[{action: dropequal, source_labels: [cluster], target_label: cluster}]`:              {false, false},
		flagged: {false, true},
	} {
		w := write(t, rules)

		known := w.Forwards(labels.FromStrings("__name__", "disk", "job", "till"))
		hidden := w.MayForward(labels.FromStrings("__name__", "disk"), func(label string) bool { return label == "job" })

		if known != want.known || hidden != want.hidden {
			t.Errorf("%s: forwards %v, and %v with the job hidden; want %v", rules, known, hidden, want)
		}
	}
}

func TestAWriteThatOnlyCopiesALabelFiltersNothing(t *testing.T) {
	if write(t, `[{source_labels: [instance], target_label: host}]`).Filters() || !write(t, `[{action: drop, source_labels: [a]}]`).Filters() {
		t.Error("only a rule that keeps or drops filters")
	}
}

// Relabelling itself, tried with every short job, is the reference for a hidden one.
func TestAHiddenLabelMayHaveAnyValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	parts := []string{"a", "b", "a?", "b+", "(a|bb)", "[ab]", "(?i:A)", "[^;]*"}

	pattern := func() string { return parts[random.IntN(len(parts))] + parts[random.IntN(len(parts))] }

	jobs := []string{""}
	for i := 0; len(jobs[i]) < 4; i++ {
		jobs = append(jobs, jobs[i]+"a", jobs[i]+"b")
	}

	forwarded := 0

	for range 500 {
		regex := strings.Join([]string{pattern() + ";" + pattern(), pattern() + ";" + pattern()}, "|")
		w, name := write(t, `[{action: keep, source_labels: [job, __name__], regex: "`+regex+`"}]`), jobs[1+random.IntN(14)]

		want := false
		for _, job := range jobs {
			want = want || w.Forwards(labels.FromStrings("__name__", name, "job", job))
		}
		if want {
			forwarded++
		}

		if got := w.MayForward(labels.FromStrings("__name__", name), func(string) bool { return true }); got != want {
			t.Errorf("%s may forward %s: %v, want %v", regex, name, got, want)
		}
	}

	if forwarded < 100 || forwarded > 400 {
		t.Errorf("%d of 500 are forwarded, so one side is hardly tested", forwarded)
	}
}
