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
	cmd := app.Command("serve", "Serve metrics over HTTP. This is the default command.").Default()
	c.web = kingpinflag.AddFlags(cmd, ":10101")
	cmd.Flag("web.telemetry-path", "Path under which to expose metrics.").Default("/metrics").SetValue(setter(func(path string) error {
		c.server.MetricsPath = path
		return server.CheckMetricsPath(path)
	}))
	cmd.Flag("web.max-requests", "Maximum number of scrapes in progress at once. 0 means no limit.").
		Default("40").SetValue(intIn(&c.server.MaxRequests, 0, 100000))
	cmd.Flag("web.disable-exporter-metrics", "Leave out the metrics of the process itself (go_*, process_*, promhttp_*).").
		BoolVar(&c.disableExporterMetrics)
	cmd.Flag("web.enable-pprof", "Serve Go's profiles under /debug/pprof/.").BoolVar(&c.server.Pprof)
	cmd.Flag("aggregate.window", "Time that minima, maxima and quantiles cover, unless a scrape sets ?window=. Keep it at least as long as the scrape interval.").
		Default("60s").SetValue(parsed(&c.server.Window, server.ParseWindow))
	cmd.Flag("metrics.profile", "full, or lean for large fleets: under half the series, with all that the alerts and the fleet dashboard need.").
		Default("full").EnumVar(&c.profile, "full", "lean")
	cmd.Flag("runtime.gomaxprocs", "Maximum number of CPUs that run Go code at once. Blocked driver calls do not count.").
		Envar("GOMAXPROCS").Default(strconv.Itoa(defaultMaxProcs)).SetValue(intIn(&c.maxProcs, 1, 4096))
	cmd.Flag("expect-gpus", "Count fewer GPUs than this as a problem. With a state, the exporter also knows which GPUs the node has had.").
		PlaceHolder("N").SetValue(intIn(&c.expectGPUs, 0, check.MaxGPUs))
	cmd.Flag("state.dir", "Directory for what outlives a restart: incidents, Xid counts, and the node's GPUs and links. The demo and replays do not use it.").
		Envar(stateVariable).PlaceHolder("DIR").StringVar(&c.source.stateDir)
	c.allocations.add(cmd)
	c.source.addDevices(cmd)
	c.source.addReplay(cmd)
	c.source.add(cmd)
	return cmd, c.run
}

func (c *serveCommand) run(in *invocation) (int, error) {
	surviveBrokenPipes()
	runtime.GOMAXPROCS(c.maxProcs)
	setDefaultGCPercent(serveGCPercent)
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
	c.server.ExporterMetrics, c.server.Lean, c.server.Logger = !c.disableExporterMetrics, c.profile == "lean", logger
	replayEnded := make(chan struct{})
	c.server.ReplayEnded = replayEnded
	c.server.Allocations = allocation.Watch(ctx, logger, c.allocations.sources()...).Answers
	handler, err := server.NewHandler(source.store, c.server)
	if err != nil {
		return exitError, err
	}

	logger.Info("Starting "+program, "version", version.Info(), "build_context", version.BuildContext())
	if c.source.demo {
		logger.Warn("Demo: every GPU is simulated, and nothing is measured", "gpus_from_0", fmt.Sprintf("%q", demo.Stories()))
	}
	group, ctx := errgroup.WithContext(ctx)
	go logIncidents(ctx, source, logger, verdict.Options{})
	group.Go(func() error { return server.Serve(ctx, handler, c.web, logger) })
	group.Go(func() error { return c.fill(ctx, source, logger, replayEnded) })
	group.Go(func() error {
		select {
		case <-ctx.Done():
		case <-source.store.Ready():
			node := source.store.Snapshot(0, store.NoTimeline)
			if err := c.source.unmatched(node); err != nil && node.DriverErr == nil {
				logger.Warn("A flag matches no GPU so far", "err", err)
			}
		}
		return nil
	})
	return exitOK, group.Wait()
}

func (c *serveCommand) fill(ctx context.Context, source *source, logger *slog.Logger, replayEnded chan<- struct{}) error {
	result, err := source.run(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	for _, note := range result.Notes {
		logger.Warn(note)
	}
	close(replayEnded)
	logger.Info("The log has ended; its last state is still being served")
	return nil
}
