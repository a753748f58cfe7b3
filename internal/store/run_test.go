package store_test

import (
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func TestBeginRunLeavesEarlierTimeOutOfTheFigures(t *testing.T) {
	const beginAt, end = 6500 * time.Millisecond, 10 * time.Second
	for name, c := range map[string]struct {
		options store.Options
		want    time.Duration
	}{
		"a check":             {store.Options{NoWindow: true}, end - beginAt},
		"a served store":      {store.Options{}, end},
		"a chosen start":      {store.Options{NoWindow: true, Span: store.Span{From: time.Second}}, end - time.Second},
		"an end before it":    {store.Options{NoWindow: true, Span: store.Span{Until: time.Second}}, time.Second},
		"an end that follows": {store.Options{NoWindow: true, Span: store.Span{Until: 8 * time.Second}}, 8*time.Second - beginAt},
	} {
		clock := &manualClock{}
		c.options.Clock = clock
		st := store.New(c.options)
		g := st.Add(gpu.Identity{})
		g.CountXid(0, gpu.Xid{Code: 48})
		for ; clock.now <= end; clock.now += 10 * time.Millisecond {
			g.Add(throttled(clock.now), store.Loop{Samples: 1, Interval: 10 * time.Millisecond})
			if clock.now == beginAt {
				st.BeginRun()
			}
		}
		state := st.SnapshotOfRun(end, store.NoTimeline).GPUs[0]
		for _, got := range []time.Duration{state.Span.Length(), state.Span.Totals.Observed, state.Run.Totals.Observed} {
			if (got - c.want).Abs() > time.Millisecond {
				t.Errorf("%s: the run has %s, want %s", name, got, c.want)
			}
		}
		if c.options.Span.From == 0 && state.Xids[48].Count != 1 {
			t.Errorf("%s: the Xid is forgotten", name)
		}
	}
}
