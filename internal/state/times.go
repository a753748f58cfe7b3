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
	// latest is the time of the store that nothing in the file can be after.
	latest time.Duration
	// rebooted tells that the file is from an earlier boot.
	rebooted bool
}

// timesOf places a file that has just been read. Within one boot that needs no wall clock, so setting it changes no order.
func timesOf(f *file, host Host, clock gpu.Clock) times {
	t := times{origin: clock.Origin(), rebooted: host.BootID != "" && f.BootID != "" && host.BootID != f.BootID}
	running := host.Running()
	sinceSave := running - seconds(f.SavedRunning)
	switch {
	case t.rebooted:
		t.latest = min(clock.Now()-running, 0)
	case !f.SavedAt.IsZero() && host.BootID == f.BootID && sinceSave >= 0:
		t.origin = f.SavedAt.Add(sinceSave - clock.Now())
		t.latest = clock.Now()
	}
	return t
}

func (t times) read(at time.Time) time.Duration {
	return min(max(at.Sub(t.origin), -store.MaxReplayTime), t.latest)
}

func (t times) write(at time.Duration) time.Time { return t.origin.Add(at).Round(time.Microsecond) }

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
