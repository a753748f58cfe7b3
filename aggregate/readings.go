package aggregate

import "time"

// acceptAll makes the sample's readings the latest ones.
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
			a.valid.remove(signal)
		}
	}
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
	state.Reading = reading
	state.At = a.now
	state.Supported = true
	a.expiry[signal] = a.now + reading.Hold().Round(time.Millisecond)
	a.valid.add(signal)
}

// expire drops the readings that have been valid for as long as they may.
func (a *Aggregator) expire() {
	for signal := range NumSignals {
		if a.expiry[signal] <= a.now {
			a.valid.remove(signal)
		}
	}
	a.derive()
	// Losing the idle bit or utilisation can make the latest clock reading a busy one.
	a.noteExtremes()
}

// derive works out what the valid readings mean.
func (a *Aggregator) derive() {
	a.nextExpiry = forever
	for signal := range NumSignals {
		if a.valid.has(signal) {
			a.nextExpiry = min(a.nextExpiry, a.expiry[signal])
		}
	}

	a.followReasons()
	a.followUtilization()
	if load := a.currentLoad(); load != a.load {
		a.idleGap.loadChanged(a.now, a.load, load, &a.current.totals)
		a.load = load
	}
}

func (a *Aggregator) followReasons() {
	if !a.valid.has(Reasons) {
		a.setMask(0)
		a.cause = Unknown
		a.throttling.reasonsLost(&a.current.totals)
		return
	}
	mask := a.signals[Reasons].Mask
	if mask != a.mask || a.cause == Unknown {
		a.cause = CauseOf(mask)
	}
	a.setMask(mask)
}

func (a *Aggregator) setMask(mask uint64) {
	if mask == a.mask {
		return
	}
	if ReasonIdle.isIn(mask) && !ReasonIdle.isIn(a.mask) {
		a.idleBitSince = a.now
	}
	a.throttling.reasonsChanged(a.now, a.mask, mask, &a.current.totals)
	a.mask = mask
}

func (a *Aggregator) followThrottling(counters *ThrottleCounters) {
	totals := &a.current.totals
	if counters.known != 0 {
		stepped := a.throttling.readCounters(a.now, counters, a.load == loadIdle, totals)
		if stepped {
			a.counterRate.noteChange(a.now, a.signals[Reasons].Interval)
		}
	}
	a.throttling.settle(a.now, totals)
}

// isObserving tells that a reading of any polled signal is valid.
func (a *Aggregator) isObserving() bool { return a.valid&a.polled != 0 }
