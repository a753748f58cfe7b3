// Package replay plays a file into a store, whichever format it has.
package replay

import (
	"context"
	"io"
	"time"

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
}

// Play streams the file into the store, until it or ctx ends. An input that can
// seek is read twice if it does not state a maximum clock.
func Play(ctx context.Context, input io.Reader, to *store.Replay, options smilog.Options) (Result, error) {
	var result Result
	// A read from a pipe cannot be interrupted, so it must not hold the caller.
	done := make(chan error, 1)
	go func() { done <- result.play(ctx, input, to, options) }()
	select {
	case err := <-done:
		if err == nil {
			to.SetReady()
		}
		if err == nil || ctx.Err() == nil {
			return result, err
		}
	case <-ctx.Done():
	}
	return Result{to.Now(), []string{"Interrupted: the rest of the log was not read."}}, nil
}

func (r *Result) play(ctx context.Context, input io.Reader, to *store.Replay, options smilog.Options) error {
	file, err := smilog.Open(ctx, input, options)
	if err != nil {
		return err
	}
	if file.IsTrace() {
		r.End, err = trace.Play(ctx, file, to)
	} else {
		err = file.Play(ctx, to)
		r.End = to.Now()
	}
	for _, note := range file.Notes() {
		r.Notes = append(r.Notes, gpu.Printable(note))
	}
	return err
}
