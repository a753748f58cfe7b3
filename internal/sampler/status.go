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

// state is how a worker stands with its GPU.
type state uint32

const (
	// seeking is before the first answer to Attach.
	seeking state = iota
	// forbidden is for a GPU that belongs to someone else. That is no fault.
	forbidden
	// starting is from then until each of the slow loops has made its first round.
	starting
	up
	// silent is while a call has not returned. A short wait is forgiven later.
	silent
	// lost is after a call has failed. It replaces silent, and is never replaced by it.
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
	// placeholder adds a GPU that is dead at the start to the store, or returns nil if it is not to be shown.
	placeholder func() *store.GPU
	// changed is called after each change, without the lock.
	changed func()

	mu sync.Mutex
	// state is written under mu, and read at every sample without it.
	state atomic.Uint32
	// gpu is nil while there is nothing to show.
	gpu         *store.GPU
	firstRounds int // that are still to come
}

func (s *status) is(states ...state) bool { return slices.Contains(states, state(s.state.Load())) }
func (s *status) down() bool              { return s.is(silent, lost) }

// settled tells that the first attempt has succeeded or failed.
func (s *status) settled() bool { return !s.is(seeking, starting) }

// change runs a transition, which gets the present state and returns the next.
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

// show puts g, which may be nil, in place of what the store has had for this worker.
func (s *status) show(g *store.GPU, to state, firstRounds int) {
	s.change(func(state) state {
		if s.gpu != nil {
			s.store.Remove(s.gpu)
		}
		s.gpu, s.firstRounds = g, firstRounds
		return to
	})
}

func (s *status) firstRoundDone() {
	s.change(func(from state) state {
		s.firstRounds--
		if from == starting && s.firstRounds == 0 {
			return up
		}
		return from
	})
}

func (s *status) fail(err error) {
	s.change(func(from state) state {
		to := lost
		if errors.Is(err, gpu.ErrSilent) {
			to = silent
		}
		if from == to || from == lost {
			return from
		}
		if s.gpu == nil {
			s.gpu = s.placeholder()
		}
		if s.gpu != nil {
			s.gpu.SetFault(s.store.Clock().Now(), err)
			s.log.Error("GPU is down; will keep trying", "uuid", s.gpu.Description().UUID, "err", err, "remedy", gpu.Remedy(err))
		}
		return to
	})
}

// answered is for the sampling loop, which alone ends an outage.
func (s *status) answered() {
	if !s.down() {
		return
	}
	s.change(func(state) state {
		s.gpu.SetFault(s.store.Clock().Now(), nil)
		s.log.Info("GPU answers again", "uuid", s.gpu.Description().UUID)
		return up
	})
}

// withGPU calls use if there is a GPU in the store, and keeps it there meanwhile.
func (s *status) withGPU(use func(*store.GPU)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gpu != nil {
		use(s.gpu)
	}
}
