package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// watch is a source that runs in the background for a check.
type watch struct {
	store  *store.Store
	cancel context.CancelFunc

	ended chan struct{}
	// These are set once ended is closed.
	notes []string
	err   error
}

func startWatch(source *source) *watch {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watch{store: source.store, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(w.ended)
		w.notes, w.err = source.run(ctx)
	}()
	return w
}

func (w *watch) snapshot() store.Node { return w.store.Snapshot(0, store.NoTimeline) }

func (w *watch) awaitEnd(ctx context.Context) {
	select {
	case <-w.ended:
	case <-ctx.Done():
		w.cancel()
		<-w.ended
		w.notes = append(w.notes, "Interrupted: the rest of the log was not read.")
	}
}

// awaitGPUs reports whether there is anything to watch.
func (w *watch) awaitGPUs(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-w.store.Ready():
	case <-ctx.Done():
	}
	if errors.Is(w.snapshot().DriverErr, gpu.ErrSilent) {
		for errors.Is(w.snapshot().DriverErr, gpu.ErrSilent) && pause(ctx, 100*time.Millisecond) {
			continue
		}
		// Within this time, each GPU gives a sample or counts as down.
		pause(ctx, 1500*time.Millisecond)
	}
	return len(w.snapshot().GPUs) > 0
}

// awaitDuration counts from the first sample, and shows progress on a terminal.
func (w *watch) awaitDuration(ctx context.Context, duration time.Duration) {
	node := w.snapshot()
	start := node.Now
	for _, state := range node.GPUs {
		if state.Loop.Samples > 0 {
			start = min(start, state.Run.Start)
		}
	}
	show := func(string) {}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		show = func(line string) { fmt.Fprint(os.Stderr, "\r\x1b[K"+line) }
	}
	defer show("")
	for {
		watched := w.store.Clock().Now() - start
		show(fmt.Sprintf("Watching: %s of %s. Ctrl-C reports on what was seen so far.", watched.Truncate(time.Second), duration))
		if watched >= duration || !pause(ctx, min(duration-watched, time.Second)) {
			return
		}
	}
}

// stop ends the source, and returns all that it saw.
func (w *watch) stop() (node store.Node, notes []string, err error) {
	// The sampler may wait for a hung call before it stops. That wait does not count as watched time.
	now := w.store.Clock().Now()
	w.cancel()
	<-w.ended
	return w.store.SnapshotAt(now, 0, store.RunTimeline), w.notes, w.err
}

// pause returns false if ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
