package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// replayFlags say which file to read in place of the driver, and how.
type replayFlags struct {
	path    string
	speed   float64
	options smilog.Options
	// rereadable, if set, has the content of path. Each source reads it from its start.
	rereadable *os.File
	// progress is nil unless a user watches.
	progress *readProgress
}

func (f *replayFlags) addPath(cmd flagAdder) {
	cmd.Flag("replay", "Read this file instead of the driver. It can be a saved trace, the output of nvidia-smi (--query-gpu as CSV, dmon, -q or -q -x), "+
		"a bug report or a kernel log. Give - to read standard input.").
		PlaceHolder("FILE").SetValue(nonEmpty(&f.path))
}

// add adds all the flags but --replay itself.
func (f *replayFlags) add(cmd flagAdder) {
	cmd.Flag("replay.speed", "Play the file this many times faster than real time. With 0, the whole file is read at once. check always reads it at once.").
		Default("1").SetValue(floatIn(&f.speed, 0, 100000))
	cmd.Flag("replay.columns", "Name the columns of a log that has no header, or a header with other names. Give the list that nvidia-smi got with --query-gpu.").
		PlaceHolder("LIST").StringVar(&f.options.Columns)
	cmd.Flag("replay.interval", "Take the rows of a log without timestamps to be this far apart. A single snapshot also counts for this long.").
		Default("1s").SetValue(durationIn(&f.options.Interval, time.Millisecond, smilog.MaxInterval))
}

// open returns a source that plays the file into that store.
func (f *replayFlags) open(to *store.Replay) (*source, error) {
	input, err := f.openInput()
	if err != nil {
		return nil, err
	}
	play := func(ctx context.Context) (replay.Result, error) {
		result, err := replay.Play(ctx, input, to, f.options)
		if err != nil {
			return result, fmt.Errorf("%s: %w", f.name(), err)
		}
		return result, nil
	}
	return &source{store: to.Store, run: play}, nil
}

func (f *replayFlags) openInput() (io.ReadSeeker, error) {
	if f.rereadable != nil {
		fromStart := io.NewSectionReader(f.rereadable, 0, math.MaxInt64)
		return f.withProgress(fromStart, f.rereadable), nil
	}
	file, err := f.openFile()
	if err != nil {
		return nil, err
	}
	return f.withProgress(file, file), nil
}

// withProgress makes reading the input show how much of the file has been read, if a user watches.
func (f *replayFlags) withProgress(input io.ReadSeeker, file *os.File) io.ReadSeeker {
	info, err := file.Stat()
	if err != nil || f.progress == nil {
		return input
	}
	return f.progress.follow(input, info.Size())
}

// openFile returns a file that stays open until the program ends.
func (f *replayFlags) openFile() (*os.File, error) {
	if f.path == standardStream {
		return os.Stdin, nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, fmt.Errorf("--replay: %w", err)
	}
	return file, nil
}

func (f *replayFlags) name() string {
	if f.path == standardStream {
		return "standard input"
	}
	return f.path
}
