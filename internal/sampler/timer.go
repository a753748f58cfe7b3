package sampler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// sharedTimer wakes the sampling loops at their deadlines. Waking up is most of what
// sampling costs, so all loops that have the same deadline share one timer.
type sharedTimer struct {
	clock gpu.Clock

	mu      sync.Mutex
	pending []wakeUp // earliest first
	timer   *time.Timer
	stopped bool
}

type wakeUp struct {
	at  time.Duration
	due chan struct{}
}

// newSharedTimer returns a timer that works until ctx ends.
func newSharedTimer(ctx context.Context, clock gpu.Clock) *sharedTimer {
	t := &sharedTimer{clock: clock}
	t.timer = time.AfterFunc(forever, t.fire)
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		t.stopped = true
		t.timer.Stop()
		t.mu.Unlock()
		t.fire()
	})
	return t
}

// wait returns true at the deadline, or false as soon as the timer has stopped.
func (t *sharedTimer) wait(deadline time.Duration) bool {
	<-t.due(deadline)
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.stopped
}

func (t *sharedTimer) due(deadline time.Duration) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		past := make(chan struct{})
		close(past)
		return past
	}
	i, shared := slices.BinarySearchFunc(t.pending, deadline, func(w wakeUp, at time.Duration) int { return cmp.Compare(w.at, at) })
	if !shared {
		t.pending = slices.Insert(t.pending, i, wakeUp{deadline, make(chan struct{})})
		if i == 0 {
			t.timer.Reset(deadline - t.clock.Now())
		}
	}
	return t.pending[i].due
}

func (t *sharedTimer) fire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	for len(t.pending) > 0 && (t.pending[0].at <= now || t.stopped) {
		close(t.pending[0].due)
		t.pending = slices.Delete(t.pending, 0, 1)
	}
	if len(t.pending) > 0 {
		t.timer.Reset(t.pending[0].at - now)
	}
}
