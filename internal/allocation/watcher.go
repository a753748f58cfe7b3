package allocation

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// Period is the time between two reads of a source, and the longest that the kubelet may take.
	Period = 5 * time.Second
	// freshFor is how long a source counts as up after its last answer. A read that hangs, as on a lost
	// network file system, gives no error, so only the answer's age shows it.
	freshFor = 4 * Period
	// keptFor is how long an answer stands in for a source that is down. Pods keep their GPUs while the kubelet restarts.
	keptFor = time.Minute
)

// Watcher keeps the latest answer of each source, so that a scrape never waits for one.
type Watcher struct {
	sources []*watchedSource
}

type watchedSource struct {
	source Source
	logger *slog.Logger

	// mu guards the fields below. It is never held during a read.
	mu          sync.Mutex
	allocations []Allocation
	answeredAt  time.Time
	failing     bool
}

// Watch reads each source until ctx ends.
func Watch(ctx context.Context, logger *slog.Logger, sources ...Source) *Watcher {
	watcher := &Watcher{}
	for _, source := range sources {
		watched := &watchedSource{source: source, logger: logger.With("scheduler", source.Name())}
		watcher.sources = append(watcher.sources, watched)
		go watched.follow(ctx)
	}
	return watcher
}

// Answers returns one answer for each source. The caller must not change their allocations.
func (w *Watcher) Answers() []Answer {
	var answers []Answer
	for _, watched := range w.sources {
		answers = append(answers, watched.answer())
	}
	return answers
}

func (s *watchedSource) answer() Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	age := time.Since(s.answeredAt)
	answer := Answer{Source: s.source.Name(), Up: !s.failing && age <= freshFor}
	if age <= keptFor {
		answer.Allocations = s.allocations
	}
	return answer
}

func (s *watchedSource) follow(ctx context.Context) {
	warnOfUnknownGPUs := sync.OnceFunc(func() {
		s.logger.Warn("Some allocations do not tell which GPU they are, so their holders are not named",
			"remedy", "Use --collector.workloads, which names the owners of processes.")
	})
	for {
		allocations, err := s.source.Read(ctx)
		if ctx.Err() != nil {
			return
		}
		wasFailing := s.record(allocations, err)
		s.logChange(wasFailing, err)
		if slices.ContainsFunc(allocations, namesNoGPU) {
			warnOfUnknownGPUs()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(Period):
		}
	}
}

func namesNoGPU(allocation Allocation) bool { return allocation.Device.name == "" }

func (s *watchedSource) record(allocations []Allocation, err error) (wasFailing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasFailing = s.failing
	s.failing = err != nil
	if err == nil {
		s.allocations = allocations
		s.answeredAt = time.Now()
	}
	return wasFailing
}

func (s *watchedSource) logChange(wasFailing bool, err error) {
	if err != nil && !wasFailing {
		s.logger.Warn("It is not known who holds the GPUs", "err", err)
	}
	if err == nil && wasFailing {
		s.logger.Info("It is known again who holds the GPUs")
	}
}
