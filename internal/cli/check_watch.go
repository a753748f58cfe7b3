package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"golang.org/x/term"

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
	m.flags.Flag("duration", "How long to watch. The default is 60s, or 5m with --burn.").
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
	s := startSampling(source)
	ctx, stop := c.untilSignal()
	defer stop()
	if s.awaitGPUs(ctx) {
		node := s.snapshot()
		if err := c.local.source.unmatched(node); err != nil {
			return exitError, err
		}
		stopProgress := c.showProgress(in, source)
		m.await(ctx, s.store.Clock(), &node)
		stopProgress()
	}
	node, err := s.stop()
	return c.conclude(node, nil, err)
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
		show(fmt.Sprintf("Watching: %s of %s. Ctrl-C reports on what was seen so far.", watched.Truncate(time.Second), m.duration))
		if watched >= m.duration || !sampler.Sleep(ctx, min(m.duration-watched, time.Second)) {
			return
		}
	}
}

// statusLine returns a function that replaces one line of a terminal. Elsewhere it writes nothing.
func statusLine() func(line string) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(string) {}
	}
	// The cursor stays at the start, so that a line about an incident covers this one.
	return func(line string) { fmt.Fprint(os.Stderr, "\x1b[K"+line+"\r") }
}
