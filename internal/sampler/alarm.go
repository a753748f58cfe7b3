package sampler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// alarm wakes the sampling loops at their deadlines. Waking up is most of what
// sampling costs, so all loops that have the same deadline share one timer.
type alarm struct {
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

// newAlarm returns an alarm that works until ctx ends.
func newAlarm(ctx context.Context, clock gpu.Clock) *alarm {
	a := &alarm{clock: clock}
	a.timer = time.AfterFunc(forever, a.ring)
	context.AfterFunc(ctx, func() {
		a.mu.Lock()
		a.stopped = true
		a.timer.Stop()
		a.mu.Unlock()
		a.ring()
	})
	return a
}

// wait returns true at the deadline, or false as soon as the alarm has stopped.
func (a *alarm) wait(deadline time.Duration) bool {
	<-a.due(deadline)
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.stopped
}

func (a *alarm) due(deadline time.Duration) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		past := make(chan struct{})
		close(past)
		return past
	}
	i, shared := slices.BinarySearchFunc(a.pending, deadline, func(w wakeUp, at time.Duration) int { return cmp.Compare(w.at, at) })
	if !shared {
		a.pending = slices.Insert(a.pending, i, wakeUp{deadline, make(chan struct{})})
		if i == 0 {
			a.timer.Reset(deadline - a.clock.Now())
		}
	}
	return a.pending[i].due
}

func (a *alarm) ring() {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.clock.Now()
	for len(a.pending) > 0 && (a.pending[0].at <= now || a.stopped) {
		close(a.pending[0].due)
		a.pending = slices.Delete(a.pending, 0, 1)
	}
	if len(a.pending) > 0 {
		a.timer.Reset(a.pending[0].at - now)
	}
}
