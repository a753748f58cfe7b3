package aggregate

import (
	"math"
	"time"
)

// Range is the lowest and the highest of some readings.
type Range struct {
	Min, Max float64
	// Valid is false when there was no reading.
	Valid bool
}

func (r *Range) include(value float64) {
	switch {
	case !r.Valid:
		*r = Range{Min: value, Max: value, Valid: true}
	case value < r.Min:
		r.Min = value
	case value > r.Max:
		r.Max = value
	}
}

// Merge widens the range to cover another.
func (r *Range) Merge(other Range) {
	if other.Valid {
		r.include(other.Min)
		r.include(other.Max)
	}
}

// Extremes covers every reading that was valid in a period of time.
type Extremes struct {
	SMClock, BusySMClock, Power, Temperature Range
	// PowerLimit is the limit in force, from [Aggregator.SetPowerLimits].
	PowerLimit Range
}

// Merge widens the extremes to cover those of another period.
func (e *Extremes) Merge(other *Extremes) {
	e.SMClock.Merge(other.SMClock)
	e.BusySMClock.Merge(other.BusySMClock)
	e.Power.Merge(other.Power)
	e.Temperature.Merge(other.Temperature)
	e.PowerLimit.Merge(other.PowerLimit)
}

// Integral is a signal summed over the time in which it was known.
type Integral struct {
	// Sum is in the signal's unit times seconds.
	Sum  float64
	Over time.Duration
}

// Mean returns the time-weighted mean, if the signal was known at all.
func (i Integral) Mean() (float64, bool) {
	if i.Over == 0 {
		return 0, false
	}
	return i.Sum / i.Over.Seconds(), true
}

func (i *Integral) add(value float64, d time.Duration) {
	i.Merge(Integral{Sum: value * seconds(d), Over: d})
}

// seconds is for whole milliseconds, and faster than d.Seconds.
func seconds(d time.Duration) float64 { return float64(d/time.Millisecond) / 1000 }

// Merge adds the integral of another period.
func (i *Integral) Merge(other Integral) {
	i.Sum += other.Sum
	i.Over += other.Over
}

// Totals are sums over a period of time, weighted by time and not by samples.
type Totals struct {
	// Observed is the time in which a reading of any polled signal was valid.
	Observed time.Duration
	// Known is the time in which each signal had a valid reading.
	Known [NumSignals]time.Duration
	// Busy is the time with utilisation above zero and the idle bit clear. Where one of
	// those two is stuck, the other and the power decide.
	Busy time.Duration

	// Throttled is time by cause, busy or not. BusyByCause adds up to Busy.
	// Both follow the driver's counters where those work, and else the bits.
	Throttled   [NumThrottleCauses]time.Duration
	BusyByCause [NumCauses]time.Duration
	// ClockLost is the integral of max(0, 1 - clock/reference) over busy
	// time, in seconds. Its causes follow the bits.
	ClockLost [NumCauses]float64
	// ClockKnown is the busy time that each of ClockLost covers.
	ClockKnown [NumCauses]time.Duration
	// Work is the seconds in which kernels ran and the clock was known, by
	// utilisation. WorkClockLost estimates the clock lost in those seconds. It
	// differs from ClockLost, because Busy includes short pauses.
	Work, WorkClockLost float64
	// ByReason is the time for which each raw bit was set. These overlap.
	ByReason [NumReasons]time.Duration

	// Episodes counts the unbroken periods of each cause, at their
	// start. LongestEpisode includes one that is still running.
	Episodes       [NumThrottleCauses]uint64
	LongestEpisode [NumThrottleCauses]time.Duration
	// UnseenEpisodes counts those of Episodes that only the driver's counter
	// showed, and UnseenTime is their length. Their clock is unknown.
	UnseenEpisodes [NumThrottleCauses]uint64
	UnseenTime     [NumThrottleCauses]time.Duration
	// LongestHWThermal is the longest period with ReasonHWThermal set.
	LongestHWThermal time.Duration

	// IdleGaps counts the pauses of under 30 s between two busy periods, at
	// their end.
	IdleGaps    uint64
	IdleGapTime time.Duration

	BusySMClock, Power, Utilization, SMActivity Integral
}

// Merge adds the totals of another period.
func (t *Totals) Merge(other *Totals) {
	t.Observed += other.Observed
	t.Busy += other.Busy
	t.Work += other.Work
	t.WorkClockLost += other.WorkClockLost
	for signal := range NumSignals {
		t.Known[signal] += other.Known[signal]
	}
	for cause := range NumThrottleCauses {
		t.Throttled[cause] += other.Throttled[cause]
		t.UnseenEpisodes[cause] += other.UnseenEpisodes[cause]
		t.UnseenTime[cause] += other.UnseenTime[cause]
		t.Episodes[cause] += other.Episodes[cause]
		t.LongestEpisode[cause] = max(t.LongestEpisode[cause], other.LongestEpisode[cause])
	}
	for cause := range NumCauses {
		t.BusyByCause[cause] += other.BusyByCause[cause]
		t.ClockKnown[cause] += other.ClockKnown[cause]
		t.ClockLost[cause] += other.ClockLost[cause]
	}
	for reason := range NumReasons {
		t.ByReason[reason] += other.ByReason[reason]
	}
	t.LongestHWThermal = max(t.LongestHWThermal, other.LongestHWThermal)
	t.IdleGaps += other.IdleGaps
	t.IdleGapTime += other.IdleGapTime
	t.BusySMClock.Merge(other.BusySMClock)
	t.Power.Merge(other.Power)
	t.Utilization.Merge(other.Utilization)
	t.SMActivity.Merge(other.SMActivity)
}

// Scale turns the totals of a time in which nothing changed into those of a share of it.
// Such a time has no events, so the counts and the longest episodes stay as they are.
func (t *Totals) Scale(share float64) {
	scale := func(durations ...*time.Duration) {
		for _, d := range durations {
			*d = time.Duration(math.Round(float64(*d) * share))
		}
	}
	scale(&t.Observed, &t.Busy)
	t.Work *= share
	t.WorkClockLost *= share
	for signal := range NumSignals {
		scale(&t.Known[signal])
	}
	for cause := range NumThrottleCauses {
		scale(&t.Throttled[cause])
	}
	for cause := range NumCauses {
		scale(&t.BusyByCause[cause], &t.ClockKnown[cause])
		t.ClockLost[cause] *= share
	}
	for reason := range NumReasons {
		scale(&t.ByReason[reason])
	}
	for _, integral := range [...]*Integral{&t.BusySMClock, &t.Power, &t.Utilization, &t.SMActivity} {
		integral.Sum *= share
		scale(&integral.Over)
	}
}
