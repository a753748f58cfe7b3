package verdict

import (
	"cmp"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// throughout is the share of a time that counts as all of it.
	throughout = 0.9
	// enoughBusy is enough load to judge by, however long the run is.
	enoughBusy = 10 * time.Second
)

// Figures are the ratios of one span of one GPU. Each divides by the time in
// which its numerator was known, so a read that fails does not count as zero.
type Figures struct {
	State *store.GPUSnapshot
	Span  *history.Sum
}

// FiguresOf returns those of the time that the snapshot is about.
func FiguresOf(state *store.GPUSnapshot) Figures { return Figures{State: state, Span: &state.Span} }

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

// BusyShareOf is the share of busy time in which a cause held. It goes by the driver's counter, unless that has far less than the bit.
func (f Figures) BusyShareOf(cause aggregate.Cause) float64 {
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

// WorksAtLeast tells whether kernels ran for that share of busy time, or may have.
func (f Figures) WorksAtLeast(least float64) bool {
	t := &f.Span.Totals
	busy := t.Busy
	if t.Known[aggregate.Reasons] > 0 {
		// Without utilisation, the reasons alone make time count as busy.
		busy -= t.Observed - t.Utilization.Over
	}
	if t.Utilization.Over == 0 || busy <= 0 {
		return true
	}
	return t.Utilization.Sum/100 >= least*busy.Seconds()
}

// Loaded tells whether there was load to judge by. A desktop keeps a GPU busy at
// a few percent, which does not count.
func (f Figures) Loaded() bool {
	least := criteria.Get().MinBusyShare
	return (f.BusyShare() >= least || f.Span.Totals.Busy >= enoughBusy) && f.WorksAtLeast(least)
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

// LostTo is the share of the clock that a stated cause, or the lack of one, took in busy time.
func (f Figures) LostTo(cause aggregate.Cause) float64 {
	known := min(f.Span.Totals.BusySMClock.Over, f.explainedBusy())
	if known <= 0 {
		return 0
	}
	return f.Span.Totals.ClockLost[cause] / known.Seconds()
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

// forgiven is the share of the clock that a healthy GPU may lose for no stated reason.
func (f Figures) forgiven() float64 { return f.State.Card.Forgiven(criteria.Get().MaxBaselineLoss) }

// KnowsCauses tells whether the reasons for a low clock were recorded.
func (f Figures) KnowsCauses() bool {
	if f.Span.Totals.Known[aggregate.Reasons] == 0 {
		return false
	}
	return !f.State.PartialReasons || f.LostTo(aggregate.Unexplained) < f.forgiven()
}

// HasUnrecordedLoss tells that clock was lost while the reasons were not recorded, or only some of them.
func (f Figures) HasUnrecordedLoss() bool {
	least := min(diagnosis.NotableCost, criteria.Get().NotableLoss*f.Span.Totals.Observed.Seconds())
	lacksReasons := f.Span.Totals.Known[aggregate.Reasons] == 0 || f.State.PartialReasons
	return lacksReasons && f.Span.Account.UnknownClockLoss > least
}

// UnexplainedLoss tells that much clock was lost, and that the cause was not recorded.
func (f Figures) UnexplainedLoss() bool {
	return f.HasUnrecordedLoss() && !f.KnowsCauses() && f.WorkLostShare() >= f.forgiven()
}

// Capped tells that the power cap's flag was set for much of the load.
func (f Figures) Capped() bool {
	return f.Loaded() && f.BusyShareOf(aggregate.PowerCap) >= criteria.Get().CappedShare
}

// ReachesLimit tells that power came near the limit. Where that is not known, a heavy load is taken to.
func (f Figures) ReachesLimit() bool {
	byDefault, _ := f.State.Value(gpu.PowerDefaultLimit)
	limit := cmp.Or(f.Span.Extremes.PowerLimit.Min, byDefault)
	if peak := f.Span.Extremes.Power; peak.Valid && limit > 0 {
		return peak.Max >= criteria.Get().NearLimitRatio*limit
	}
	return f.WorksAtLeast(criteria.Get().MinLoadUtilization)
}

// SamplingInterval is the present time between two readings of the clock and its reasons.
func (f Figures) SamplingInterval() time.Duration {
	return max(f.State.Interval(gpu.SMClock), f.State.Interval(gpu.Reasons))
}
