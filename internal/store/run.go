package store

import "time"

// BeginRun leaves all the time so far out of the run's figures. Incidents and Xids
// are kept, so a fault of that time still counts.
func (s *Store) BeginRun() {
	now := s.options.Clock.Now()
	for _, g := range s.GPUs() {
		g.BeginRun(now)
	}
}

// BeginRun is Store.BeginRun for one GPU. It does nothing in a store that is served, because its counters
// must not fall. It also does nothing if the user has chosen where the run begins, or an earlier end.
func (g *GPU) BeginRun(now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.BeginRun(now)
	isServed := !g.options.NoWindow
	span := g.options.Span
	if isServed || span.From != 0 || span.endedBy(now) {
		return
	}
	// The aggregator counts in milliseconds, and can begin a run only at a time that it has not reached yet.
	g.runFrom = max(now.Round(time.Millisecond), g.latestSampleAt) + time.Millisecond
	g.configureAggregator()
	g.history.BeginRun(g.runFrom)
	g.store.power.BeginRun(g.runFrom)
}
