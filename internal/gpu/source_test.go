package gpu

import (
	"testing"
	"time"
)

func TestTheOriginFollowsOnlyAStepOfTheWallClock(t *testing.T) {
	origin := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	for step, want := range map[time.Duration]time.Duration{time.Millisecond: 0, 3 * time.Hour: 3 * time.Hour, -time.Second: -time.Second} {
		if got := followWall(origin, origin.Add(time.Minute+step), time.Minute).Sub(origin); got != want {
			t.Errorf("after a step of %s, the origin moves by %s", step, got)
		}
	}
}
