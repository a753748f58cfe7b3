package cli

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

const (
	// longCheck is the time after which a user no longer just waits for the report.
	longCheck = 20 * time.Second
	// pagePeriod is how often a long check replaces its page.
	pagePeriod = 45 * time.Second
)

// showProgress tells of incidents and keeps the page up to date, until stop is called.
func (c *checkCommand) showProgress(in *invocation, source *source) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	// Nothing waits for the log, because its reader may have stopped.
	go func() {
		if sampler.Sleep(ctx, longCheck) {
			logIncidents(ctx, source, in.logger(), verdict.Options{Ignore: c.request.Ignore, FailOn: c.request.FailOn})
		}
	}()
	var page sync.WaitGroup
	page.Go(func() {
		for wait := longCheck; c.local.html.regular && sampler.Sleep(ctx, wait); wait = pagePeriod {
			c.replacePage(source.store.SnapshotOfRun(source.store.Clock().Now(), store.RunTimeline))
		}
	})
	return func() {
		cancel()
		page.Wait()
	}
}

// replacePage leaves errors to the last page, which is written with the report.
func (c *checkCommand) replacePage(node store.Node) {
	options := report.Options{
		Verdict: verdict.Options{Peers: c.peers(&node)},
		Notes:   []string{"The check was still running when this page was written."},
	}
	if result, err := c.request.Judge(node, options); err == nil {
		_ = c.local.html.replace(func(w io.Writer) error { return result.Report.WriteHTML(w, 0) })
	}
}
