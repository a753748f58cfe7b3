package cli

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// driverPatience is how long a driver may take to start. Without persistence
// mode, each GPU adds about a second.
const driverPatience = 12 * time.Second

// sampling is a sampler that runs in the background, for check or doctor.
type sampling struct {
	store  *store.Store
	cancel context.CancelFunc
	ended  chan error
}

func startSampling(source *source) *sampling {
	runtime.GOMAXPROCS(defaultMaxProcs)
	ctx, cancel := context.WithCancel(context.Background())
	s := &sampling{store: source.store, cancel: cancel, ended: make(chan error, 1)}
	go func() {
		_, err := source.run(ctx)
		s.ended <- err
	}()
	return s
}

func (s *sampling) snapshot() store.Node { return s.store.Snapshot(0, store.NoTimeline) }

// awaitGPUs waits until the GPUs have been found, and reports whether there is any.
func (s *sampling) awaitGPUs(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, driverPatience)
	defer cancel()
	select {
	case <-s.store.Ready():
	case <-ctx.Done():
	}
	if s.isDriverSilent() {
		s.awaitSlowDriver(ctx)
	}
	return len(s.snapshot().GPUs) > 0
}

func (s *sampling) isDriverSilent() bool { return errors.Is(s.snapshot().DriverErr, gpu.ErrSilent) }

// awaitSlowDriver is needed because the store counts as ready even if the driver has not answered yet.
func (s *sampling) awaitSlowDriver(ctx context.Context) {
	for s.isDriverSilent() && ctx.Err() == nil {
		sampler.Sleep(ctx, 100*time.Millisecond)
	}
	// Within this time, each GPU gives a sample or counts as down.
	sampler.Sleep(ctx, 1500*time.Millisecond)
}

// stop ends the sampler, and returns all that it saw.
func (s *sampling) stop() (store.Node, error) {
	// The sampler may wait for a hung call before it stops. That wait does not count as watched time.
	now := s.store.Clock().Now()
	s.cancel()
	err := <-s.ended
	return s.store.SnapshotOfRun(now, store.RunTimeline), err
}
