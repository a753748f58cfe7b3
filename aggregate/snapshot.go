package aggregate

import (
	"slices"
	"time"
)

// SignalState is a signal's latest plausible reading, and its record.
type SignalState struct {
	Reading
	// At is when the reading was taken.
	At time.Duration
	// Supported is set by the first plausible reading, and cleared by
	// [Sample.Withdraw].
	Supported bool
	// Valid tells whether the reading was still valid when the snapshot was taken.
	Valid bool
	// Resolution is how often the source really refreshes, as far as it has
	// been seen to. It is zero until that is known.
	Resolution time.Duration

	Changes, Implausible, Errors uint64
}

// Quantiles are weighted by time, within 1%, and within the extremes.
type Quantiles struct{ P50, P90, P99 float64 }

// Summary describes the time from Start to End.
type Summary struct {
	Start, End time.Duration
	Totals     Totals
	Extremes   Extremes
	Detail
}

// Detail has the distributions and the episodes of a time. Unlike sums and extremes, they cannot be added up.
type Detail struct {
	// PowerQuantiles are zero if they are not known.
	PowerQuantiles Quantiles
	// BusyByClock is busy time by SM clock, in bins of ClockBinMHz from zero.
	BusyByClock []time.Duration
	// WorstEpisodes are the costliest that reach into this time, with those of
	// faults first, and at most MaxWorstEpisodes.
	WorstEpisodes []Episode
}

// Snapshot is a copy of all that an [Aggregator] knows, except the timelines.
// Its totals reach to the latest sample.
type Snapshot struct {
	ReferenceMHz float64
	Signals      [NumSignals]SignalState
	// Observing tells whether a reading of any polled signal is valid.
	Observing bool
	// KnowsBusy tells whether busy time, and what derives from it, is measured.
	KnowsBusy bool

	Run, Window Summary

	// These count milliseconds, over the whole run.
	BusySMClock, Power, Temperature Histogram
	// These count the episodes that have ended, by length.
	ThermalEpisodes, PowerCapEpisodes Histogram
	// LatestEpisodes are the last few of each cause that have ended, oldest first.
	LatestEpisodes []Episode
}

// Snapshot describes the run up to now, and the window that ends there: the
// second in progress and the window before it, rounded up to whole seconds and
// at most MaxWindow. It changes nothing, so any number of readers agree.
func (a *Aggregator) Snapshot(now, window time.Duration) Snapshot {
	now = max(now.Round(time.Millisecond), a.now)
	running := a.throttling.running()
	s := Snapshot{
		ReferenceMHz:     a.config.ReferenceMHz,
		Signals:          a.signals,
		KnowsBusy:        a.knowsBusy(),
		Run:              a.runSummary(now),
		Window:           a.ringSummary(windowStart(now, window), now),
		BusySMClock:      a.clock.snapshot(),
		Power:            a.power.snapshot(),
		Temperature:      a.temperature.snapshot(),
		ThermalEpisodes:  a.throttling.episodes.thermalLengths.snapshot(),
		PowerCapEpisodes: a.throttling.episodes.powerCapLengths.snapshot(),
		LatestEpisodes:   a.throttling.episodes.latestByStart(),
	}
	s.Run.WorstEpisodes = a.throttling.episodes.worstOfRun(running)
	s.Window.WorstEpisodes = a.throttling.episodes.worstBetween(s.Window.Start, now, running)
	for signal := range NumSignals {
		s.Signals[signal].Valid = a.valid.has(signal) && now <= a.expiry[signal]
		s.Signals[signal].Resolution = a.resolution(signal)
		if s.Signals[signal].Valid && a.polled.has(signal) {
			s.Observing = true
		}
	}
	return s
}

func (a *Aggregator) knowsBusy() bool {
	if a.config.AssumeBusy && a.signals[SMClock].Supported {
		return true
	}
	return a.signals[Reasons].Supported || a.signals[Utilization].Supported || a.signals[SMActivity].Supported
}

// DetailBetween describes a part of the run. It has distributions only for the
// whole run, and for a time that is [InWindow]. It is not for use with Config.NoWindow.
func (a *Aggregator) DetailBetween(from, to, now time.Duration) (detail Detail) {
	from = max(from, a.start)
	switch {
	case from == a.start && to >= now:
		detail = a.runSummary(now).Detail
	case InWindow(from, now):
		detail = a.ringSummary(from.Truncate(time.Second), to).Detail
	}
	detail.WorstEpisodes = a.throttling.episodes.worstBetween(from, to, a.throttling.running())
	return detail
}

// Signal returns a signal's state as of the latest sample, without its
// Resolution. It allocates nothing.
func (a *Aggregator) Signal(signal Signal) SignalState {
	state := a.signals[signal]
	state.Valid = a.valid.has(signal)
	return state
}

// RunTotals returns the totals of the whole run. It allocates nothing.
func (a *Aggregator) RunTotals() Totals {
	totals := a.runTotals
	if a.current != nil {
		totals.Merge(&a.current.totals)
	}
	return totals
}

func (s *Summary) include(second *second) {
	s.Totals.Merge(&second.totals)
	s.Extremes.Merge(&second.extremes)
	s.Extremes.Power.Merge(second.latePower)
}

func (a *Aggregator) runSummary(now time.Duration) Summary {
	s := Summary{Start: a.start, End: now, Totals: a.RunTotals(), Extremes: a.runExtremes}
	s.BusyByClock = slices.Clone(a.runBusyByClock[:])
	if a.current != nil {
		s.Extremes.Merge(&a.current.extremes)
	}
	s.PowerQuantiles = a.power.quantiles(a.power.native, s.Extremes.Power)
	return s
}

func (a *Aggregator) ringSummary(start, end time.Duration) Summary {
	s := Summary{Start: max(start, a.start), End: end}
	s.BusyByClock = make([]time.Duration, clockBins)
	millis := make([]uint64, powerBuckets)
	for _, second := range a.ring.between(start, end, withDistributions) {
		s.include(second)
		for _, weight := range second.clock {
			s.BusyByClock[weight.bucket] += time.Duration(weight.millis) * time.Millisecond
		}
		second.power.addTo(millis)
	}
	s.PowerQuantiles = a.power.quantiles(millis, s.Extremes.Power)
	return s
}
