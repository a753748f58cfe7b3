package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kingpin/v2"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// replayMode reads a log or a trace.
type replayMode struct{ flags flagSet }

func (m *replayMode) add(cmd *kingpin.CmdClause, source *sourceFlags) {
	m.flags = flagSet{cmd: cmd, why: "it reads a file in place of the GPUs"}
	source.replay.addPath(&m.flags)
}

func (*replayMode) String() string { return "with --replay" }

func (m *replayMode) takes(c *checkCommand) []*flagSet {
	return []*flagSet{&m.flags, &c.local.flags, &c.spanFlags, &c.exitCodesFlag}
}

func (*replayMode) run(c *checkCommand, in *invocation) (int, error) {
	flags := &c.local.source.replay
	flags.speed = 0
	setDefaultGCPercent(replayGCPercent)
	progress := newReadProgress(os.Stderr)
	defer progress.end()
	if isTerminal(os.Stderr) {
		flags.progress = progress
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
	readNothing := len(node.GPUs) == 0 && errors.Is(node.DriverErr, gpu.ErrSilent)
	if err == nil && readNothing {
		err = errors.New("interrupted before the log's first rows were read")
	}
	if err == nil {
		err = limitToBurn(&c.request, &node, result.Burn.GPUs)
	}
	c.local.trace.SaveBurn(result.Burn)
	return c.conclude(observation{node: node, notes: result.Notes, burn: result.Burn, err: err})
}

// limitToBurn makes the replay of a burn report on the GPUs that were chosen for it, as the burn itself did.
func limitToBurn(request *check.Request, node *store.Node, chosen gpu.Selection) error {
	if len(request.Devices) == 0 {
		request.Devices = chosen
		return nil
	}
	for n := range node.GPUs {
		identity := node.GPUs[n].Identity
		if request.Devices.Includes(identity) && !chosen.Includes(identity) {
			return fmt.Errorf("--devices names GPU %d, which was not a part of this trace's burn", identity.Index)
		}
	}
	return nil
}

// spanOfLog returns the time that --since and --until choose. It reads the whole log, because they depend on its start and its end.
func spanOfLog(c *checkCommand) (store.Span, error) {
	if !c.request.ChoosesTime() {
		return store.Span{}, nil
	}
	flags := &c.local.source.replay
	file, err := flags.openFile()
	if err != nil {
		return store.Span{}, err
	}
	if flags.rereadable, err = rereadable(file); err != nil {
		return store.Span{}, fmt.Errorf("--replay: keeping a copy of the pipe for --since and --until: %w", err)
	}
	options := store.Options{NoWindow: true, Devices: c.request.Devices}
	source, err := flags.open(store.NewReplay(options, gpu.AllGroups(), 0))
	if err != nil {
		return store.Span{}, err
	}
	if _, err := source.run(context.Background()); err != nil {
		return store.Span{}, err
	}
	return c.request.Span(source.store)
}

// rereadable returns a regular file as it is. It copies a pipe to a file that is gone when the program ends.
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
