package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// burnDuration is the default. In public reports, heat took up to three and a half minutes to show.
const burnDuration = 5 * time.Minute

// burnMode loads this machine's GPUs, and samples them meanwhile.
type burnMode struct {
	flags flagSet
	asked bool
	load  burn.Burn
	// results is nil until the loads have ended, and in every other mode.
	results burn.Results
}

func (m *burnMode) add(cmd *kingpin.CmdClause) {
	m.flags = flagSet{cmd: cmd, why: "it is for loading the GPUs, with --burn"}
	m.flags.Flag("burn", "Load the GPUs fully, measure their speed and check their results. It needs Python with PyTorch, and GPUs that are not in use.").
		BoolVar(&m.asked)
	m.flags.Flag("burn.python", "With --burn: the Python that has PyTorch.").Default("python3").SetValue(nonEmpty(&m.load.Python))
	m.flags.Flag("burn.timeout", "With --burn: how long a load may be silent before it counts as hung. Its start may take five times as long.").
		Default("1m").SetValue(durationIn(&m.load.Timeout, time.Second, time.Hour))
}

func (*burnMode) String() string { return "with --burn" }

func (m *burnMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&m.flags, &c.watch.flags, &c.local.flags, &c.exitCodesFlag}
}

func (m *burnMode) run(c *checkCommand, in *invocation) (int, error) {
	if c.local.source.demo {
		return exitError, errors.New("--demo cannot be used with --burn: simulated GPUs cannot be loaded")
	}
	m.load.Duration = cmp.Or(c.watch.duration, burnDuration)
	ctx, stop := c.untilSignal()
	defer stop()
	// This comes before sampling, so that a slow first import of PyTorch does not count as the GPUs' time.
	software, err := m.probe(ctx)
	if err != nil {
		return exitError, cannotCheck{err}
	}

	source, err := c.local.open(in, store.Span{})
	if err != nil {
		return exitError, err
	}
	s := startSampling(source)
	if s.awaitGPUs(ctx) {
		node := s.snapshot()
		if err := c.local.source.unmatched(node); err != nil {
			return exitError, err
		}
		uuids, err := c.chooseForBurn(&node)
		if err != nil {
			return exitError, cannotCheck{err}
		}
		stopProgress := c.showProgress(in, source)
		results, err := m.burn(ctx, uuids)
		stopProgress()
		if err != nil {
			return exitError, cannotCheck{err}
		}
		m.results = results
	}
	node, err := s.stop()
	return c.conclude(node, []string{loadNote(software)}, err)
}

func (m *burnMode) probe(ctx context.Context) (burn.Software, error) {
	show := statusLine()
	defer show("")
	show("Looking for PyTorch.")
	software, err := m.load.Probe(ctx)
	switch {
	case err == nil:
		return software, nil
	case ctx.Err() != nil:
		return software, errors.New("interrupted before the burn began")
	default:
		return software, &gpu.Fault{
			What: fmt.Sprintf("--burn needs PyTorch with CUDA, and %s cannot run it: %v", m.load.Python, err),
			Remedy: "Name another Python with --burn.python, or have a load of your own judged:\n" +
				"  " + program + " check -- ./gpu_burn 300",
		}
	}
}

// burn runs the loads, and shows their progress on a terminal.
func (m *burnMode) burn(ctx context.Context, uuids []string) (burn.Results, error) {
	show := statusLine()
	defer show("")
	show("Starting CUDA, and filling the memory.")
	counting, stopCounting := context.WithCancel(ctx)
	var counter sync.WaitGroup
	defer counter.Wait()
	defer stopCounting()
	return m.load.Run(ctx, uuids, func() {
		start := time.Now()
		counter.Go(func() {
			for goesOn := true; goesOn; goesOn = sampler.Sleep(counting, time.Second) {
				show(fmt.Sprintf("Burning: %s of %s. Ctrl-C reports on what was seen so far.", time.Since(start).Truncate(time.Second), m.load.Duration))
			}
		})
	})
}

func loadNote(software burn.Software) string {
	if software.OnCPU {
		return "The burn's load ran on the CPU, so its figures say nothing about a GPU."
	}
	return "The burn's load ran on PyTorch " + gpu.Printable(software.PyTorch) + ". The report's time includes its start, in which the GPUs wait."
}

// notesForTrace keeps the replay of a burn from passing for its whole verdict.
func (m *burnMode) notesForTrace(notes []string) []string {
	if !m.asked {
		return notes
	}
	return append(slices.Clone(notes), "This trace is of a burn, but lacks what the burn measured. A GPU that was slow or gave wrong results can look sound here.")
}

// chooseForBurn returns the GPUs to load, and limits the report to them. It refuses the whole burn if one may not be loaded.
func (c *checkCommand) chooseForBurn(node *store.Node) (uuids []string, err error) {
	isChosen := func(state *store.State) bool { return c.request.Devices.Includes(state.Identity) }
	// A scheduler may have given the other GPUs to somebody else.
	visible, limited := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	limited = limited && len(c.request.Devices) == 0
	if limited {
		isChosen = visibleTo(visible, node)
	}

	var chosen gpu.Selection
	var refusals []string
	for n := range node.GPUs {
		state := &node.GPUs[n]
		if !isChosen(state) {
			continue
		}
		chosen = append(chosen, gpu.Name(strconv.Itoa(state.Index)))
		// A GPU that does not answer gets no load, and the report tells of it.
		if !state.Up && state.Fault != nil {
			continue
		}
		if why := c.refusal(state); why != "" {
			refusals = append(refusals, fmt.Sprintf("GPU %d %s", state.Index, why))
		}
		uuids = append(uuids, state.UUID)
	}
	switch {
	case len(chosen) == 0:
		return nil, fmt.Errorf("CUDA_VISIBLE_DEVICES=%.80q leaves no GPU to burn; unset it, or give --devices", visible)
	case len(refusals) > 0:
		return nil, &gpu.Fault{
			What: "--burn loads only whole GPUs that are not in use: " + strings.Join(refusals, "; "),
			Remedy: "Choose other GPUs with --devices, or leave out --burn to judge the work that runs.\n" +
				"If only a desktop holds memory, add --ignore=memory_in_use.",
		}
	}
	if limited {
		c.request.Devices = chosen
	}
	return uuids, nil
}

// refusal says why a GPU must not be loaded, and is empty if it may be.
func (c *checkCommand) refusal(state *store.State) string {
	limits := criteria.Get()
	mig, _ := state.Value(gpu.MIGEnabled)
	usedBytes, knowsMemory := state.Value(gpu.MemoryUsed)
	usedMiB := usedBytes / gpu.BaseUnits("MiB")
	utilization := state.Signals[aggregate.Utilization]
	// Utilisation also rises while the driver starts a GPU, but a job cannot run without a CUDA context in memory.
	const leastContextMiB = 32
	isEmpty := knowsMemory && usedMiB < leastContextMiB
	isBusy := utilization.Supported && utilization.Value >= 100*limits.MinBusyShare
	// A GPU without memory of its own has no such reading.
	lacksMemory := !knowsMemory && !state.Card.Model.Integrated
	mindsMemory := !slices.Contains(c.request.Ignore, diagnosis.MemoryInUse)
	switch {
	case state.UUID == "":
		return "has no UUID by which CUDA could find it"
	case mig > 0:
		return "is split by MIG"
	case isBusy && !isEmpty:
		return fmt.Sprintf("is %.0f%% utilised", utilization.Value)
	case mindsMemory && usedMiB >= limits.MemoryInUseMiB:
		return fmt.Sprintf("has %.0f MiB of memory in use", usedMiB)
	case mindsMemory && lacksMemory:
		return "does not tell whether its memory is in use"
	default:
		return ""
	}
}
