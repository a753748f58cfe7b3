package aggregate

import "time"

// Stretch is one second that has passed. In a slow log it can be several equal ones.
type Stretch struct {
	Start, End time.Duration
	// Power that comes late counts in the stretch in which it arrives.
	Totals   Totals
	Extremes Extremes
}

// Watch has each stretch passed to watch as it ends, also one without readings.
// watch must not keep its argument, or add to the Aggregator.
func (a *Aggregator) Watch(watch func(*Stretch)) { a.watch = watch }

// OpenStretch returns the stretch in progress. It is empty before the first sample.
func (a *Aggregator) OpenStretch() (s Stretch) {
	if a.current != nil {
		a.describeStretch(&s, a.now)
	}
	return s
}

func (a *Aggregator) describeStretch(s *Stretch, end time.Duration) {
	s.Start, s.End, s.Totals, s.Extremes = max(a.current.start, a.start), end, a.current.totals, a.current.extremes
	s.Totals.Power.merge(a.lateEnergy)
	s.Extremes.Power.Merge(a.current.latePower)
}

// closeSecond ends the current second, which reaches to end.
func (a *Aggregator) closeSecond(end time.Duration) {
	a.runTotals.Merge(&a.current.totals)
	a.runExtremes.Merge(&a.current.extremes)
	a.work = a.work.next(a.current.totals.Work)

	a.describeStretch(&a.passed, end)
	a.lateEnergy = Integral{}
	if !a.config.NoWindow {
		a.day.add(&a.passed)
	}
	if a.watch != nil {
		a.watch(&a.passed)
	}
}
