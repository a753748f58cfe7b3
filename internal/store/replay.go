package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// MaxReplayTime keeps a file's time far from where a Duration overflows.
const MaxReplayTime = 100 * 365 * 24 * time.Hour

// ErrTooLate is for a row beyond MaxReplayTime.
var ErrTooLate = errors.New("its time is more than a hundred years after the first row's")

// Replay is a store that a file is played into, and that store's gpu.Clock. One
// goroutine moves the time on, and any may read it.
type Replay struct {
	*Store
	// Groups are those that the user wants from the file.
	Groups []gpu.Group
	// Speed is how many times faster than real time to play. Zero never waits.
	Speed float64

	started time.Time
	origin  atomic.Pointer[time.Time]
	now     atomic.Int64
}

// NewReplay returns an empty store at time zero. It sets the options' source and clock.
func NewReplay(options Options, groups []gpu.Group, speed float64) *Replay {
	r := &Replay{Groups: groups, Speed: speed}
	r.origin.Store(&time.Time{})
	options.Source = gpu.Source{Name: "replay"}
	options.Clock = r
	r.Store = New(options)
	return r
}

// Origin implements gpu.Clock.
func (r *Replay) Origin() time.Time { return *r.origin.Load() }

// Now implements gpu.Clock.
func (r *Replay) Now() time.Duration { return time.Duration(r.now.Load()) }

// Begin takes what the start of a file says: the time of its first row, in the zone
// in which to show it, and what it can promise. A time without a date is ignored.
func (r *Replay) Begin(origin time.Time, source gpu.Source) {
	if origin.Year() > 1 {
		r.origin.Store(&origin)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	source.Name = r.source.Name
	r.source = source
}

// Advance moves the time on. It never goes back, although a file's rows may.
func (r *Replay) Advance(to time.Duration) { r.now.Store(int64(max(r.Now(), to))) }

// Await returns when it is time to play what happened at that time, or with the
// error of ctx. The store is served while it waits.
func (r *Replay) Await(ctx context.Context, at time.Duration) error {
	if r.Speed == 0 {
		return ctx.Err()
	}
	if r.started.IsZero() {
		r.started = time.Now()
	}
	due := time.Duration(min(float64(at)/r.Speed, float64(MaxReplayTime)))
	if wait := due - time.Since(r.started); wait > 0 {
		r.SetReady()
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err()
}
