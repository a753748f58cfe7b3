package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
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
	Span  *aggregate.Summary
	// lowUnderLoad tells that the span has an incident of a low clock whose cause was not recorded.
	lowUnderLoad bool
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

// busyShareOf goes by the driver's counter, unless that has far less than the bit.
func (f Figures) busyShareOf(cause aggregate.Cause) float64 {
	t := &f.Span.Totals
	if bit := share(t.ClockKnown[cause], f.explainedBusy()); bit >= throughout {
		return bit
	}
	return share(t.BusyByCause[cause], f.explainedBusy())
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
func referenceSeen(id *gpu.Identity, referenceMHz float64) bool {
	return id.MaxClockSeen && referenceMHz > 0 && referenceMHz == id.MaxSMClockMHz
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

// forgivenLoss is the most that a healthy GPU loses for no stated reason, given what
// that is for other kinds. A laptop states a maximum clock that it never reaches.
func forgivenLoss(usual float64, laptop bool, id *gpu.Identity, referenceMHz float64) float64 {
	if laptop && !id.MaxClockSeen && referenceMHz == id.MaxSMClockMHz {
		return max(usual, criteria.Get().LaptopBaselineLoss)
	}
	return usual
}

func (f Figures) forgiven(usual float64) float64 {
	return forgivenLoss(usual, isLaptop(f.State.Model), &f.State.Identity, f.State.ReferenceMHz)
}

// KnowsCauses tells whether the reasons for a low clock were recorded.
func (f Figures) KnowsCauses() bool {
	return f.Span.Totals.Known[aggregate.Reasons] > 0 &&
		(!f.State.PartialReasons || f.loss(aggregate.Unexplained) < f.forgiven(criteria.Get().MaxBaselineLoss))
}

// UnexplainedLoss tells that much clock was lost, and that the cause was not recorded.
func (f Figures) UnexplainedLoss() bool {
	return f.lowUnderLoad && !f.KnowsCauses() && f.WorkLostShare() >= f.forgiven(criteria.Get().MaxBaselineLoss)
}
