package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/nvidia"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/workload"
)

// source is a store and the function that fills it.
type source struct {
	store *store.Store
	// run fills the store until ctx ends or a file does. Only a file gives a result.
	run func(ctx context.Context) (replay.Result, error)
	// incidentsChanged gets a value when an incident may have begun or ended.
	incidentsChanged <-chan struct{}
}

// open returns the source that the flags ask for: a file, the demo or this machine's GPUs.
func (f *sourceFlags) open(options store.Options, nvml nvidia.Options, logger *slog.Logger) (opened *source, err error) {
	incidentsChanged := make(chan struct{}, 1)
	options.Changed = []chan<- struct{}{incidentsChanged}
	options.Devices = f.driver.devices
	options.References = f.references
	switch {
	case f.replay.path != "" && f.driver.demo:
		return nil, errors.New("--demo and --replay cannot be used together")
	case f.replay.path != "":
		opened, err = f.replay.open(store.NewReplay(options, f.enabledGroups(), f.replay.speed))
	case f.replay.options.Columns != "":
		return nil, errors.New("--replay.columns needs --replay")
	default:
		opened, err = f.openDriver(options, nvml, logger)
	}
	if err != nil {
		return nil, err
	}
	opened.incidentsChanged = incidentsChanged
	return opened, nil
}

func (f *sourceFlags) enabledGroups() []gpu.Group {
	return slices.DeleteFunc(gpu.AllGroups(), func(group gpu.Group) bool { return !f.enabled(group) })
}

func (f *sourceFlags) openDriver(options store.Options, nvml nvidia.Options, logger *slog.Logger) (*source, error) {
	if f.enabled(gpu.GroupWorkloads) {
		var err error
		if nvml.Workloads, err = workload.NewResolver(f.procfs); err != nil {
			return nil, fmt.Errorf("--path.procfs: %w", err)
		}
	}
	options.Clock = gpu.NewLiveClock()
	driver := f.driver.open(options.Clock, nvml)
	config := f.driver.sampler
	config.Groups = f.enabledGroups()
	config.Logger = logger
	if f.driver.demo {
		return sampledSource(driver, options, config), nil
	}

	// Real GPUs also have a host, with a kernel log and perhaps a state.
	stateChanged := make(chan struct{}, 1)
	options.Changed = append(options.Changed, stateChanged)
	options.Source.Uptime = uptime(f.procfs)
	options.HasState = f.stateDir != ""
	options.PCIDrivers = func() map[string]string { return gpu.PCIDrivers(f.sysfs) }
	options.Logger = logger
	sampled := sampledSource(driver, options, config)
	f.addHost(sampled, stateChanged, logger)
	return sampled, nil
}

// sampledSource returns a source that samples the driver. Of options.Source, only the uptime is kept.
func sampledSource(driver gpu.Driver, options store.Options, config sampler.Config) *source {
	sinceBoot := options.Source.Uptime
	options.Source = driver.Source()
	options.Source.Uptime = sinceBoot
	options.Source.Host, _ = os.Hostname() // a report leaves out a name that is not known
	readings := store.New(options)
	sample := func(ctx context.Context) (replay.Result, error) {
		return replay.Result{}, sampler.New(driver, readings, config).Run(ctx)
	}
	return &source{store: readings, run: sample}
}
