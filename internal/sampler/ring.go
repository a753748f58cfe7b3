package sampler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// firstRingDelay lets the ring get an entry that is newer than the first sample.
	firstRingDelay = 50 * time.Millisecond
	// coarsestRing is the widest spacing at which the ring beats polling.
	coarsestRing = 50 * time.Millisecond
	// maxEntryGap is longer than any real gap in such a ring. A longer one, or
	// one that runs backwards, is a step of the wall clock.
	maxEntryGap = 250 * time.Millisecond
	// stampJitter is how far one entry's stamp can move between two reads,
	// since the driver converts it to the wall clock again each time.
	stampJitter = 2 * time.Millisecond
)

// ringLoop reads the driver's power ring once a second. The ring holds over
// two seconds, so one late read loses nothing. The call is too slow for the
// sampling loop, and must not wait behind a slow collector.
func (w *worker) ringLoop(ctx context.Context, device gpu.Device, g *store.GPU) {
	var cursor ringCursor
	var notBefore time.Duration
	var logFailure rate.Sometimes
	for running := Sleep(ctx, firstRingDelay); ; running = w.timing.sleepToNext(ctx, time.Second) {
		// After the end there is one more read, for the entries of the last second.
		if now := w.timing.Now(); !w.status.down() && (now >= notBefore || !running) {
			notBefore = now.Truncate(time.Second) + w.pace.slowPeriod(ringJob)
			err := w.readRing(device, g, &cursor)
			if errors.Is(err, gpu.ErrUnsupported) {
				notBefore = now + unsupportedRetry
			}
			// The sampling loop reports a GPU that is lost.
			if err != nil && !errors.Is(err, gpu.ErrNoData) && !errors.Is(err, gpu.ErrLost) {
				logFailure.Do(func() {
					w.log.Info("Cannot use the driver's power ring, so power is polled and brief peaks can be missed", "err", err)
				})
			}
		}
		if !running {
			return
		}
	}
}

func (w *worker) readRing(device gpu.Device, g *store.GPU, cursor *ringCursor) error {
	start := w.timing.Now()
	ring, err := device.PowerRing()
	wall, now := time.Duration(time.Now().UnixNano()), w.timing.Now()
	w.chargeSlow(ringJob, start, now)
	if err != nil {
		return err
	}
	entries, err := cursor.next(ring, wall, now)
	if len(entries) > 0 {
		g.AddPower(entries)
	}
	return err
}

// ringCursor finds the entries that are new in each read of a ring.
type ringCursor struct {
	started bool
	// last is the newest entry so far, on the store's clock. stamp is its time
	// as the driver gave it.
	last  aggregate.PowerEntry
	stamp time.Duration
}

// next returns the new entries, on the store's clock. wall and now are the
// same instant, just after the read. It reuses ring.
func (c *ringCursor) next(ring []aggregate.PowerEntry, wall, now time.Duration) ([]aggregate.PowerEntry, error) {
	if len(ring) < 2 {
		return nil, nil
	}
	spacing := medianGap(ring)
	if spacing <= 0 || spacing > coarsestRing {
		return nil, fmt.Errorf("%w: its entries are %s apart", gpu.ErrUnsupported, spacing)
	}
	stamp := ring[len(ring)-1].At
	age := wall - stamp
	recent := age > -spacing && age <= maxEntryGap
	stalled := c.started && (stamp-c.stamp).Abs() <= stampJitter
	if stalled || !c.started && !recent {
		c.started, c.stamp = true, stamp
		return nil, nil
	}
	if !recent {
		age = spacing / 2
	}
	place(ring, now-max(age, 0), spacing)

	entries := ring[c.firstNew(ring, spacing):]
	for i := range entries {
		entries[i].At = max(entries[i].At, c.last.At)
		c.last = entries[i]
	}
	c.started, c.stamp = true, stamp
	return entries, nil
}

func medianGap(ring []aggregate.PowerEntry) time.Duration {
	gaps := make([]time.Duration, len(ring)-1)
	for i := range gaps {
		gaps[i] = ring[i+1].At - ring[i].At
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}

// place moves the entries so that the newest is at that time. They keep their
// own gaps, except where the wall clock has stepped between two.
func place(ring []aggregate.PowerEntry, newest, spacing time.Duration) {
	at := newest
	for i := len(ring) - 1; i > 0; i-- {
		gap := ring[i].At - ring[i-1].At
		if gap < 0 || gap > maxEntryGap {
			gap = spacing
		}
		ring[i].At = at
		at -= gap
	}
	ring[0].At = at
}

// firstNew looks for the last entry by its value, since a small step of the
// wall clock can have moved it. If it has left the ring, time decides.
func (c *ringCursor) firstNew(ring []aggregate.PowerEntry, spacing time.Duration) int {
	first, nearest := -1, maxEntryGap+spacing
	for i, entry := range ring {
		if distance := (entry.At - c.last.At).Abs(); entry.Watts == c.last.Watts && distance < nearest {
			first, nearest = i+1, distance
		}
	}
	if first < 0 {
		first = slices.IndexFunc(ring, func(e aggregate.PowerEntry) bool { return e.At > c.last.At+stampJitter })
	}
	if first < 0 {
		return len(ring)
	}
	return first
}
