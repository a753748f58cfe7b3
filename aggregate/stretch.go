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
// watch may set its Totals.Tallies, which every summary of that time then includes.
// It must not keep its argument, or call the Aggregator.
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
	s.Totals.Power.Merge(a.lateEnergy)
	s.Extremes.Power.Merge(a.current.latePower)
}

// closeSecond ends the current second, which reaches to end.
func (a *Aggregator) closeSecond(end time.Duration) {
	a.describeStretch(&a.passed, end)
	if a.watch != nil {
		a.watch(&a.passed)
		a.current.totals.Tallies = a.passed.Totals.Tallies
	}
	a.runTotals.Merge(&a.current.totals)
	a.runExtremes.Merge(&a.current.extremes)
	if !a.config.NoWindow {
		a.day.add(&a.passed)
	}
	a.work, a.lateEnergy = a.work.next(a.current.totals.Work), Integral{}
	a.powerResolution = max(a.resolution(Power), min(a.signals[Power].Interval, slowestSensor))
}
