package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// watchMode samples this machine's GPUs for some time.
type watchMode struct {
	flags    flagSet
	duration time.Duration
}

func (m *watchMode) add(cmd *kingpin.CmdClause) {
	m.flags = flagSet{cmd: cmd, why: "it is for watching the GPUs for a fixed time"}
	m.flags.Flag("duration", "Watch the GPUs for this long. The default is 60s, or 5m with --burn.").
		PlaceHolder("DURATION").SetValue(durationIn(&m.duration, 100*time.Millisecond, 365*24*time.Hour))
}

func (*watchMode) String() string { return "when watching the GPUs" }

func (m *watchMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&m.flags, &c.local.flags, &c.exitCodesFlag}
}

func (m *watchMode) run(c *checkCommand, in *invocation) (int, error) {
	m.duration = cmp.Or(m.duration, time.Minute)
	source, err := c.local.open(in, store.Span{})
	if err != nil {
		return exitError, err
	}
	sampling := startSampling(source)
	ctx, stop := c.untilSignal()
	defer stop()
	if sampling.awaitGPUs(ctx) {
		node := sampling.snapshot()
		if err := c.local.source.checkGPUNames(node); err != nil {
			return exitError, err
		}
		stopProgress := c.showProgress(in, source)
		m.await(ctx, source.store.Clock(), &node)
		stopProgress()
	}
	node, err := sampling.stop()
	return c.conclude(observation{node: node, err: err})
}

// await counts the duration from the first sample, and shows progress on a terminal.
func (m *watchMode) await(ctx context.Context, clock gpu.Clock, node *store.Node) {
	start := node.Now
	for _, state := range node.GPUs {
		if state.Loop.Samples > 0 {
			start = min(start, state.Run.Start)
		}
	}
	show := statusLine()
	defer show("")
	for {
		watched := clock.Now() - start
		show(progressLine("Watching", watched, m.duration))
		left := m.duration - watched
		if left <= 0 || !sampler.Sleep(ctx, min(left, time.Second)) {
			return
		}
	}
}
