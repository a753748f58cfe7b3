package released

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// This uses each name that the released examples of package aggregate show, as
// they use it. Never change it to make it compile.
func TestAProgramThatFollowsTheExamplesStillWorks(t *testing.T) {
	const interval = 10 * time.Millisecond
	a := aggregate.New(aggregate.Config{ReferenceMHz: 2000})
	for at := time.Duration(0); at <= 3*time.Second; at += interval {
		mhz, reasons := 2000.0, uint64(0)
		if at >= time.Second && at < 1200*time.Millisecond {
			mhz, reasons = 500, aggregate.ReasonSWThermal.Mask()
		}
		sample := aggregate.Sample{At: at}
		sample.Set(aggregate.SMClock, aggregate.Reading{Value: mhz, Interval: interval})
		sample.Set(aggregate.Reasons, aggregate.Reading{Mask: reasons, Interval: interval})
		sample.Counters.Set(aggregate.ReasonSWThermal, min(max(at-time.Second, 0), 200*time.Millisecond))
		a.Add(&sample)
	}
	snapshot := a.Snapshot(3*time.Second, time.Minute)
	run, episode := snapshot.Run, snapshot.LatestEpisodes[0]
	got := fmt.Sprintln(run.Totals.Throttled[aggregate.Thermal], run.Totals.Episodes[aggregate.Thermal], run.Extremes.SMClock.Min,
		episode.Cause, episode.Length, episode.SMClock.Valid)
	if want := "200ms 1 500 thermal 200ms true\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}
