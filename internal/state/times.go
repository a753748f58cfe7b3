package state

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// times converts between the file's times and the store's clock, which begins anew with each process.
type times struct {
	// origin is the file's time for the store's zero.
	origin time.Time
	// latest is a time on the store's clock. Nothing in the file can have happened after it.
	latest time.Duration
	// rebooted is true if the file is from an earlier boot.
	rebooted bool
}

// timesOf returns the conversion for a file that has just been read. Within one boot it does not use
// the wall clock, so setting that clock cannot change the order of events.
func timesOf(stored *file, host Host, clock gpu.Clock) times {
	running := host.Running()
	sameBoot := host.BootID == stored.BootID
	knowsBothBoots := host.BootID != "" && stored.BootID != ""
	if knowsBothBoots && !sameBoot {
		bootedAt := clock.Now() - running
		return times{origin: clock.Origin(), latest: min(bootedAt, 0), rebooted: true}
	}
	sinceSave := running - seconds(stored.SavedRunning)
	knowsAge := sameBoot && !stored.SavedAt.IsZero() && sinceSave >= 0
	if !knowsAge {
		return times{origin: clock.Origin()}
	}
	return times{origin: stored.SavedAt.Add(sinceSave - clock.Now()), latest: clock.Now()}
}

// read converts a time of the file to the store's clock.
func (t times) read(at time.Time) time.Duration {
	return min(max(at.Sub(t.origin), -store.MaxReplayTime), t.latest)
}

// write converts a time on the store's clock to one for the file.
func (t times) write(at time.Duration) time.Time { return t.origin.Add(at).Round(time.Microsecond) }

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
