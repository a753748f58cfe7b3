package gpu

import (
	"sync/atomic"
	"time"
)

// Source is where readings come from, with what it can promise about them.
type Source struct {
	// Name is the value of the label source.
	Name string
	// Host is where a file says that it was made.
	Host string
	// Uptime is the time from the host's boot to the clock's zero. It is zero if that is not known.
	Uptime time.Duration
	// Simulated means that nothing was measured.
	Simulated bool

	// Present means that the readings are of this host, and are taken as time passes.
	Present bool
	// ReportsOutages means that the source itself says when a GPU is down. From
	// any other source, silence is the only sign of an outage.
	ReportsOutages bool
	// KnowsZone means that the source's times say which zone they are in. Otherwise the local zone is assumed.
	KnowsZone bool
	// AsksForAll means that the source asks the driver for each reading of the groups
	// that are switched on. A log does not: it has only the columns that somebody chose.
	AsksForAll bool
}

// SampledSource is the source of a driver that the sampler reads.
func SampledSource(name string) Source {
	return Source{Name: name, Present: true, ReportsOutages: true, KnowsZone: true, AsksForAll: true}
}

// Clock is a source's time. Samples count from its origin.
type Clock interface {
	// Origin is the wall time of zero, in the zone in which to show times. It is the zero Time if that is not known.
	Origin() time.Time
	Now() time.Duration
}

type liveClock struct {
	started time.Time
	origin  atomic.Pointer[time.Time]
}

// NewLiveClock returns the monotonic clock, starting at zero. Its origin moves when somebody sets the system's clock.
func NewLiveClock() Clock {
	c := &liveClock{started: time.Now()}
	c.origin.Store(new(c.started.UTC()))
	return c
}

func (c *liveClock) Now() time.Duration { return time.Since(c.started) }

func (c *liveClock) Origin() time.Time {
	now := time.Now()
	origin := followWall(*c.origin.Load(), now.UTC(), now.Sub(c.started))
	c.origin.Store(&origin)
	return origin
}

// followWall returns the origin for the wall clock's present setting. It ignores a small
// difference, so that an event does not get a slightly different time in each report.
func followWall(origin, wall time.Time, elapsed time.Duration) time.Time {
	const leastStep = 500 * time.Millisecond
	if implied := wall.Add(-elapsed); implied.Sub(origin).Abs() >= leastStep {
		return implied
	}
	return origin
}
