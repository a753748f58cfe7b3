package aggregate

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestWindowTotalsAreThoseOfTheSnapshot(t *testing.T) {
	dice, a := rand.New(rand.NewPCG(20, 300)), New(Config{ReferenceMHz: 2000})
	var now time.Duration
	usedBlocks := 0
	for range 20_000 {
		// Now and then a sample holds for long, or none comes for a while.
		gap, interval := 250*time.Millisecond, time.Second
		if dice.IntN(400) == 0 {
			gap, interval = time.Duration(dice.IntN(400))*time.Second, time.Duration(dice.IntN(60))*time.Second
		}
		sample := Sample{At: now}
		sample.Set(SMClock, Reading{Value: 500 + 1500*dice.Float64(), Interval: interval})
		sample.Set(Power, Reading{Value: 700 * dice.Float64(), Interval: interval})
		sample.Set(Reasons, Reading{Mask: dice.Uint64N(2) << 5, Interval: interval})
		a.Add(&sample)
		if dice.IntN(20) == 0 {
			window := time.Duration(1+dice.IntN(300)) * time.Second
			got, want := a.WindowTotals(now, window), a.Snapshot(now, window).Window
			if got.Totals.Known != want.Totals.Known || got.Totals.Episodes != want.Totals.Episodes || got.Extremes != want.Extremes ||
				math.Abs(got.Totals.Power.Sum-want.Totals.Power.Sum) > 1e-6 {
				t.Fatalf("at %s over %s:\n got %+v\nwant %+v", now, window, got.Totals, want.Totals)
			}
			if window > time.Minute && a.ring.blockOf(max(now-40*time.Second, 0)).seconds == blockSeconds {
				usedBlocks++
			}
		}
		now += gap
	}
	if usedBlocks < 100 {
		t.Errorf("only %d windows had a whole block", usedBlocks)
	}
}
