package aggregate

import "time"

// Second has the sums of one second that has passed. Where samples are far
// apart, it stands for several seconds in which nothing changed.
type Second struct {
	Start, End time.Duration
	// Power that comes late counts in the second in which it arrives.
	Totals   Totals
	Extremes Extremes
}

// TakeSeconds returns the seconds that have ended since the previous call, oldest
// first. They are valid until more is added. It needs [Config.KeepSeconds].
// A time without any sample can lie between two of them.
func (a *Aggregator) TakeSeconds() []Second {
	ended := a.ended
	a.ended = a.ended[:0]
	return ended
}

// OpenSecond returns the second in progress. It is empty before the first sample.
func (a *Aggregator) OpenSecond() Second {
	if a.current == nil {
		return Second{}
	}
	return a.currentSecond(a.now)
}

func (a *Aggregator) currentSecond(end time.Duration) Second {
	s := Second{Start: max(a.current.start, a.start), End: end, Totals: a.current.totals, Extremes: a.current.extremes}
	s.Totals.Power.Merge(a.lateEnergy)
	s.Extremes.Power.Merge(a.current.latePower)
	return s
}

// closeSecond ends the current second, which reaches to end.
func (a *Aggregator) closeSecond(end time.Duration) {
	if a.config.KeepSeconds {
		a.ended = append(a.ended, a.currentSecond(end))
	}
	a.runTotals.Merge(&a.current.totals)
	a.runExtremes.Merge(&a.current.extremes)
	a.work = a.work.next(a.current.totals.Work)
	a.lateEnergy = Integral{}
	a.powerResolution = max(a.resolution(Power), min(a.signals[Power].Interval, slowestSensor))
}

// Point returns the second as a step of a chart.
func (s *Second) Point() Point { return pointOf(s.Start, s.End-s.Start, &s.Totals, &s.Extremes) }
