package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/demo"
	"github.com/gpupulse/gpupulse_exporter/internal/gate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/workload"
)

// driverFlags say which GPUs to read, and how often.
type driverFlags struct {
	demo    bool
	seed    uint64
	sampler sampler.Config
	devices gpu.Selection
}

func (f *driverFlags) add(cmd *kingpin.CmdClause) {
	cmd.Flag("demo", "Use a simulated node of eight GPUs instead of the driver.").BoolVar(&f.demo)
	cmd.Flag("demo.seed", "Seed of the simulation's noise and UUIDs.").Default("1").Uint64Var(&f.seed)
	cmd.Flag("devices", "Use only these GPUs. Give their indexes or UUIDs, separated by commas.").
		PlaceHolder("INDEX,UUID,...").SetValue(repeatable{f.devices.Set})
	cmd.Flag("sampler.interval", "Time between samples.").
		Default("10ms").SetValue(durationIn(&f.sampler.Interval, time.Millisecond, time.Minute))
	cmd.Flag("sampler.driver-budget", "Share of wall time that driver calls may take. If they take more, the interval gets longer.").
		Default("0.25").SetValue(floatIn(&f.sampler.Budget, 0.001, 1))
}

func (f *driverFlags) driver(clock gpu.Clock, options nvidia.Options) gpu.Driver {
	if f.demo {
		return demo.New(clock, f.seed)
	}
	return nvidia.New(options)
}

// sourceFlags are those of the commands that fill a store.
type sourceFlags struct {
	driverFlags
	references gpu.References
	replayPath string
	replay     smilog.Options
	procfs     string

	disableDefaults bool
	collectors      [gpu.NumGroups]struct{ on, set bool }
}

func (f *sourceFlags) add(cmd *kingpin.CmdClause) {
	f.driverFlags.add(cmd)
	cmd.Flag("reference-clock-mhz", "SM clock against which loss is counted, for all GPUs or for one. Repeatable. The default is each GPU's maximum.").
		PlaceHolder("[GPU=]MHZ").SetValue(repeatable{f.references.Set})

	cmd.Flag("replay", "Read a saved trace or the output of nvidia-smi (--query-gpu CSV, dmon, -q or -q -x) instead of the driver. Use - for standard input.").
		PlaceHolder("FILE").SetValue(nonEmpty(&f.replayPath))
	cmd.Flag("replay.speed", "How many times faster than real time to play the log. 0 reads it at once, as check always does.").
		Default("1").SetValue(floatIn(&f.replay.Speed, 0, 100000))
	cmd.Flag("replay.columns", "For a log without a header: the list that was given to --query-gpu.").
		PlaceHolder("LIST").StringVar(&f.replay.Columns)
	cmd.Flag("replay.interval", "For a log without timestamps: the time between its rows. A single snapshot counts for this long.").
		Default("1s").SetValue(durationIn(&f.replay.Interval, time.Millisecond, smilog.MaxInterval))

	for group := range gpu.NumGroups {
		state, byDefault := &f.collectors[group], "enabled"
		if group == gpu.GroupWorkloads {
			byDefault = "disabled, except in the demo"
		}
		cmd.Flag("collector."+group.String(), fmt.Sprintf("Enable the %s collector (default: %s).", group, byDefault)).
			IsSetByUser(&state.set).BoolVar(&state.on)
	}
	cmd.Flag("collector.disable-defaults", "Enable only the collectors that are named.").BoolVar(&f.disableDefaults)
	cmd.Flag("path.procfs", "procfs mountpoint, for the workloads collector.").Default("/proc").StringVar(&f.procfs)
}

func (f *sourceFlags) enabled(group gpu.Group) bool {
	if state := f.collectors[group]; state.set {
		return state.on
	}
	return !f.disableDefaults && (group != gpu.GroupWorkloads || f.demo)
}

// source is a store and the function that fills it.
type source struct {
	store *store.Store
	// run fills the store until ctx ends or a log does. It returns what the
	// user should know about how the log was read.
	run func(ctx context.Context) (notes []string, err error)
}

// sourceOptions has the settings that differ between the commands that open a source.
type sourceOptions struct {
	logger            *slog.Logger
	journal           store.Journal
	freshProcessWorks func() bool
	runTimeline       bool
	noWindow          bool
}

func (f *sourceFlags) open(options sourceOptions) (*source, error) {
	var groups []gpu.Group
	for group := range gpu.NumGroups {
		if f.enabled(group) {
			groups = append(groups, group)
		}
	}
	storeOptions := store.Options{Devices: f.devices, References: f.references, Journal: options.journal, KeepRunTimeline: options.runTimeline, NoWindow: options.noWindow}
	switch {
	case f.replayPath != "" && f.demo:
		return nil, errors.New("--demo and --replay cannot be used together")
	case f.replayPath != "":
		f.replay.Groups = groups
		return f.openReplay(storeOptions)
	case f.replay.Columns != "":
		return nil, errors.New("--replay.columns needs --replay")
	}

	nvml := nvidia.Options{FreshProcessWorks: options.freshProcessWorks}
	if f.enabled(gpu.GroupWorkloads) {
		var err error
		if nvml.Workloads, err = workload.NewResolver(f.procfs); err != nil {
			return nil, fmt.Errorf("--path.procfs: %w", err)
		}
	}
	storeOptions.Clock = gpu.NewLiveClock()
	driver := f.driver(storeOptions.Clock, nvml)
	storeOptions.Source = driver.Source()
	f.sampler.Groups, f.sampler.Logger = groups, options.logger
	return sampledSource(driver, store.New(storeOptions), f.sampler), nil
}

func sampledSource(driver gpu.Driver, st *store.Store, config sampler.Config) *source {
	s := sampler.New(driver, st, config)
	return &source{store: st, run: func(ctx context.Context) ([]string, error) { return nil, s.Run(ctx) }}
}

func (f *sourceFlags) openReplay(storeOptions store.Options) (*source, error) {
	file, name := os.Stdin, "standard input"
	if f.replayPath != "-" {
		var err error
		if file, err = os.Open(f.replayPath); err != nil {
			return nil, fmt.Errorf("--replay: %w", err)
		}
		name = f.replayPath
	}
	player := smilog.NewPlayer(f.replay)
	storeOptions.Source, storeOptions.Clock = gpu.Source{Name: "replay"}, player
	st := store.New(storeOptions)
	return &source{store: st, run: func(ctx context.Context) ([]string, error) {
		defer func() { _ = file.Close() }() // it was only read
		notes, err := player.Play(ctx, file, st)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return notes, nil
	}}, nil
}

// unmatched returns an error if a flag names a GPU that the node does not have.
func (f *sourceFlags) unmatched(node store.Node) error {
	return cmp.Or(gate.MissingGPU(node, "--devices", f.devices), gate.MissingGPU(node, "--reference-clock-mhz", f.references.Names()))
}
