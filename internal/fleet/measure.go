package fleet

import "time"

// measure gives a GPU the figures that need no peers.
func measure(usage *Usage, span time.Duration, options Options) *GPU {
	gpu := &GPU{
		Place: Place{
			Cluster:  usage.Cluster,
			Instance: usage.label("instance"),
			Index:    usage.label("gpu"),
			UUID:     usage.label("uuid"),
			Serial:   usage.label("serial"),
			BusID:    usage.label("pci_bus_id"),
		},
		Health:          usage.Health,
		Labels:          usage.Labels,
		Up:              usage.Up,
		Unjudged:        usage.whyUnjudged(span, options),
		ObservedSeconds: round(min(usage.ObservedSeconds, span.Seconds()), unitPlaces),
		LimitLowered:    usage.LimitLowered,
		Account:         accountOf([]*Usage{usage}, options.Price),
		Celsius:         usage.MaxCelsius,
		usage:           usage,
		node:            usage.node(),
		mhz:             usage.busyMHz(),
	}
	gpu.Conditions = append([]*Condition{}, gpu.Conditions...) // a list in JSON, even if empty
	if gpu.Verdict == "" {
		gpu.NoVerdict = notScraped
	}
	if usage.PowerMilliseconds > 0 {
		gpu.Watts = new(round(usage.WattMilliseconds/usage.PowerMilliseconds, unitPlaces))
	}
	if share, isKnown := usage.busyShare(); isKnown {
		gpu.BusyShare = new(round(min(share, 1), ratioPlaces))
	}
	if gpu.mhz > 0 {
		gpu.MHz = new(round(gpu.mhz, unitPlaces))
		gpu.ClockLost = usage.lostShares()
	}
	gpu.Capped = gpu.judged() && usage.isOnlyCapped(options.CappedShare)
	return gpu
}

// whyUnjudged is empty if the GPU can have a score.
func (u *Usage) whyUnjudged(span time.Duration, options Options) Unjudged {
	enoughSeconds := min(minObserved, span/2).Seconds()
	busyShare, _ := u.busyShare()
	switch {
	case u.NoInfo:
		return NoInfo
	case u.ObservedSeconds < enoughSeconds:
		return TooLittleData
	case u.lacksClock(enoughSeconds):
		return NoClock
	case u.busyKnownSeconds() < enoughSeconds:
		return TooLittleData
	case busyShare <= 0 || busyShare < options.MinBusyShare:
		return Idle
	default:
		return ""
	}
}

// lacksClock is true if a counter is missing, or if the clock was known for too little of the busy time.
func (u *Usage) lacksClock(enoughSeconds float64) bool {
	if u.BusySeconds == nil || u.BusyCycles == nil {
		return true
	}
	if share, _ := u.busyShare(); share <= 0 {
		return false // a GPU that was never busy needs no clock
	}
	return u.busyMHz() <= 0 || u.ClockSeconds < min(*u.BusySeconds, enoughSeconds)/2
}

// isOnlyCapped is true if a judged GPU was at its power cap for at least that share of its busy time, and if
// problems lowered its clock for less than that share of its scrapes.
func (u *Usage) isOnlyCapped(minShare float64) bool {
	// No counter has the busy time in which the throttle reasons were known, so it is estimated.
	busyWithReasons := *u.BusySeconds
	if u.ReasonsSeconds != nil {
		busyWithReasons *= min(*u.ReasonsSeconds/u.busyKnownSeconds(), 1)
	}
	isCapped := busyWithReasons > 0 && u.CappedSeconds/busyWithReasons >= minShare
	isSlowedByProblem := u.SlowedScrapes > 0 && u.SlowedScrapes >= minShare*u.Scrapes
	return isCapped && !isSlowedByProblem
}

func (u *Usage) busyShare() (share float64, isKnown bool) {
	if u.BusySeconds == nil || u.busyKnownSeconds() <= 0 {
		return 0, false
	}
	return *u.BusySeconds / u.busyKnownSeconds(), true
}

// busyKnownSeconds is the time in which it was known whether the GPU was busy.
// Either the throttle reasons or the utilisation can tell that. A GPU that lacks
// one of them may tell it by another signal.
func (u *Usage) busyKnownSeconds() float64 {
	if u.ReasonsSeconds == nil || u.UtilizationSeconds == nil {
		return u.ObservedSeconds
	}
	return max(*u.ReasonsSeconds, *u.UtilizationSeconds)
}

// busyMHz is the mean clock while busy, or 0 if it is not known.
func (u *Usage) busyMHz() float64 {
	if u.BusyCycles == nil || u.ClockSeconds <= 0 {
		return 0
	}
	return *u.BusyCycles / u.ClockSeconds / 1e6
}

// meanCelsius falls back on the peak, in case the series of the temperature is dropped.
func (u *Usage) meanCelsius() *float64 {
	if u.CelsiusCount == 0 {
		return u.MaxCelsius
	}
	return new(u.CelsiusSum / u.CelsiusCount)
}

// lostShareOfTime is the share of the observed time that was lost. Busy time in
// which the clock was not known is taken to be like the rest.
func (u *Usage) lostShareOfTime() float64 {
	seconds := 0.0
	for _, lost := range u.LostSeconds {
		seconds += lost
	}
	if u.BusySeconds != nil && u.ClockSeconds > 0 {
		seconds *= *u.BusySeconds / u.ClockSeconds
	}
	return seconds / u.ObservedSeconds
}

func (u *Usage) lostShares() map[string]float64 {
	shares := map[string]float64{}
	for cause, seconds := range u.LostSeconds {
		shares[cause] = round(seconds/u.ClockSeconds, ratioPlaces)
	}
	return shares
}
