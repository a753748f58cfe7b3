// Package replay plays a file into a store, whichever format it has.
package replay

import (
	"context"
	"io"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/trace"
)

// Result describes a replay that is over.
type Result struct {
	// End is the time for which to report.
	End time.Duration
	// Notes are what the user should know about how the file was read.
	Notes []string
	// Burn is empty unless the file is the trace of a burn.
	Burn burn.Record
}

// Play streams the file into the store, until it or ctx ends. An input that can
// seek is read twice if it does not state a maximum clock.
func Play(ctx context.Context, input io.Reader, to *store.Replay, options smilog.Options) (Result, error) {
	type outcome struct {
		result Result
		err    error
	}
	// A read from a pipe cannot be interrupted, so it must not hold the caller.
	done := make(chan outcome, 1)
	go func() {
		result, err := play(ctx, input, to, options)
		done <- outcome{result, err}
	}()
	select {
	case played := <-done:
		if played.err == nil {
			to.SetReady()
			return played.result, nil
		}
		if ctx.Err() == nil {
			return played.result, played.err
		}
	case <-ctx.Done():
	}
	return Result{End: to.Now(), Notes: []string{"Interrupted: the rest of the log was not read."}}, nil
}

func play(ctx context.Context, input io.Reader, to *store.Replay, options smilog.Options) (result Result, err error) {
	file, err := smilog.Open(ctx, input, options)
	if err != nil {
		return result, err
	}
	if file.IsTrace() {
		var played trace.Played
		played, err = trace.Play(ctx, file, to)
		result.End = played.End
		result.Burn = played.Burn
	} else {
		err = file.Play(ctx, to)
		result.End = to.Now()
	}
	for _, note := range file.Notes() {
		result.Notes = append(result.Notes, gpu.Printable(note))
	}
	return result, err
}
