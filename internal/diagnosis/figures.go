package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// throughout is the share of a time that counts as all of it.
	throughout = 0.9
	// enoughBusy is enough load to judge by, however long the run is.
	enoughBusy = 10 * time.Second
	// assumedDepth is the share of the clock that a cause is assumed to take
	// where no clock was recorded at all.
	assumedDepth = 0.2
	// unseenDepth is the same for episodes that were all too short for a clock
	// reading. Thermal and hardware slowdowns can cut the clock to a quarter.
	unseenDepth = 0.75
)

// Figures are the ratios of one span of one GPU. Each divides by the time in
// which its numerator was known, so a read that fails does not count as zero.
type Figures struct {
	State *store.State
	Span  *store.Span
}

func share(part, total time.Duration) float64 {
	if total <= 0 {
		return 0
	}
	return float64(part) / float64(total)
}

// Has tells whether the GPU gives the signal, or gave it in this span.
func (f Figures) Has(signal aggregate.Signal) bool {
	return f.State.Signals[signal].Supported || f.Span.Totals.Known[signal] > 0
}

// BusyShare is the share of time in which the GPU was busy.
func (f Figures) BusyShare() float64 {
	t := &f.Span.Totals
	known := max(t.Known[aggregate.Reasons], t.Known[aggregate.Utilization], t.Known[aggregate.SMActivity], t.Busy)
	return share(t.Busy, known)
}

// explainedBusy is the busy time in which the throttle reasons were known.
func (f Figures) explainedBusy() time.Duration {
	return f.Span.Totals.Busy - f.Span.Totals.BusyByCause[aggregate.Unknown]
}

func (f Figures) busyShareOf(cause aggregate.Cause) float64 {
	return share(f.Span.Totals.BusyByCause[cause], f.explainedBusy())
}

// ThrottledShare is the share of time with any kind of throttling, busy or not.
func (f Figures) ThrottledShare() float64 {
	var throttled time.Duration
	for _, d := range f.Span.Totals.Throttled {
		throttled += d
	}
	return min(share(throttled, f.Span.Totals.Known[aggregate.Reasons]), 1)
}

// utilizationOver is the share of d in which a kernel ran, where d includes all
// busy time. It is not known if utilisation was never read in that time.
func (f Figures) utilizationOver(d time.Duration) (float64, bool) {
	t := &f.Span.Totals
	if t.Known[aggregate.Reasons] > 0 {
		// Without utilisation, the reasons alone make time count as busy.
		d -= t.Observed - t.Utilization.Over
	}
	if t.Utilization.Over == 0 || d <= 0 {
		return 0, false
	}
	return min(t.Utilization.Sum/100/d.Seconds(), 1), true
}

// worksAtLeast tells whether kernels ran for that share of busy time, or may have.
func (f Figures) worksAtLeast(least float64) bool {
	utilization, known := f.utilizationOver(f.Span.Totals.Busy)
	return !known || utilization >= least
}

// Loaded tells whether there was load to judge by. A desktop keeps a GPU busy at
// a few percent, which does not count.
func (f Figures) Loaded() bool {
	least := criteria.Get().MinBusyShare
	return (f.BusyShare() >= least || f.Span.Totals.Busy >= enoughBusy) && f.worksAtLeast(least)
}

// MeanClock is the mean over busy time in MHz, or 0 if there was none.
func (f Figures) MeanClock() float64 {
	mean, _ := f.Span.Totals.BusySMClock.Mean()
	return mean
}

// CountsLoss tells whether clock lost is measured.
func (f Figures) CountsLoss() bool {
	return f.State.KnowsBusy && f.Span.Totals.Known[aggregate.SMClock] > 0 && f.State.ReferenceMHz > 0
}

// referenceSeen tells that the reference is only the highest clock in a log.
func (f Figures) referenceSeen() bool {
	return f.State.MaxClockSeen && f.State.ReferenceMHz > 0 && f.State.ReferenceMHz == f.State.MaxSMClockMHz
}

// loss is the share of the clock that these causes took in busy time. They must
// not include aggregate.Unknown.
func (f Figures) loss(causes ...aggregate.Cause) float64 {
	known := min(f.Span.Totals.BusySMClock.Over, f.explainedBusy())
	if known <= 0 {
		return 0
	}
	sum := 0.0
	for _, cause := range causes {
		sum += f.Span.Totals.ClockLost[cause]
	}
	return sum / known.Seconds()
}

// LostShare is the share of the clock that was lost in busy time.
func (f Figures) LostShare() float64 {
	t := &f.Span.Totals
	if t.BusySMClock.Over == 0 {
		return 0
	}
	sum := 0.0
	for _, lost := range t.ClockLost {
		sum += lost
	}
	return sum / t.BusySMClock.Over.Seconds()
}

// WorkLostShare is the share of the clock that was lost while kernels ran. Where
// utilisation was not measured, it is LostShare.
func (f Figures) WorkLostShare() float64 {
	t := &f.Span.Totals
	if t.Work <= 0 {
		return f.LostShare()
	}
	return min(t.WorkClockLost/t.Work, 1)
}

// unexplainedLossLimit is the most that a healthy GPU of this kind loses for no
// stated reason, given what the threshold is for other kinds. A laptop states a
// maximum clock that it never reaches.
func (f Figures) unexplainedLossLimit(usual float64) float64 {
	if isLaptop(f.State.Model) && !f.State.MaxClockSeen && f.State.ReferenceMHz == f.State.MaxSMClockMHz {
		return max(usual, criteria.Get().LaptopBaselineLoss)
	}
	return usual
}

// KnowsCauses tells whether the reasons for a low clock were recorded.
func (f Figures) KnowsCauses() bool {
	return f.Span.Totals.Known[aggregate.Reasons] > 0 &&
		(!f.State.PartialReasons || f.loss(aggregate.Unexplained) < f.unexplainedLossLimit(criteria.Get().MaxBaselineLoss))
}

// UnexplainedLoss tells that much clock was lost, and that the cause was not recorded.
func (f Figures) UnexplainedLoss() bool {
	return f.lostForNoKnownCause(criteria.Get().MaxBaselineLoss)
}

func (f Figures) lostForNoKnownCause(least float64) bool {
	least = f.unexplainedLossLimit(least)
	// A desktop's clock is low between jobs. That is no loss if it is high under load.
	underLoad, known := f.Span.In(store.Loaded).BusySMClock.Mean()
	return f.Loaded() && !f.KnowsCauses() && f.WorkLostShare() >= least && (!known || underLoad <= (1-least)*f.State.ReferenceMHz)
}

// seenShareOf is the share of busy time for which a fault's bits were set. Clock
// lost is charged by the bits. The fault's own time differs from that where it
// comes from the driver's counters, which also see between two refreshes.
func (f Figures) seenShareOf(fault aggregate.Cause) float64 {
	t := &f.Span.Totals
	software, hardware := t.ByReason[aggregate.ReasonSWThermal], t.ByReason[aggregate.ReasonHWThermal]
	brake, slowdown := t.ByReason[aggregate.ReasonHWPowerBrake], t.ByReason[aggregate.ReasonHWSlowdown]
	// Bits can overlap, so their times give only bounds.
	least, most := max(software, hardware), software+hardware
	switch fault {
	case aggregate.PowerBrake:
		least, most = brake-most, brake
	case aggregate.HWSlowdown:
		least, most = slowdown-brake-most, slowdown
	}
	return f.busyShareOf(fault) * share(min(max(t.Throttled[fault], least), most), t.Throttled[fault])
}

// baseline is what the GPU loses when it is free of faults. A cause is charged
// the whole gap to the reference, and a healthy GeForce has a gap of 11%.
func (f Figures) baseline() float64 {
	most := f.unexplainedLossLimit(criteria.Get().MaxBaselineLoss)
	// A glimpse is too short to show what the GPU does without the fault.
	if f.State.Loop.Samples == 1 || f.Span.Totals.Observed < time.Second {
		return most
	}
	free := 1 - f.seenShareOf(aggregate.Thermal) - f.seenShareOf(aggregate.PowerBrake) - f.seenShareOf(aggregate.HWSlowdown)
	if free < 1e-9 {
		return 0
	}
	lost := f.loss(aggregate.PowerCap, aggregate.SyncBoost, aggregate.Setting, aggregate.Other, aggregate.Unexplained)
	return min(lost/free, most)
}

// cost is the share of the clock that a fault took, beyond the baseline.
func (f Figures) cost(fault aggregate.Cause) float64 {
	t := &f.Span.Totals
	if !f.Loaded() && t.Busy < time.Second {
		return 0
	}
	all := f.busyShareOf(fault)
	if !f.CountsLoss() {
		depth, clock := assumedDepth, f.Span.Extremes.BusySMClock
		if clock.Max > 0 && all < throughout && t.UnseenTime[fault] == 0 {
			depth = 1 - clock.Min/clock.Max
		}
		return depth * all
	}

	// Episodes that only a counter showed have no clock reading. They are taken
	// to be as deep as those that were seen.
	seen := f.seenShareOf(fault)
	if seen <= 0 {
		return unseenDepth * all
	}
	return max(0, f.loss(fault)/seen-f.baseline()) * all
}
