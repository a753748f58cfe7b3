package sampler

import (
	"context"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// seek starts a worker at each index where there may be a GPU that has none:
// at all of them if the count has changed, and else where a GPU is down, in
// case it has been replaced. A worker that finds a known GPU ends by itself.
func (s *Sampler) seek(ctx context.Context, count int, countChanged bool) {
	devices := s.store.Devices()
	byUUID := slices.ContainsFunc(devices, gpu.Name.IsUUID)

	s.mu.Lock()
	defer s.mu.Unlock()
	for index := range count {
		if !byUUID && !devices.Includes(gpu.Identity{Index: index}) {
			continue
		}
		wanted, sought := countChanged, false
		for _, w := range s.workers {
			if w.index == index {
				sought = sought || w.uuid == ""
				wanted = wanted || w.status.down()
			}
		}
		if wanted && !sought {
			w := newWorker(s, index)
			s.workers = append(s.workers, w)
			s.loops.Go(func() { w.run(ctx) })
		}
	}
}

// claim gives w the GPU with that UUID, unless it has a worker already or the
// user did not ask for it.
func (s *Sampler) claim(w *worker, uuid string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.store.Devices().Includes(gpu.Identity{Index: w.index, UUID: uuid}) ||
		slices.ContainsFunc(s.workers, func(other *worker) bool { return other.uuid == uuid }) {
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

func (s *Sampler) dismiss(w *worker) {
	s.mu.Lock()
	s.workers = slices.DeleteFunc(s.workers, func(other *worker) bool { return other == w })
	s.mu.Unlock()
	s.checkReady()
}
