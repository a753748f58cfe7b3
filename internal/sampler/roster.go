package sampler

import (
	"context"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// startWorkers starts a worker at each index that may have a GPU without one.
// A worker that finds a GPU which already has a worker ends by itself.
func (s *Sampler) startWorkers(ctx context.Context, count int, countChanged bool) {
	devices := s.store.Devices()
	// A GPU that was selected by its UUID can be at any index.
	anyIndex := slices.ContainsFunc(devices, gpu.Name.IsUUID)

	s.mu.Lock()
	defer s.mu.Unlock()
	for index := range count {
		maybeSelected := anyIndex || devices.Includes(gpu.Identity{Index: index})
		if maybeSelected && s.needsWorker(index, countChanged) {
			w := newWorker(s, index)
			s.workers = append(s.workers, w)
			s.loops.Go(func() { w.run(ctx) })
		}
	}
}

// needsWorker reports whether there may be a new GPU at the index. That is so
// at every index after the count has changed. It is also so where a GPU is down,
// because that GPU may have been replaced. The caller holds s.mu.
func (s *Sampler) needsWorker(index int, countChanged bool) bool {
	hasDownGPU := false
	for _, w := range s.workers {
		if w.index != index {
			continue
		}
		if w.uuid == "" {
			return false // this worker is still looking there
		}
		if w.status.down() {
			hasDownGPU = true
		}
	}
	return countChanged || hasDownGPU
}

// claim gives the GPU with that UUID to w, unless the user did not select the
// GPU or another worker has it.
func (s *Sampler) claim(w *worker, uuid string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	selected := s.store.Devices().Includes(gpu.Identity{Index: w.index, UUID: uuid})
	taken := slices.ContainsFunc(s.workers, func(other *worker) bool { return other.uuid == uuid })
	if !selected || taken {
		return false
	}
	w.uuid = uuid
	return true
}

// indexTaken reports whether a known GPU is served under that index.
func (s *Sampler) indexTaken(index int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.workers, func(w *worker) bool { return w.index == index && w.uuid != "" })
}

func (s *Sampler) removeWorker(w *worker) {
	s.mu.Lock()
	s.workers = slices.DeleteFunc(s.workers, func(other *worker) bool { return other == w })
	s.mu.Unlock()
	s.checkReady()
}

// currentWorkers returns a copy of the list, which the caller may change.
func (s *Sampler) currentWorkers() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.workers)
}

func (s *Sampler) anyWorkerIs(states ...state) bool {
	return slices.ContainsFunc(s.currentWorkers(), func(w *worker) bool { return w.status.is(states...) })
}
