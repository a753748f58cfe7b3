package sampler

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// firstRingDelay lets the ring get an entry that is newer than the first sample.
const firstRingDelay = 50 * time.Millisecond

// ringLoop reads the driver's power ring once a second. The ring holds over
// two seconds, so one late read loses nothing. The call is too slow for the
// fast loop, and must not wait behind a slow collector.
type ringLoop struct {
	worker *worker
	device gpu.Device
	stored *store.GPU

	cursor     ringCursor
	dueAt      time.Duration
	logFailure rate.Sometimes
}

func newRingLoop(w *worker, device gpu.Device, stored *store.GPU) *ringLoop {
	return &ringLoop{worker: w, device: device, stored: stored}
}

func (l *ringLoop) run(ctx context.Context) {
	running := Sleep(ctx, firstRingDelay)
	for running {
		if l.worker.timing.now() >= l.dueAt {
			l.round()
		}
		running = l.worker.timing.sleepToNext(ctx, time.Second)
	}
	l.round() // for the entries of the last second
}

// round reads the ring unless the GPU is down, and plans the next read.
func (l *ringLoop) round() {
	if l.worker.status.down() {
		return
	}
	now := l.worker.timing.now()
	l.dueAt = now.Truncate(time.Second) + l.worker.pace.slowJobPeriod(ringJob)
	err := l.read()
	if errors.Is(err, gpu.ErrUnsupported) {
		l.dueAt = now + unsupportedRetry
	}
	if err == nil || errors.Is(err, gpu.ErrNoData) || errors.Is(err, gpu.ErrLost) {
		return // an empty ring is no trouble, and the fast loop reports a GPU that is lost
	}
	l.logFailure.Do(func() {
		l.worker.log.Info("Cannot use the driver's power ring, so power is polled and brief peaks can be missed", "err", err)
	})
}

func (l *ringLoop) read() error {
	start := l.worker.timing.now()
	ring, err := l.device.PowerRing()
	wall := time.Duration(time.Now().UnixNano())
	now := l.worker.timing.now()
	l.worker.chargeSlowJob(ringJob, start, now)
	if err != nil {
		return err
	}
	entries, err := l.cursor.next(ring, wall, now)
	if len(entries) > 0 {
		l.stored.AddPower(entries)
	}
	return err
}
