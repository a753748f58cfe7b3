package cli

import (
	"errors"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// replayMode reads a log or a trace.
type replayMode struct{ flags flagSet }

func (m *replayMode) add(cmd *kingpin.CmdClause, source *sourceFlags) {
	m.flags = flagSet{cmd: cmd, why: "it reads a file in place of the GPUs"}
	source.addReplay(&m.flags)
}

func (*replayMode) String() string { return "with --replay" }

func (m *replayMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&m.flags, &c.local.flags, &c.sinceFlag, &c.exitCodesFlag}
}

func (*replayMode) run(c *checkCommand, in *invocation) (int, error) {
	c.local.source.replaySpeed = 0
	source, err := c.local.open(in)
	if err != nil {
		return exitError, err
	}
	ctx, stop := c.untilSignal()
	defer stop()
	result, err := source.run(ctx)
	node := source.store.SnapshotAt(result.End, 0, store.RunTimeline)
	if err == nil && len(node.GPUs) == 0 && errors.Is(node.DriverErr, gpu.ErrSilent) {
		err = errors.New("interrupted before the log's first rows were read")
	}
	return c.conclude(node, result.Notes, err)
}
