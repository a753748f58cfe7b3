package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/demo"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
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

func (f *driverFlags) add(cmd flagAdder) {
	cmd.Flag("demo", "Use a simulated node of eight GPUs instead of the driver.").BoolVar(&f.demo)
	cmd.Flag("demo.seed", "Seed of the simulation's noise and UUIDs.").Default("1").Uint64Var(&f.seed)
	cmd.Flag("sampler.interval", "Time between samples.").
		Default("10ms").SetValue(durationIn(&f.sampler.Interval, time.Millisecond, time.Minute))
	cmd.Flag("sampler.driver-budget", "Share of wall time that driver calls may take. If they take more, the interval gets longer.").
		Default("0.25").SetValue(floatIn(&f.sampler.Budget, 0.001, 1))
}

func (f *driverFlags) addDevices(cmd flagAdder) {
	cmd.Flag("devices", "Use only these GPUs. Give their indexes or UUIDs, separated by commas.").
		PlaceHolder("INDEX,UUID,...").SetValue(repeatable{f.devices.Set})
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
	references                    gpu.References
	replayPath                    string
	replaySpeed                   float64
	replay                        smilog.Options
	procfs, sysfs, kmsg, stateDir string
	// replayFile, if set, has the content of replayPath, and is read from its start each time.
	replayFile *os.File
	// progress is nil unless a user watches.
	progress *readProgress

	disableDefaults bool
	collectors      [gpu.NumGroups]struct{ on, set bool }
}

func (f *sourceFlags) addReplay(cmd flagAdder) {
	cmd.Flag("replay", "Read a saved trace, the output of nvidia-smi (--query-gpu CSV, dmon, -q or -q -x), a bug report or a kernel log instead of the driver. Use - for standard input.").
		PlaceHolder("FILE").SetValue(nonEmpty(&f.replayPath))
}

// add adds all but --devices and --replay.
func (f *sourceFlags) add(cmd flagAdder) {
	f.driverFlags.add(cmd)
	cmd.Flag("reference-clock-mhz", "SM clock against which loss is counted, for all GPUs or for one. Repeatable. The default is each GPU's maximum.").
		PlaceHolder("[GPU=]MHZ").SetValue(repeatable{f.references.Set})

	cmd.Flag("replay.speed", "How many times faster than real time to play the log. 0 reads it at once, as check always does.").
		Default("1").SetValue(floatIn(&f.replaySpeed, 0, 100000))
	cmd.Flag("replay.columns", "For a log without a header, or with names of its own: the list that was given to --query-gpu.").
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
	cmd.Flag("path.procfs", "procfs mountpoint, for the workloads collector and the time of the boot.").Default("/proc").StringVar(&f.procfs)
	cmd.Flag("path.sysfs", "sysfs mountpoint, to see which GPUs were handed to virtual machines.").Default("/sys").StringVar(&f.sysfs)
	cmd.Flag("path.kmsg", "The kernel log, in which the health collector finds Xids and SXids. Give an empty path to leave it unread.").
		Envar(kmsgVariable).Default(defaultKmsg()).StringVar(&f.kmsg)
}

const kmsgVariable = "GPUPULSE_KMSG"

// defaultKmsg is empty if the variable is, because kingpin takes an empty variable for one that is not set.
func defaultKmsg() string {
	if path, isSet := os.LookupEnv(kmsgVariable); isSet && path == "" {
		return ""
	}
	return "/dev/kmsg"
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
	// run fills the store until ctx ends or a file does. Only a file gives a result.
	run func(ctx context.Context) (replay.Result, error)
	// incidentsChanged gets a value when an incident may have begun or ended.
	incidentsChanged <-chan struct{}
}

// open adds what the flags say to the options.
func (f *sourceFlags) open(options store.Options, nvml nvidia.Options, logger *slog.Logger) (*source, error) {
	groups := slices.DeleteFunc(gpu.AllGroups(), func(group gpu.Group) bool { return !f.enabled(group) })
	forLog, forState := make(chan struct{}, 1), make(chan struct{}, 1)
	options.Changed = []chan<- struct{}{forLog, forState}
	options.Devices = f.devices
	options.References = f.references
	switch {
	case f.replayPath != "" && f.demo:
		return nil, errors.New("--demo and --replay cannot be used together")
	case f.replayPath != "":
		return f.openReplay(store.NewReplay(options, groups, f.replaySpeed), forLog)
	case f.replay.Columns != "":
		return nil, errors.New("--replay.columns needs --replay")
	}

	if f.enabled(gpu.GroupWorkloads) {
		var err error
		if nvml.Workloads, err = workload.NewResolver(f.procfs); err != nil {
			return nil, fmt.Errorf("--path.procfs: %w", err)
		}
	}
	options.Clock = gpu.NewLiveClock()
	f.sampler.Groups, f.sampler.Logger = groups, logger
	if !f.demo {
		options.Source.Uptime = uptime(f.procfs)
		options.HasState = f.stateDir != ""
		options.PCIDrivers = func() map[string]string { return gpu.PCIDrivers(f.sysfs) }
		options.Logger = logger
	}
	s := sampledSource(f.driver(options.Clock, nvml), options, f.sampler)
	s.incidentsChanged = forLog
	if !f.demo {
		f.addHost(s, forState, logger)
	}
	return s, nil
}

func sampledSource(driver gpu.Driver, options store.Options, config sampler.Config) *source {
	sinceBoot := options.Source.Uptime
	options.Source = driver.Source()
	options.Source.Uptime = sinceBoot
	options.Source.Host, _ = os.Hostname()
	st := store.New(options)
	return &source{store: st, run: func(ctx context.Context) (replay.Result, error) {
		return replay.Result{}, sampler.New(driver, st, config).Run(ctx)
	}}
}

func (f *sourceFlags) openReplay(to *store.Replay, changed <-chan struct{}) (*source, error) {
	var input io.ReadSeeker
	file := f.replayFile
	if file != nil {
		input = io.NewSectionReader(file, 0, math.MaxInt64)
	} else {
		var err error
		if file, err = f.openReplayPath(); err != nil {
			return nil, err
		}
		input = file // it stays open until the program ends
	}
	if info, err := file.Stat(); err == nil && f.progress != nil {
		input = f.progress.follow(input, info.Size())
	}
	return &source{store: to.Store, incidentsChanged: changed, run: func(ctx context.Context) (replay.Result, error) {
		result, err := replay.Play(ctx, input, to, f.replay)
		if err != nil && f.replayPath == "-" {
			err = fmt.Errorf("standard input: %w", err)
		} else if err != nil {
			err = fmt.Errorf("%s: %w", f.replayPath, err)
		}
		return result, err
	}}, nil
}

func (f *sourceFlags) openReplayPath() (*os.File, error) {
	if f.replayPath == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(f.replayPath)
	if err != nil {
		return nil, fmt.Errorf("--replay: %w", err)
	}
	return file, nil
}

// unmatched returns an error if a flag names a GPU that the node does not have.
func (f *sourceFlags) unmatched(node store.Node) error {
	return cmp.Or(check.MissingGPU(node, "--devices", f.devices), check.MissingGPU(node, "--reference-clock-mhz", f.references.Names()))
}
