package cli

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	"github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"
	"golang.org/x/sync/errgroup"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/demo"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/server"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

type serveCommand struct {
	source                 sourceFlags
	allocations            allocationFlags
	web                    *web.FlagConfig
	server                 server.Config
	disableExporterMetrics bool
	profile                string
	maxProcs               int
	expectGPUs             int
}

func addServe(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &serveCommand{}
	cmd := app.Command("serve", "Serve metrics and a live page over HTTP. This is the default command.").Default()
	c.web = kingpinflag.AddFlags(cmd, ":10101")
	cmd.Flag("web.telemetry-path", "Serve the metrics under this path.").Default("/metrics").SetValue(setter(func(path string) error {
		c.server.MetricsPath = path
		return server.CheckMetricsPath(path)
	}))
	cmd.Flag("web.max-requests", "Answer at most this many scrapes at once. With 0 there is no limit.").
		Default("40").SetValue(intIn(&c.server.MaxRequests, 0, 100000))
	cmd.Flag("web.disable-exporter-metrics", "Leave out the metrics of the process itself (go_*, process_*, promhttp_*).").
		BoolVar(&c.disableExporterMetrics)
	cmd.Flag("web.enable-pprof", "Serve Go's profiles under /debug/pprof/.").BoolVar(&c.server.Pprof)
	cmd.Flag("aggregate.window", "Give minima, maxima and quantiles for this much time. Keep it at least as long as the scrape interval. "+
		"A scrape can choose another time with ?window=.").
		Default("60s").SetValue(parsed(&c.server.Window, server.ParseWindow))
	cmd.Flag("metrics.profile", "Choose full or lean. The lean profile is for large fleets. It has less than half of the series, "+
		"and keeps all that the alerts and the fleet dashboard need.").
		Default("full").EnumVar(&c.profile, "full", "lean")
	cmd.Flag("runtime.gomaxprocs", "Run Go code on at most this many CPUs at once. A call that waits in the driver does not count.").
		Envar("GOMAXPROCS").Default(strconv.Itoa(defaultMaxProcs)).SetValue(intIn(&c.maxProcs, 1, 4096))
	cmd.Flag("expect-gpus", "Report a problem if there are fewer GPUs than this. With --state.dir, it is also a problem if a GPU that the node had before is gone.").
		PlaceHolder("N").SetValue(intIn(&c.expectGPUs, 0, check.MaxGPUs))
	cmd.Flag("state.dir", "Keep incidents, Xid counts, and the node's GPUs and links in this directory, so that they outlive a restart. "+
		"The demo and replays do not use the directory.").
		Envar(stateVariable).PlaceHolder("DIR").StringVar(&c.source.stateDir)
	c.allocations.add(cmd)
	c.source.driver.addDevices(cmd)
	c.source.replay.addPath(cmd)
	c.source.add(cmd)
	return cmd, c.run
}

func (c *serveCommand) run(in *invocation) (int, error) {
	surviveBrokenPipes()
	runtime.GOMAXPROCS(c.maxProcs)
	setDefaultGCPercent(serveGCPercent)
	if !c.server.Pprof {
		// Nobody can read the heap profile, and recording it takes memory (BenchmarkResident).
		runtime.MemProfileRate = 0
	}
	logger := in.logger()

	if err := web.Validate(*c.web.WebConfigFile); err != nil {
		return exitError, fmt.Errorf("--web.config.file: %w", err)
	}
	storeOptions := store.Options{ExpectGPUs: c.expectGPUs, KeepIncidents: history.Day}
	driverOptions := nvidia.Options{FreshProcessWorks: freshProcessWorks}
	source, err := c.source.open(storeOptions, driverOptions, logger)
	if err != nil {
		return exitError, err
	}
	// Opening a named pipe can block, so signals are caught only from here on.
	ctx, stop := untilShutdown(logger)
	defer stop()
	c.server.ExporterMetrics = !c.disableExporterMetrics
	c.server.Lean = c.profile == "lean"
	c.server.Logger = logger
	replayEnded := make(chan struct{})
	c.server.ReplayEnded = replayEnded
	c.server.Allocations = allocation.Watch(ctx, logger, c.allocations.sources()...).Answers
	handler, err := server.NewHandler(source.store, c.server)
	if err != nil {
		return exitError, err
	}

	logger.Info("Starting "+program, "version", version.Info(), "build_context", version.BuildContext())
	if c.source.driver.demo {
		logger.Warn("Demo: every GPU is simulated, and nothing is measured", "gpus_from_0", fmt.Sprintf("%q", demo.Stories()))
	}
	group, ctx := errgroup.WithContext(ctx)
	go logIncidents(ctx, source, logger, verdict.Options{})
	group.Go(func() error { return server.Serve(ctx, handler, c.web, logger) })
	group.Go(func() error { return fillStore(ctx, source, logger, replayEnded) })
	group.Go(func() error {
		c.warnOfUnknownGPUs(ctx, source.store, logger)
		return nil
	})
	return exitOK, group.Wait()
}

// warnOfUnknownGPUs only warns, because a GPU that a flag names may still appear.
func (c *serveCommand) warnOfUnknownGPUs(ctx context.Context, readings *store.Store, logger *slog.Logger) {
	select {
	case <-ctx.Done():
		return
	case <-readings.Ready():
	}
	node := readings.Snapshot(0, store.NoTimeline)
	if err := c.source.checkGPUNames(node); err != nil && node.DriverErr == nil {
		logger.Warn("A flag matches no GPU so far", "err", err)
	}
}

// fillStore runs the source. Only a replay ends before ctx does, and replayEnded is then closed.
func fillStore(ctx context.Context, source *source, logger *slog.Logger, replayEnded chan<- struct{}) error {
	result, err := source.run(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	for _, note := range result.Notes {
		logger.Warn(note)
	}
	if result.Burn.Results != nil {
		logger.Warn("This trace is of a burn, whose speeds and results have no metrics; check --replay judges them")
	}
	close(replayEnded)
	logger.Info("The log has ended; its last state is still being served")
	return nil
}
