package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/trace"
)

// burnDuration is the default length of a burn. In public reports, heat took up to three and a half minutes to show.
const burnDuration = 5 * time.Minute

// burnMode loads this machine's GPUs, and samples them meanwhile.
type burnMode struct {
	flags flagSet
	asked bool
	burn  burn.Burn
}

func (m *burnMode) add(cmd *kingpin.CmdClause) {
	m.flags = flagSet{cmd: cmd, why: "it is for loading the GPUs, with --burn"}
	m.flags.Flag("burn", "Load the GPUs fully, measure their speed and check their results. This needs Python with PyTorch, and GPUs that are not in use.").
		BoolVar(&m.asked)
	m.flags.Flag("burn.python", "With --burn, run the load with this Python. It must have PyTorch with CUDA.").
		Default("python3").SetValue(nonEmpty(&m.burn.Python))
	m.flags.Flag("burn.timeout", "With --burn, count a load as hung if it is silent for this long. Its start may take five times as long.").
		Default("1m").SetValue(durationIn(&m.burn.Timeout, time.Second, time.Hour))
}

func (*burnMode) String() string { return "with --burn" }

func (m *burnMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&m.flags, &c.watch.flags, &c.local.flags, &c.exitCodesFlag}
}

func (m *burnMode) run(c *checkCommand, in *invocation) (int, error) {
	if c.local.source.driver.demo {
		return exitError, errors.New("--demo cannot be used with --burn: simulated GPUs cannot be loaded")
	}
	m.burn.Duration = cmp.Or(c.watch.duration, burnDuration)
	ctx, stop := c.untilSignal()
	defer stop()
	software, err := m.probe(ctx)
	if err != nil {
		return exitError, cannotCheck{err}
	}

	source, err := c.local.open(in, store.Span{})
	if err != nil {
		return exitError, err
	}
	sampling := startSampling(source)
	seen := observation{notes: []string{loadNote(software)}}
	if sampling.awaitGPUs(ctx) {
		node := sampling.snapshot()
		if err := c.local.source.checkGPUNames(node); err != nil {
			return exitError, err
		}
		uuids, err := chooseForBurn(&node, &c.request)
		if err != nil {
			return exitError, cannotCheck{err}
		}
		seen.burn = burn.Record{GPUs: c.request.Devices, Results: burn.Results{}}
		c.local.trace.SaveBurn(seen.burn)
		stopProgress := c.showProgress(in, source)
		seen.burn.Results, err = m.load(ctx, uuids, source.store, c.local.trace)
		stopProgress()
		if err != nil {
			return exitError, cannotCheck{err}
		}
	}
	seen.node, seen.err = sampling.stop()
	return c.conclude(seen)
}

// probe finds out whether Python can run the load, before any GPU is touched.
func (m *burnMode) probe(ctx context.Context) (burn.Software, error) {
	show := statusLine()
	defer show("")
	show("Looking for PyTorch.")
	software, err := m.burn.Probe(ctx)
	switch {
	case err == nil:
		return software, nil
	case ctx.Err() != nil:
		return software, errors.New("interrupted before the burn began")
	default:
		return software, &gpu.Fault{
			What: fmt.Sprintf("--burn needs PyTorch with CUDA, and %s cannot run it: %v", m.burn.Python, err),
			Remedy: "Name another Python with --burn.python, or have a load of your own judged:\n" +
				"  " + program + " check -- ./gpu_burn 300",
		}
	}
}

// load runs the loads, and shows their progress on a terminal.
func (m *burnMode) load(ctx context.Context, uuids []string, readings *store.Store, saved *trace.Writer) (burn.Results, error) {
	show := statusLine()
	defer show("")
	show("Starting CUDA, and filling the memory.")
	counting, stopCounting := context.WithCancel(ctx)
	var counter sync.WaitGroup
	defer counter.Wait()
	defer stopCounting()
	return m.burn.Run(ctx, uuids, burn.Observer{
		Started: func() {
			// The GPUs have only waited for CUDA so far, which says nothing about them.
			readings.BeginRun()
			counter.Go(func() { m.countSeconds(counting, show) })
		},
		Progressed: saved.SaveBurnResult,
	})
}

func (m *burnMode) countSeconds(ctx context.Context, show func(line string)) {
	start := time.Now()
	for {
		show(progressLine("Burning", time.Since(start), m.burn.Duration))
		if !sampler.Sleep(ctx, time.Second) {
			return
		}
	}
}

func loadNote(software burn.Software) string {
	if software.OnCPU {
		return "The burn's load ran on the CPU, so its figures say nothing about a GPU."
	}
	return "The burn's load ran on PyTorch " + gpu.Printable(software.PyTorch) + "."
}
