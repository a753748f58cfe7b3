// Package demotest runs the demo on fake time, so that tests get the same
// figures on every machine.
package demotest

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/demo"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// stoppableClock runs until stoppedAt is set.
type stoppableClock struct {
	gpu.Clock
	origin    time.Time
	stoppedAt time.Duration
}

// Origin is fixed, because the live clock would move its origin when the test leaves the fake time.
func (c *stoppableClock) Origin() time.Time { return c.origin }

func (c *stoppableClock) Now() time.Duration {
	if c.stoppedAt > 0 {
		return c.stoppedAt
	}
	return c.Clock.Now()
}

// orderly delays the collectors and the power ring by nanoseconds, so that the sample of
// the same tick always reaches the store first. Otherwise scheduling would decide the order.
type orderly struct{ gpu.Driver }

type orderlyDevice struct{ gpu.Device }

func (o orderly) Attach(index int, uuid string) (gpu.Device, error) {
	device, err := o.Driver.Attach(index, uuid)
	return orderlyDevice{device}, err
}

func (d orderlyDevice) Collect(group gpu.Group) (gpu.Telemetry, error) {
	defer time.Sleep(time.Nanosecond)
	return d.Device.Collect(group)
}

func (d orderlyDevice) PowerRing() ([]aggregate.PowerEntry, error) {
	time.Sleep(2 * time.Nanosecond)
	return d.Device.PowerRing()
}

// Run samples the demo with every collector for that long, and returns a store
// in which time then stands still. It sets the options' source and clock.
func Run(t *testing.T, duration time.Duration, seed uint64, options store.Options) *store.Store {
	t.Helper()
	var st *store.Store
	synctest.Test(t, func(t *testing.T) {
		clock := &stoppableClock{Clock: gpu.NewLiveClock(), origin: time.Now().UTC()}
		driver := demo.New(clock, seed)
		options.Clock = clock
		options.Source = driver.Source()
		options.Source.Host = "node1"
		st = store.New(options)
		config := sampler.Config{Interval: 10 * time.Millisecond, Budget: 0.25, Groups: gpu.AllGroups(), Logger: slog.New(slog.DiscardHandler)}
		// The run ends between two ticks, so that scheduling never decides whether the last sample is taken.
		ctx, cancel := context.WithTimeout(t.Context(), duration+5*time.Millisecond)
		defer cancel()
		if err := sampler.New(orderly{driver}, st, config).Run(ctx); err != nil {
			t.Fatal(err)
		}
		clock.stoppedAt = duration
		verdict.CountProblems(st)
	})
	return st
}
