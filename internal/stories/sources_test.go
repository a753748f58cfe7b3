package stories

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func uuidOf(index int) string { return fmt.Sprintf("GPU-00000000-0000-4000-8000-%012d", index) }

// log returns what nvidia-smi would have written. Its last row only ends the log.
func (s *story) log() string {
	start := time.Date(2026, 6, 9, 20, 0, 0, 0, time.UTC)
	var log strings.Builder
	log.WriteString("timestamp, index, uuid, name, clocks.sm, clocks.max.sm, clocks_event_reasons.active, power.draw, enforced.power.limit, " +
		"power.default_limit, temperature.gpu, utilization.gpu, utilization.memory, memory.used\n")
	for at := time.Duration(0); at <= s.length(); at += s.interval {
		for index := range s.gpus {
			fmt.Fprintf(&log, "%s, %d, %s, %s", start.Add(at).Format("2006/01/02 15:04:05.000"), index, uuidOf(index), s.card.model)
			r := s.readingsAt(index, at)
			if r.lost {
				log.WriteString(strings.Repeat(", [GPU is lost]", 10) + "\n")
				continue
			}
			fmt.Fprintf(&log, ", %.0f, %.0f, %#x, %.1f, %.0f, %.0f, %.0f, %.0f, %.0f, %.0f\n",
				r.mhz, s.card.maxMHz, r.reasons, r.watts, r.limitWatts, s.card.limitWatts, r.celsius, r.utilization, r.memoryUtilization, r.memoryMiB)
		}
	}
	return log.String()
}

// play reads a log into a new store.
func play(t *testing.T, log string, options store.Options) *store.Store {
	t.Helper()
	to := store.NewReplay(options, gpu.AllGroups(), 0)
	if _, err := replay.Play(t.Context(), strings.NewReader(log), to, smilog.Options{Interval: time.Second}); err != nil {
		t.Fatal(err)
	}
	return to.Store
}

// sample runs the real sampler on fake time. It calls during every few seconds, and atTheEnd when the story is over.
func sample(t *testing.T, s *story, during, atTheEnd func(*testing.T, *store.Store)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		clock := gpu.NewLiveClock()
		source := &driver{story: s, clock: clock}
		st := store.New(store.Options{Source: source.Source(), Clock: clock})
		config := sampler.Config{Interval: s.interval, Budget: 0.25, Groups: gpu.AllGroups(), Logger: slog.New(slog.DiscardHandler)}
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- sampler.New(source, st, config).Run(ctx) }()

		const lookEvery = 7300 * time.Millisecond
		for clock.Now()+lookEvery < s.length() {
			time.Sleep(lookEvery)
			during(t, st)
		}
		time.Sleep(s.length() - clock.Now())
		stop()
		if err := <-stopped; err != nil {
			t.Fatal(err)
		}
		atTheEnd(t, st)
	})
}

// driver is a gpu.Driver whose GPUs live a story.
type driver struct {
	story *story
	clock gpu.Clock
}

func (d *driver) Source() gpu.Source  { return gpu.SampledSource("story") }
func (d *driver) Count() (int, error) { return d.story.gpus, nil }

func (d *driver) Attach(index int, _ string) (gpu.Device, error) {
	attached := device{driver: d, index: index}
	_, err := attached.readings()
	return attached, err
}

type device struct {
	driver *driver
	index  int
}

func (d device) readings() (readings, error) {
	r := d.driver.story.readingsAt(d.index, d.driver.clock.Now())
	if r.lost {
		return r, gpu.ErrLost
	}
	return r, nil
}

func (d device) UUID() string                               { return uuidOf(d.index) }
func (device) Call(signal aggregate.Signal) string          { return signal.String() }
func (device) Xids() ([]gpu.Xid, error)                     { return nil, nil }
func (device) ThrottleCounters() aggregate.ThrottleCounters { return aggregate.ThrottleCounters{} }
func (device) PowerRing() ([]aggregate.PowerEntry, error)   { return nil, gpu.ErrUnsupported }

func (d device) Identify() (gpu.Identity, error) {
	card := d.driver.story.card
	return gpu.Identity{Index: d.index, UUID: d.UUID(), Model: card.model, MaxSMClockMHz: card.maxMHz, PowerSource: gpu.PowerInstant}, nil
}

func (d device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	r, err := d.readings()
	values := [aggregate.NumSignals]float64{
		aggregate.SMClock: r.mhz, aggregate.Power: r.watts, aggregate.Temperature: r.celsius, aggregate.Utilization: r.utilization,
	}
	if signal == aggregate.Reasons {
		return aggregate.Reading{Mask: r.reasons}, err
	}
	return aggregate.Reading{Value: values[signal]}, err
}

func (d device) Collect(group gpu.Group) (telemetry gpu.Telemetry, err error) {
	r, err := d.readings()
	if err == nil && group == gpu.GroupDevice {
		telemetry.Add(gpu.PowerLimit, r.limitWatts)
		telemetry.Add(gpu.PowerDefaultLimit, d.driver.story.card.limitWatts)
		telemetry.Add(gpu.MemoryUtilization, r.memoryUtilization/100)
		telemetry.Add(gpu.MemoryUsed, r.memoryMiB*gpu.BaseUnits("MiB"))
	}
	return telemetry, err
}
