package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kingpin/v2"
	"golang.org/x/term"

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
	setDefaultGCPercent(replayGCPercent)
	progress := newReadProgress(os.Stderr)
	defer progress.end()
	if term.IsTerminal(int(os.Stderr.Fd())) {
		c.local.source.progress = progress
	}
	span, err := spanOfLog(c)
	if err != nil {
		return exitError, err
	}
	source, err := c.local.open(in, span)
	if err != nil {
		return exitError, err
	}
	ctx, stop := c.untilSignal()
	defer stop()
	result, err := source.run(ctx)
	progress.end()
	node := source.store.SnapshotOfRun(result.End, store.RunTimeline)
	if err == nil && len(node.GPUs) == 0 && errors.Is(node.DriverErr, gpu.ErrSilent) {
		err = errors.New("interrupted before the log's first rows were read")
	}
	return c.conclude(node, result.Notes, err)
}

// spanOfLog reads the log a first time, because --since and --until need its start and its end.
func spanOfLog(c *checkCommand) (span store.Span, err error) {
	flags := &c.local.source
	if !c.request.ChoosesTime() {
		return span, nil
	}
	if flags.replayFile, err = flags.openReplayPath(); err != nil {
		return span, err
	}
	if flags.replayFile, err = rereadable(flags.replayFile); err != nil {
		return span, fmt.Errorf("--replay: keeping a copy of the pipe for --since and --until: %w", err)
	}
	source, err := flags.openReplay(store.NewReplay(store.Options{NoWindow: true, Devices: flags.devices}, gpu.AllGroups(), 0), nil)
	if err != nil {
		return span, err
	}
	if _, err := source.run(context.Background()); err != nil {
		return span, err
	}
	return c.request.Span(source.store)
}

// rereadable returns the file, or for a pipe a copy that is gone when the program ends.
func rereadable(file *os.File) (*os.File, error) {
	if info, err := file.Stat(); err != nil || info.Mode().IsRegular() {
		return file, err
	}
	kept, err := os.CreateTemp("", program)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(kept.Name()); err != nil {
		return nil, err
	}
	_, err = io.Copy(kept, file)
	return kept, err
}
