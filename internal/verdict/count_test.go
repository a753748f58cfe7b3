package verdict_test

import (
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

func TestALoweredLimitCountsOnceUntilItIsRestored(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]struct {
		scene scene
		want  uint64
	}{
		"heat":             {throttled(thermalBit, 1000).and(draws(350)).and(limit(400)), 1},
		"a light load":     {always(draws(300)).and(limit(400)), 1},
		"a restored limit": {always(limit(700)), 2},
	} {
		lowered := throttled(capBit, 1400).and(draws(400)).and(limit(400))
		clock := &manualClock{}
		st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
		p := newPlayer(st.Add(gpu.Identity{UUID: "GPU-0", Model: "NVIDIA H100 80GB HBM3", MaxSMClockMHz: 2000}), func(m *moment) {
			if m.between(minute, 3*minute) {
				between.scene.at(m)
			} else {
				lowered.at(m)
			}
		})
		const step = 100 * ms
		for ; clock.now < 4*minute; clock.now += step {
			p.tick(clock.now, step)
			if clock.now%(5*second) == 0 {
				verdict.CountProblems(st)
			}
		}
		node := st.Snapshot(0, store.NoTimeline)
		if got := node.GPUs[0].Record.Problems[diagnosis.PowerLimitLowered].Count; got != between.want {
			t.Errorf("with %s in between, the limit counts %d times, want %d", name, got, between.want)
		}
	}
}
