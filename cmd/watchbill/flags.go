package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/watchbill/watchbill/cmd/internal/environment"
	"github.com/watchbill/watchbill/metrics"
)

// A durationFlag is written as Prometheus writes durations, such as 15s or 30d.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0"
	}

	return model.Duration(*d).String()
}

func (d *durationFlag) Set(text string) error {
	parsed, err := model.ParseDuration(text)
	if err != nil {
		return errors.New("write a duration like 500ms, 15s, 2h or 30d")
	}

	*d = durationFlag(parsed)

	return nil
}

// durationVar is pflag's DurationVar for Prometheus's durations.
func durationVar(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	flags.Var((*durationFlag)(target), name, usage)
}

// A countFlag is a whole number of 1 or more, and 0 while it is not given.
type countFlag int

func (c *countFlag) Type() string { return "int" }

func (c *countFlag) String() string { return strconv.Itoa(int(*c)) }

func (c *countFlag) Set(text string) error {
	count, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || count < 1 {
		return errors.New("write a whole number of 1 or more")
	}

	*c = countFlag(count)

	return nil
}

// A shareFlag is a share from 0 to 1, written as that or as a percentage.
type shareFlag float64

func (s *shareFlag) Type() string { return "share" }

func (s *shareFlag) String() string { return strconv.FormatFloat(100*float64(*s), 'g', 6, 64) + "%" }

func (s *shareFlag) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")

	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		share /= 100
	}

	if err != nil || !(share >= 0 && share <= 1) {
		return errors.New("write a share from 0% to 100%, such as 2% or 0.02")
	}

	*s = shareFlag(share)

	return nil
}

// A labelsFlag is a selection of labels.
type labelsFlag struct{ metrics.Selection }

func (l *labelsFlag) Type() string { return "labels" }

func (l *labelsFlag) Set(text string) (err error) {
	l.Selection, err = metrics.ParseSelection(text)

	return err
}

func (l *labelsFlag) register(flags *pflag.FlagSet) {
	l.Selection = metrics.DefaultSelection()
	flags.Var(l, "labels", "labels that the series carry, built-in or the pipelines' own; the rest are aggregated away")
}

// readEnvironment sets each flag that the command line left out from WATCHBILL_<FLAG>.
// Given names, it sets only those flags.
func readEnvironment(flags *pflag.FlagSet, names ...string) error {
	return badInput(environment.Read(flags, names...))
}

func registerWaivers(flags *pflag.FlagSet, waivers *[]string) {
	flags.StringSliceVar(waivers, "waive", nil, "go on in spite of the gap with this `ID`; may repeat")
}
