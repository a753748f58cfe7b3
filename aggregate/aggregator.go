// Package aggregate folds the samples of one GPU into time-weighted totals,
// histograms and summaries of each second, in bounded memory. It keeps only the
// latest sample. It has no clock of its own, so the caller gives each time.
package aggregate

import (
	"math"
	"time"
)

// Config is what an [Aggregator] cannot learn from samples.
type Config struct {
	// ReferenceMHz is the clock against which loss is counted. Zero counts none.
	ReferenceMHz float64
	// AssumeBusy counts time with a clock reading as busy when nothing says
	// otherwise. It is meant for logs that hold only clocks.
	AssumeBusy bool
	// RunTimeline makes room for a chart of the whole run. It counts only
	// before the first sample. Without it the run is one point.
	RunTimeline bool
	// NoWindow is for a caller that reads only the whole run. A window's totals,
	// extremes and timeline then cover only the last few seconds, and samples
	// that are far apart are folded much faster. Configure cannot change it.
	NoWindow bool
	// KeepSeconds keeps each second that has ended until [Aggregator.TakeSeconds] is called.
	KeepSeconds bool
	// From and Until limit the run to that time. An Until of zero is no limit.
	// A reading from before From counts for as long as it is valid after it.
	// The seconds before From are no part of the run, but KeepSeconds keeps them too.
	From, Until time.Duration
}

const forever = time.Duration(math.MaxInt64)

// Aggregator accumulates one GPU's samples. It is not safe for concurrent use,
// except that any number of readers may run while nothing is being added.
type Aggregator struct {
	config Config
	polled signalSet

	start, now time.Duration // now is how far time has been credited
	signals    [NumSignals]SignalState
	expiry     [NumSignals]time.Duration
	nextExpiry time.Duration
	valid      signalSet // the signals whose latest reading has not expired

	// What follows from the valid readings.
	mask                            uint64
	cause                           Cause // by the bits alone
	load                            load
	clockAt, powerAt, temperatureAt position
	throttling                      throttling
	idleGap                         idleGap
	idleBitSince                    time.Duration
	powerLimit                      Range
	defaultPowerLimit               float64
	// utilizationAgreedAt is when power last did not contradict utilisation.
	utilizationAgreedAt time.Duration
	utilizationStuck    bool

	// Power is credited up to powerUntil. Before entriesUntil it is left to AddPower.
	powerUntil, entriesUntil time.Duration
	member                   *nodeMember
	powerResolution          time.Duration
	// unobserved has the latest times without a reading, in which entries do not count.
	unobserved []period
	// lateEnergy has been credited to earlier seconds during the current one.
	lateEnergy Integral

	rates                  [NumSignals]refreshRate
	counterRate, entryRate refreshRate

	// Time is credited to the current second, which joins the run when it ends.
	current     *second // nil before the first sample
	work        workEstimate
	ring        *ring
	runTotals   Totals
	runExtremes Extremes
	runClock    [clockBins]time.Duration
	point       *Point
	timeline    timeline
	ended       []Second

	clock, power, temperature histogram
}

// New returns an empty Aggregator.
func New(config Config) *Aggregator {
	a := &Aggregator{
		config:      config,
		polled:      polledSet(),
		cause:       Unknown,
		ring:        newRing(config),
		clock:       newClockHistogram(),
		power:       newPowerHistogram(),
		temperature: newTemperatureHistogram(),
	}
	a.throttling.init()
	return a
}

// Configure replaces the configuration for the time that is not yet credited.
func (a *Aggregator) Configure(config Config) { a.config = config }

// Add credits the time since the previous sample to the readings that were
// valid in it. The new readings are valid from here. It allocates nothing.
func (a *Aggregator) Add(sample *Sample) {
	if !a.Advance(sample.At) {
		return
	}
	at := a.now
	a.acceptAll(sample)
	if sample.read|sample.unsupported != 0 {
		a.derive()
	}
	if a.valid.has(Reasons) {
		totals := &a.current.totals
		if sample.Counters.known != 0 && a.throttling.readCounters(at, &sample.Counters, a.load == loadIdle, totals) {
			a.counterRate.noteChange(at, a.signals[Reasons].Interval)
		}
		a.throttling.settle(at, totals)
	}
	if sample.read|sample.unsupported != 0 {
		a.noteExtremes()
	}
}

// Advance is the first half of [Aggregator.Add]: it only credits the time up to a
// sample that is about to be added. It reports whether that is before Config.Until.
func (a *Aggregator) Advance(to time.Duration) bool {
	// Rounding timestamps, unlike rounding durations, accumulates no error.
	to = max(to.Round(time.Millisecond), a.now)
	if a.current == nil {
		a.begin(to)
	}
	if until := a.config.Until; until > 0 && to >= until {
		a.advance(until)
		return false
	}
	a.advance(to)
	return true
}

// SetPowerLimits gives the power limit in force and the card's default one, in
// watts, from the latest sample on. Zero means that a limit is not known.
func (a *Aggregator) SetPowerLimits(inForce, byDefault float64) {
	a.powerLimit = Range{Min: inForce, Max: inForce, Valid: inForce > 0}
	a.defaultPowerLimit = byDefault
	if a.current != nil {
		a.current.extremes.PowerLimit.Merge(a.powerLimit)
		a.derive()
	}
}

func (a *Aggregator) acceptAll(sample *Sample) {
	for signal := range NumSignals {
		state := &a.signals[signal]
		switch {
		case sample.read.has(signal):
			a.accept(signal, sample.readings[signal])
		case sample.failed.has(signal):
			state.Errors++
		case sample.unsupported.has(signal):
			state.Supported = false
			a.valid &^= 1 << signal
		}
	}
}

func (a *Aggregator) begin(at time.Duration) {
	a.start = at
	a.now = at
	a.powerUntil = at
	a.current = a.ring.open(at.Truncate(time.Second), 0)
	a.timeline = newTimeline(at, a.config.RunTimeline)
	a.point = a.timeline.at(at)
}

// beginAgain forgets the run so far, and keeps the latest readings.
func (a *Aggregator) beginAgain() {
	if a.now > max(a.current.start, a.start) {
		a.closeSecond(a.now)
	}
	a.throttling = throttling{}
	a.throttling.init()
	a.mask = 0
	a.load = loadUnknown
	a.idleGap = idleGap{}
	a.runTotals = Totals{}
	a.runExtremes = Extremes{}
	a.runClock = [clockBins]time.Duration{}
	a.clock = newClockHistogram()
	a.power = newPowerHistogram()
	a.temperature = newTemperatureHistogram()
	a.ring = newRing(a.config)
	a.begin(a.now)
}

func (a *Aggregator) accept(signal Signal, reading Reading) {
	state := &a.signals[signal]
	// Most readings repeat the previous one, which has already been checked.
	changed := reading.Value != state.Value || reading.Mask != state.Mask
	if changed && !signal.Plausible(reading) {
		state.Implausible++
		return
	}
	if changed && state.Supported {
		state.Changes++
		a.rates[signal].noteChange(a.now, reading.Interval)
	}
	if changed {
		switch signal {
		case SMClock:
			a.clockAt = a.clock.locate(reading.Value * 1e6)
		case Power:
			a.powerAt = a.power.locate(reading.Value)
		case Temperature:
			a.temperatureAt = a.temperature.locate(reading.Value)
		}
	}
	state.Reading, state.At, state.Supported = reading, a.now, true
	a.expiry[signal] = a.now + reading.Hold().Round(time.Millisecond)
	a.valid |= 1 << signal
}

// advance moves time on, and begins the run where Config.From says.
func (a *Aggregator) advance(to time.Duration) {
	if from := a.config.From; a.now < from && to >= from {
		a.creditUntil(from)
		a.beginAgain()
		// A sample that comes just then replaces the readings before they count.
		a.nextExpiry = from
	}
	a.creditUntil(to)
}

// creditUntil credits time in pieces, within each of which nothing changes.
func (a *Aggregator) creditUntil(to time.Duration) {
	for a.now < to {
		// A reading that runs out just as the next arrives leaves no gap, so
		// it expires only once time goes past that instant.
		if a.now >= a.nextExpiry {
			a.expire()
		}
		if a.valid&a.polled == 0 {
			a.noteUnobserved(period{a.now, to})
			a.moveTo(to)
			return
		}
		cause, lasts := a.throttling.charged(a.cause, a.mask)
		unchanged := min(to, a.nextExpiry, a.point.end(), a.now+min(lasts, to-a.now))
		awaitsEntries := a.now < a.entriesUntil
		if awaitsEntries {
			unchanged = min(unchanged, a.entriesUntil)
		}
		end := min(unchanged, a.current.start+time.Second)
		a.credit(end-a.now, cause)
		a.moveTo(end)
		if repeats := repeatedSeconds(end, unchanged); repeats > 0 && !awaitsEntries {
			a.creditRepeats(repeats, cause)
		}
	}
}

// creditRepeats credits many equal seconds at once, so that reading a slow log
// takes time for each row, and not for each second that it spans. The second
// after them is equal too, and its slot represents them all.
func (a *Aggregator) creditRepeats(repeats int, cause Cause) {
	d := time.Duration(repeats) * time.Second
	a.credit(d, cause)
	a.closeSecond(a.now + d)
	a.current.used = false
	a.now += d
	a.current = a.ring.open(a.now, repeats)
}

func (a *Aggregator) expire() {
	for signal := range NumSignals {
		if a.expiry[signal] <= a.now {
			a.valid &^= 1 << signal
		}
	}
	a.derive()
	// Losing the idle bit or utilisation can make the latest clock reading a busy one.
	a.noteExtremes()
}

func (a *Aggregator) moveTo(now time.Duration) {
	a.now = now
	if now >= a.current.start+time.Second {
		a.closeSecond(a.current.start + time.Second)
		a.current = a.ring.open(now.Truncate(time.Second), 0)
	}
	if now >= a.point.end() {
		a.point = a.timeline.at(now)
	}
}

// derive works out what the valid readings mean.
func (a *Aggregator) derive() {
	a.nextExpiry = forever
	for signal := range NumSignals {
		if a.valid.has(signal) {
			a.nextExpiry = min(a.nextExpiry, a.expiry[signal])
		}
	}

	previous := a.mask
	if !a.valid.has(Reasons) {
		a.mask, a.cause = 0, Unknown
	} else if a.mask = a.signals[Reasons].Mask; a.mask != previous || a.cause == Unknown {
		a.cause = CauseOf(a.mask)
	}
	if (a.mask&^previous)&ReasonIdle.Mask() != 0 {
		a.idleBitSince = a.now
	}
	if a.mask != previous {
		a.throttling.reasonsChanged(a.now, previous, a.mask, &a.current.totals)
	}
	if !a.valid.has(Reasons) {
		a.throttling.reasonsLost(&a.current.totals)
	}

	a.followUtilization()
	if load := a.currentLoad(); load != a.load {
		a.idleGap.loadChanged(a.now, a.load, load, &a.current.totals)
		a.load = load
	}
}
