package cli

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/procfs"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/doctor"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/workload"
)

// denseInterval is short enough to show whether a sensor is faster than the default interval.
const denseInterval = 5 * time.Millisecond

type doctorCommand struct {
	driver   driverFlags
	duration time.Duration
	json     bool
}

func addDoctor(app *kingpin.Application) (*kingpin.CmdClause, command) {
	c := &doctorCommand{}
	cmd := app.Command("doctor", "Show what this machine's GPUs can measure, how fast, and at what cost. This changes nothing.\n\n"+
		"The exit status is 0 if every GPU answers, 3 if a GPU does not answer, and 1 if there is no driver or no GPU.")
	cmd.Flag("duration", "Measure for this long.").Default("9s").SetValue(durationIn(&c.duration, time.Second, 5*time.Minute))
	cmd.Flag("json", "Give the report as JSON.").BoolVar(&c.json)
	c.driver.addDevices(cmd)
	c.driver.add(cmd)
	return cmd, c.run
}

func (c *doctorCommand) run(in *invocation) (int, error) {
	ctx, stop := untilSignal()
	defer stop()
	workloads, err := workload.NewResolver(procfs.DefaultMountPoint)
	if err != nil {
		return exitError, err
	}
	options := store.Options{Clock: gpu.NewLiveClock(), Devices: c.driver.devices}
	driver := c.driver.open(options.Clock, nvidia.Options{Workloads: workloads})
	recorder := doctor.NewRecorder(driver, options.Clock)

	node := c.examine(ctx, recorder, options, in.loggerIfAsked())
	if err := check.MissingGPU(node, "--devices", c.driver.devices); err != nil && node.DriverErr == nil {
		return exitError, err
	}
	report := recorder.Report(node)
	report.Library = nvidia.LoadedLibrary()
	report.Interval = c.driver.sampler.Interval.Seconds()
	report.Budget = c.driver.sampler.Budget

	write := report.WriteText
	if c.json {
		write = report.WriteJSON
	}
	switch err := write(os.Stdout); {
	case !report.Usable():
		return exitError, err
	case !report.AllUp():
		return exitProblem, err
	default:
		return exitOK, err
	}
}

// examine first samples as serve would, to learn the interval that the budget
// allows. Then it samples faster, to see how often the values change.
func (c *doctorCommand) examine(ctx context.Context, recorder *doctor.Recorder, options store.Options, logger *slog.Logger) store.Node {
	sample := func(config sampler.Config, duration time.Duration) store.Node {
		config.Logger = logger
		sampling := startSampling(sampledSource(recorder, options, config))
		if sampling.awaitGPUs(ctx) {
			sampler.Sleep(ctx, duration)
		}
		node, _ := sampling.stop() // this sampler never asks for a restart, so it cannot fail
		return node
	}

	usual := c.driver.sampler
	usual.Groups = gpu.AllGroups()
	node := sample(usual, c.duration/3)

	answering := indexesWhere(&node, func(state *store.GPUSnapshot) bool { return state.Fault == nil })
	if node.DriverErr != nil || len(answering) == 0 || ctx.Err() != nil {
		return node
	}
	options.Devices = answering
	dense := sampler.Config{Interval: denseInterval, Budget: c.driver.sampler.Budget, AllSignalsEachTick: true}
	recorder.WatchChanges()
	recorder.TakeFasterRun(sample(dense, c.duration*2/3))
	return node
}
