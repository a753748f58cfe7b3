package fleet

import (
	"cmp"
	"time"
)

// measure gives a GPU the figures that need no peers.
func measure(u *Usage, span time.Duration, rules Rules) *GPU {
	g := &GPU{
		Place: Place{
			Cluster: u.Cluster, Instance: u.label("instance"), Index: u.label("gpu"), UUID: u.label("uuid"),
			Serial: u.label("serial"), BusID: u.label("pci_bus_id"),
		},
		Health: u.Health, Labels: u.Labels, Up: u.Up,
		ObservedSeconds: round(min(u.ObservedSeconds, span.Seconds()), unitPlaces),
		LimitLowered:    u.LimitLowered,
		Account:         accountOf([]*Usage{u}, rules.Price),
		Celsius:         u.MaxCelsius,
		usage:           u,
		node:            u.node(),
		mhz:             u.busyMHz(),
	}
	g.Conditions = append([]*Condition{}, g.Conditions...) // a list in JSON, even if empty
	if g.Verdict == "" {
		g.NoVerdict = notScraped
	}
	if u.PowerMilliseconds > 0 {
		g.Watts = new(round(u.WattMilliseconds/u.PowerMilliseconds, unitPlaces))
	}
	busy, busyKnown := 0.0, u.busyKnownSeconds()
	if u.BusySeconds != nil && busyKnown > 0 {
		busy = *u.BusySeconds
		g.BusyShare = new(round(min(busy/busyKnown, 1), ratioPlaces))
	}
	if g.mhz > 0 {
		g.MHz, g.ClockLost = new(round(g.mhz, unitPlaces)), u.lostShares()
	}

	enough := min(minObserved, span/2).Seconds()
	switch {
	case u.NoInfo:
		g.Unjudged = NoInfo
	case u.ObservedSeconds < enough:
		g.Unjudged = TooLittleData
	case u.BusySeconds == nil || u.BusyCycles == nil || busy > 0 && (g.MHz == nil || u.ClockSeconds < min(busy, enough)/2):
		g.Unjudged = NoClock
	case busyKnown < enough:
		g.Unjudged = TooLittleData
	case busy <= 0 || busy/busyKnown < rules.MinBusyShare:
		g.Unjudged = Idle
	default:
		// No counter has the busy time in which the reasons were known, so it is estimated.
		withReasons := busy * min(*cmp.Or(u.ReasonsSeconds, &busyKnown)/busyKnown, 1)
		g.Capped = withReasons > 0 && u.CappedSeconds/withReasons >= rules.CappedShare && (u.SlowedScrapes == 0 || u.SlowedScrapes < rules.CappedShare*u.Scrapes)
	}
	return g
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
