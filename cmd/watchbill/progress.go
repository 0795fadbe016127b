package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/report"
)

// showProgress returns a Progress that draws a bar if standard error is a
// terminal, and a function that removes the bar. Call that before any output.
func showProgress() (progress bench.Progress, finish func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}

	bar := &progressBar{out: os.Stderr}

	return bar.update, bar.finish
}

// A progressBar shows one task at a time.
type progressBar struct {
	out io.Writer

	mu   sync.Mutex
	task string
	bar  *progressbar.ProgressBar
}

func (p *progressBar) update(task string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.bar == nil || task != p.task || total != p.bar.GetMax64() {
		p.erase()
		p.task, p.bar = task, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.out),
			progressbar.OptionSetDescription(report.Printable(task)),
			progressbar.OptionSetWidth(30),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish(),
		)
	}

	_ = p.bar.Set64(done) // a bar that cannot be drawn must not end the work
}

func (p *progressBar) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.erase()
}

func (p *progressBar) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// logProgress is for where no bar can be drawn: it writes a line as each ruleset's scrapes start.
func logProgress(cmd *cobra.Command) bench.Progress {
	return func(task string, done, total int64) {
		if done == 0 {
			cmd.PrintErrf("running %s: %s\n", task, report.Quantity(total, "scrape", "scrapes"))
		}
	}
}
