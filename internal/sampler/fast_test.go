package sampler

import (
	"log/slog"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// steppedClock moves only when the test moves it.
type steppedClock struct{ now time.Duration }

func (c *steppedClock) Now() time.Duration { return c.now }
func (c *steppedClock) Origin() time.Time  { return time.Time{} }

// steadyDevice has only the methods that a sample calls.
type steadyDevice struct{ gpu.Device }

func (steadyDevice) Read(aggregate.Signal) (aggregate.Reading, error) {
	return aggregate.Reading{Value: 100}, nil
}

func (steadyDevice) ThrottleCounters() (none aggregate.ThrottleCounters) { return none }

// AllocsPerRun rounds down, so what the store allocates once a second does not count.
func TestTakingASampleAllocatesNothing(t *testing.T) {
	clock := &steppedClock{}
	st := store.New(store.Options{Source: gpu.SampledSource("fake"), Clock: clock})
	sampler := New(nil, st, Config{Interval: 10 * ms, Budget: 0.25, Logger: slog.New(slog.DiscardHandler)})
	loop := newFastLoop(newWorker(sampler, 0), steadyDevice{}, st.Add(gpu.Identity{UUID: "GPU-0"}), func() {})
	loop.reset()
	loop.followBudget()

	var slot int64
	allocations := testing.AllocsPerRun(1000, func() {
		clock.now = loop.schedule.deadline(slot)
		var reads signalReads
		if err := loop.takeSample(&reads, slot, 0); err != nil || !reads.answered {
			t.Fatalf("slot %d gave no sample: %v", slot, err)
		}
		slot++
	})
	if allocations != 0 {
		t.Errorf("a sample makes %v allocations", allocations)
	}
}
