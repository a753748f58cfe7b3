package diagnosis

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// failing returns those of the readings that a condition needs that could not be read.
func (e *evidence) failing(row *Row) (failing []gpu.Reading) {
	// A source without throttle reasons can never tell these conditions. A signal
	// that it has never given either does not change that.
	reasons := &e.State.Signals[aggregate.Reasons]
	notMeasured := slices.Contains(row.needs, gpu.Reasons) && !e.everSampled(gpu.Reasons) && reasons.Errors+reasons.Implausible == 0

	for _, reading := range row.needs {
		// A condition of the present state needs only the latest value.
		pastMatters := row.overTime || !reading.Info().Measured()
		if (e.State.Failing[reading] || pastMatters && e.failedTooOften(reading)) && (!notMeasured || e.everSampled(reading)) {
			failing = append(failing, reading)
		}
	}
	return failing
}

func (e *evidence) everSampled(reading gpu.Reading) bool {
	return reading.Info().Kind == gpu.Sampled && e.State.Run.Totals.Known[reading.Info().Signal] > 0
}

// failedTooOften forgives a single failed read and a very small share of the
// span, unless the values around it were suspect.
func (e *evidence) failedTooOften(reading gpu.Reading) bool {
	failed := e.Span.Failed[reading]
	if failed == 0 {
		return false
	}
	failedShare := share(failed, e.Span.In(store.Always).Time)
	var suspect bool
	switch reading {
	case gpu.PowerLimit:
		suspect = e.Span.In(store.LimitLowered).Time+e.Span.In(store.CappedFarUnderLimit).Time+e.Span.In(store.FarOverLimit).Time > 0
	case gpu.PCIeWidth:
		suspect = e.Span.In(store.PCIeShort).Time > 0
	case gpu.MemoryClock:
		suspect = e.Span.In(store.MemoryClockLow).Time > 0
	}
	return reading.Info().Kind == gpu.Sampled && failedShare >= throughout || failedShare >= e.FailedReadShare && (suspect || failed > e.State.Interval(reading)*3/2)
}

func (e *evidence) unreadable(failing []gpu.Reading) *outcome {
	const advice = "A fault could be hidden. Look for Xid errors in dmesg, and see whether nvidia-smi -q shows errors too."
	if !e.State.Up {
		return nil // no_answer tells about this GPU
	}
	if last, _ := e.State.LastReading(); e.node.Now-last >= max(store.ShortWindow, 3*e.State.Loop.Interval) {
		return &outcome{
			Finding: Finding{"The latest reading is " + words.Duration(e.node.Now-last) + " old.", "See whether this process is being paused, or gets no CPU time."},
			since:   &last,
		}
	}
	if len(failing) == 0 {
		return nil
	}

	var names []string
	var longest time.Duration
	now := false
	for _, reading := range slices.Sorted(slices.Values(failing)) {
		if title := reading.Info().Title; !slices.Contains(names, title) {
			names = append(names, title)
		}
		longest, now = max(longest, e.Span.Failed[reading]), now || e.State.Failing[reading]
	}
	text := "The " + words.List(names) + " could not be read"
	if longest > 0 {
		text += " for " + words.Duration(longest) + " of " + words.Duration(e.Span.In(store.Always).Time)
	}
	if now {
		text += ", and the latest read failed too"
	}
	return &outcome{Finding: Finding{text + ".", advice}}
}
