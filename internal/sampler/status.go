package sampler

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// state is what a worker knows about its GPU.
type state uint32

const (
	// seeking means that Attach has not answered yet.
	seeking state = iota
	// forbidden means that the GPU belongs to someone else. That is no fault.
	forbidden
	// starting means that the GPU is attached, and that its collectors or Xids have not been read yet.
	starting
	up
	// silent means that a call has not returned.
	silent
	// lost means that a call has failed. It says more than silent, so silent never replaces it.
	lost
)

// status moves a GPU between the states, and tells the store and the log.
//
//	seeking → forbidden, starting, silent, lost    Attach answers, or hangs
//	starting → up                                  firstRoundDone
//	starting, up → silent → lost                   fail
//	silent, lost → up                              answered
type status struct {
	store *store.Store
	log   *slog.Logger
	// addPlaceholder adds a GPU that has never answered to the store. It returns nil if the GPU is not to be shown.
	addPlaceholder func() *store.GPU
	// changed is called after each change of state, without the lock.
	changed func()

	mu sync.Mutex
	// state is written under mu, and read at every sample without it.
	state atomic.Uint32
	// stored is nil while the store has no GPU for this worker.
	stored *store.GPU
	// awaitedLoops is the number of slow loops that have not finished their first round.
	awaitedLoops int
}

func (s *status) is(states ...state) bool { return slices.Contains(states, state(s.state.Load())) }

func (s *status) down() bool { return s.is(silent, lost) }

// change runs a transition under the lock. The transition gets the present state and returns the next.
func (s *status) change(transition func(from state) state) {
	s.mu.Lock()
	from := state(s.state.Load())
	to := transition(from)
	s.state.Store(uint32(to))
	s.mu.Unlock()
	if to != from {
		s.changed()
	}
}

// begin takes a GPU that has just been attached. The GPU is up once that many loops have called firstRoundDone.
func (s *status) begin(stored *store.GPU, awaitedLoops int) {
	s.change(func(state) state {
		s.removePlaceholder()
		s.stored = stored
		s.awaitedLoops = awaitedLoops
		return starting
	})
}

// withdraw is for a worker that has no GPU to show.
func (s *status) withdraw(to state) {
	s.change(func(state) state {
		s.removePlaceholder()
		return to
	})
}

// removePlaceholder needs the lock.
func (s *status) removePlaceholder() {
	if s.stored != nil {
		s.store.Remove(s.stored)
		s.stored = nil
	}
}

func (s *status) firstRoundDone() {
	s.change(func(from state) state {
		s.awaitedLoops--
		if from == starting && s.awaitedLoops == 0 {
			return up
		}
		return from
	})
}

// fail starts an outage, or makes a silent GPU a lost one.
func (s *status) fail(err error) {
	s.change(func(from state) state {
		to := lost
		if errors.Is(err, gpu.ErrSilent) {
			to = silent
		}
		if from == to || from == lost {
			return from
		}
		if s.stored == nil {
			s.stored = s.addPlaceholder()
		}
		if s.stored != nil {
			s.stored.SetFault(s.store.Clock().Now(), err)
			s.log.Error("GPU is down; will keep trying", "uuid", s.stored.Description().UUID, "err", err, "remedy", gpu.Remedy(err))
		}
		return to
	})
}

// answered ends an outage. Only the fast loop calls it, because a GPU is not back until it gives readings.
func (s *status) answered() {
	if !s.down() {
		return
	}
	s.change(func(state) state {
		s.stored.SetFault(s.store.Clock().Now(), nil)
		s.log.Info("GPU answers again", "uuid", s.stored.Description().UUID)
		return up
	})
}

// withGPU calls use if the store has a GPU for this worker. The GPU is not removed during the call.
func (s *status) withGPU(use func(*store.GPU)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored != nil {
		use(s.stored)
	}
}
