package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

const (
	// longCheck is how long a check runs before it logs incidents and writes its first page. A user waits out a shorter one.
	longCheck = 20 * time.Second
	// pagePeriod is how often a long check replaces its page.
	pagePeriod = 45 * time.Second
)

// showProgress logs incidents and keeps the page up to date, until stop is called.
func (c *checkCommand) showProgress(in *invocation, source *source) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	// stop does not wait for this goroutine, because a log that nobody reads can block it.
	go func() {
		if sampler.Sleep(ctx, longCheck) {
			logIncidents(ctx, source, in.logger(), verdict.Options{Ignore: c.request.Ignore, FailOn: c.request.FailOn})
		}
	}()
	var page sync.WaitGroup
	if c.local.html.regular {
		page.Go(func() { c.keepPageCurrent(ctx, source.store) })
	}
	return func() {
		cancel()
		page.Wait()
	}
}

// keepPageCurrent ignores errors. The last page is written with the report, and its errors are shown.
func (c *checkCommand) keepPageCurrent(ctx context.Context, readings *store.Store) {
	wait := longCheck
	for sampler.Sleep(ctx, wait) {
		result, err := c.judge(observation{
			node:  readings.SnapshotOfRun(readings.Clock().Now(), store.RunTimeline),
			notes: []string{"The check was still running when this page was written."},
		})
		if err == nil {
			_ = c.local.replacePage(result.Report)
		}
		wait = pagePeriod
	}
}

// statusLine returns a function that replaces one line of a terminal. Without a terminal, it writes nothing.
func statusLine() func(line string) {
	if !isTerminal(os.Stderr) {
		return func(string) {}
	}
	// The cursor stays at the start, so that a line about an incident covers this one.
	return func(line string) { fmt.Fprint(os.Stderr, "\x1b[K"+line+"\r") }
}

func progressLine(activity string, passed, total time.Duration) string {
	return fmt.Sprintf("%s: %s of %s. Ctrl-C reports on what was seen so far.", activity, passed.Truncate(time.Second), total)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
