package sampler

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// coarsestRing is the widest spacing of entries at which the ring is better than polling.
	coarsestRing = 50 * time.Millisecond
	// maxEntryGap is longer than any real gap between two entries. A longer gap,
	// or one that runs backwards, is a step of the wall clock.
	maxEntryGap = 250 * time.Millisecond
	// stampJitter is how far one entry's stamp can move between two reads,
	// since the driver converts it to the wall clock again each time.
	stampJitter = 2 * time.Millisecond
)

// ringCursor finds the entries that are new in each read of a ring. The driver stamps
// entries with the wall clock, which can step. The cursor moves them to the store's clock.
type ringCursor struct {
	started bool
	// newestStamp is the stamp of the newest entry in the previous read, as the driver gave it.
	newestStamp time.Duration
	// delivered is the newest entry that next has returned, on the store's clock.
	delivered aggregate.PowerEntry
}

// next returns the new entries, on the store's clock. wall and now are the same instant,
// just after the read, on the wall clock and on the store's clock. It overwrites ring.
func (c *ringCursor) next(ring []aggregate.PowerEntry, wall, now time.Duration) ([]aggregate.PowerEntry, error) {
	if len(ring) < 2 {
		return nil, nil
	}
	spacing := medianGap(ring)
	if spacing <= 0 || spacing > coarsestRing {
		return nil, fmt.Errorf("%w: its entries are %s apart", gpu.ErrUnsupported, spacing)
	}

	newestStamp := ring[len(ring)-1].At
	age := wall - newestStamp
	recent := age > -spacing && age <= maxEntryGap
	// A ring can stop. At the first read, only the age of its newest entry shows that it runs.
	running := recent
	if c.started {
		running = (newestStamp - c.newestStamp).Abs() > stampJitter
	}
	c.started = true
	c.newestStamp = newestStamp
	if !running {
		return nil, nil
	}

	if !recent {
		// The ring runs, so the wall clock has stepped. This is the mean age of the newest entry.
		age = spacing / 2
	}
	restamp(ring, now-max(age, 0), spacing)
	entries := ring[c.firstNew(ring, spacing):]
	for i := range entries {
		entries[i].At = max(entries[i].At, c.delivered.At) // time must not run backwards
		c.delivered = entries[i]
	}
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

// restamp moves the entries so that the newest is at newestAt. They keep their
// own gaps, except where the wall clock has stepped between two of them.
func restamp(ring []aggregate.PowerEntry, newestAt, spacing time.Duration) {
	at := newestAt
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

// firstNew returns the index of the first entry that has not been delivered, or len(ring).
func (c *ringCursor) firstNew(ring []aggregate.PowerEntry, spacing time.Duration) int {
	if index, found := c.findDelivered(ring, spacing); found {
		return index + 1
	}
	// The delivered entry has left the ring, so only the times can decide.
	for i, entry := range ring {
		if entry.At > c.delivered.At+stampJitter {
			return i
		}
	}
	return len(ring)
}

// findDelivered looks for the newest delivered entry by its power, because a small step of
// the wall clock can have changed its time. Of several with that power, the nearest in time wins.
func (c *ringCursor) findDelivered(ring []aggregate.PowerEntry, spacing time.Duration) (index int, found bool) {
	nearest := maxEntryGap + spacing
	for i, entry := range ring {
		distance := (entry.At - c.delivered.At).Abs()
		if entry.Watts == c.delivered.Watts && distance < nearest {
			nearest = distance
			index = i
			found = true
		}
	}
	return index, found
}
