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

	// start is when the run began, and now is how far time has been credited.
	start, now time.Duration

	// signals has the latest reading of each signal, and expiry says until when each is valid.
	signals    [NumSignals]SignalState
	expiry     [NumSignals]time.Duration
	nextExpiry time.Duration
	// valid has the signals whose latest reading has not expired.
	valid signalSet

	// These follow from the valid readings.
	mask uint64
	// cause goes by the bits of mask alone, and ignores the driver's counters.
	cause        Cause
	load         load
	throttling   throttling
	idleGap      idleGap
	idleBitSince time.Duration
	// These say where the latest readings fall in their histograms.
	clockAt, powerAt, temperatureAt position

	powerLimit        Range
	defaultPowerLimit float64
	// utilizationAgreedAt is when power last did not contradict utilisation.
	utilizationAgreedAt time.Duration
	utilizationStuck    bool

	// powerUntil is how far power has been credited.
	powerUntil time.Duration
	// Before entriesUntil, power comes from AddPower and not from readings.
	entriesUntil time.Duration
	// member is nil unless the GPU has joined a NodePower.
	member          *nodeMember
	powerResolution time.Duration
	// unobserved has the latest times without a reading, in which entries do not count.
	unobserved []gap
	// lateEnergy has been credited to earlier seconds during the current one.
	lateEnergy Integral

	// These estimate how often each signal, the throttle counters and the power entries refresh.
	rates                  [NumSignals]refreshRate
	counterRate, entryRate refreshRate

	// Time is credited to the current second, which joins the run when it ends.
	// It is nil before the first sample.
	current *second
	work    workEstimate
	ring    *ring
	// ended has the seconds that TakeSeconds has not taken yet.
	ended []Second

	runTotals      Totals
	runExtremes    Extremes
	runBusyByClock [clockBins]time.Duration
	// timeline is the chart of the run, and point is its latest point.
	timeline timeline
	point    *Point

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
	a.acceptAll(sample)
	hasNews := sample.read != 0 || sample.unsupported != 0
	if hasNews {
		a.derive()
	}
	if a.valid.has(Reasons) {
		a.followThrottling(&sample.Counters)
	}
	if hasNews {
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
	a.runBusyByClock = [clockBins]time.Duration{}
	a.clock = newClockHistogram()
	a.power = newPowerHistogram()
	a.temperature = newTemperatureHistogram()
	a.ring = newRing(a.config)
	a.begin(a.now)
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
		if !a.isObserving() {
			a.noteUnobserved(gap{from: a.now, to: to})
			a.moveTo(to)
			return
		}
		cause, lasts := a.throttling.charged(a.cause, a.mask)
		causeUntil := a.now + min(lasts, to-a.now)
		unchanged := min(causeUntil, a.nextExpiry, a.point.end())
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
