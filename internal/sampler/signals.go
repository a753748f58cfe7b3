package sampler

import (
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// failingAfter is how long a signal may fail before the loop tries it less often.
	failingAfter = time.Second
	// failingRetry is how often such a signal is tried.
	failingRetry = time.Second
	// unsupportedRetry is how often a source that the GPU lacks is tried. It can come back, as when MIG is switched off.
	unsupportedRetry = 10 * time.Second
)

// signalPlan says when the fast loop reads a signal next.
type signalPlan struct {
	signal aggregate.Signal
	// shortestPeriod is the period while calls are quick.
	shortestPeriod time.Duration
	// readAt is the deadline of the sample that last read the signal.
	readAt time.Duration
	// period is the time from readAt to the next read. Zero means that the signal is due now.
	period time.Duration
	// notBefore holds back a signal that is unsupported or keeps failing.
	notBefore    time.Duration
	failing      bool
	failingSince time.Duration
}

func (p *signalPlan) due(deadline, now time.Duration) bool {
	if now < p.notBefore {
		return false
	}
	return p.period == 0 || deadline >= p.readAt+p.period
}

// signalLog limits how often each kind of trouble with a signal is logged.
type signalLog struct{ unsupported, implausible, failing rate.Sometimes }

// signalReads is how the driver calls of one sample went.
type signalReads struct {
	// end is when the last call returned.
	end time.Duration
	// calls and callTime count every call, for the exporter's own metrics.
	calls    uint64
	callTime time.Duration
	// bySignal is what the budget learns. It is empty if a call hung.
	bySignal [aggregate.NumSignals]callTime

	// answered means that the sample has a plausible reading.
	answered bool
	// hung means that a call took so long that the sample was dropped.
	hung bool
	// lost is the error of a call that found the GPU lost.
	lost error
}

// readSignals puts the signals that are due at the deadline into the sample.
func (f *fastLoop) readSignals(reads *signalReads, deadline, start time.Duration) {
	reads.end = start
	for i := range f.signals {
		plan := &f.signals[i]
		if !plan.due(deadline, reads.end) {
			continue
		}
		plan.readAt = deadline
		plan.period = f.allowedPeriod(plan)
		f.readSignal(reads, plan)
		if reads.hung || reads.lost != nil {
			break
		}
	}
	f.worker.fastCall.stop()
}

// allowedPeriod rounds the period that the budget allows up to whole samples.
func (f *fastLoop) allowedPeriod(plan *signalPlan) time.Duration {
	period := max(plan.shortestPeriod, f.worker.pace.signalPeriods[plan.signal].load())
	interval := f.schedule.interval()
	return (period + interval - 1).Truncate(interval)
}

func (f *fastLoop) readSignal(reads *signalReads, plan *signalPlan) {
	// The end of one call is the start of the next, which saves a reading of the clock.
	start := reads.end
	f.worker.fastCall.start(start)
	reading, err := f.device.Read(plan.signal)
	end := f.timing.now()

	cost := f.timing.measure(&f.timing.allCalls, start, end)
	reads.end = end
	reads.calls++
	reads.callTime += cost.total
	reads.bySignal[plan.signal] = cost

	switch {
	case end-start >= hangAfter:
		f.dropSample(reads)
	case err == nil:
		f.addReading(reads, plan, reading)
	case errors.Is(err, gpu.ErrUnsupported):
		f.withdrawSignal(plan, err, end)
	default:
		f.failSignal(reads, plan, err)
	}
}

// dropSample empties the sample after a call has hung, because nobody knows when its readings were true.
func (f *fastLoop) dropSample(reads *signalReads) {
	f.sample = aggregate.Sample{At: reads.end}
	f.downAt = reads.end + hangAfter
	reads.hung = true
	reads.answered = false
	clear(reads.bySignal[:])
}

// addReading adds even an implausible reading to the sample, so that the store counts it.
func (f *fastLoop) addReading(reads *signalReads, plan *signalPlan, reading aggregate.Reading) {
	plan.failing = false
	reading.Interval = plan.period
	f.sample.Set(plan.signal, reading)
	if plan.signal == aggregate.Power {
		f.sample.Counters = f.device.ThrottleCounters()
	}
	if plan.signal.Plausible(reading) {
		reads.answered = true
		f.downAt = max(f.downAt, reads.end+max(reading.Hold(), hangAfter))
		return
	}
	f.logSignals[plan.signal].implausible.Do(func() {
		value := reading.Value
		if plan.signal == aggregate.Reasons {
			value = float64(reading.Mask)
		}
		f.worker.log.Warn("Dropping readings outside the physical range; gpupulse_implausible_readings_total counts them",
			"signal", plan.signal.String(), "value", value)
	})
}

// withdrawSignal deals with a signal that the GPU does not offer.
func (f *fastLoop) withdrawSignal(plan *signalPlan, err error, now time.Duration) {
	f.sample.Withdraw(plan.signal)
	plan.notBefore = now + unsupportedRetry
	f.logSignals[plan.signal].unsupported.Do(func() {
		f.worker.log.Info("This GPU does not report a signal; its metrics are left out", "signal", plan.signal.String(), "err", err)
	})
}

// failSignal deals with a read that has failed.
func (f *fastLoop) failSignal(reads *signalReads, plan *signalPlan, err error) {
	now := reads.end
	f.sample.Fail(plan.signal)
	f.lastReadErr = err
	if errors.Is(err, gpu.ErrLost) {
		reads.lost = err
		return
	}
	if !plan.failing {
		plan.failing = true
		plan.failingSince = now
	}
	if now-plan.failingSince < failingAfter {
		return
	}
	plan.notBefore = now + failingRetry
	// If no signal answers, the GPU is about to be logged as down instead.
	othersAnswer := f.downAt > now+hangAfter/2
	if othersAnswer {
		f.logSignals[plan.signal].failing.Do(func() {
			f.worker.log.Warn("A signal keeps failing; trying it once a second", "signal", plan.signal.String(), "err", err, "remedy", gpu.Remedy(err))
		})
	}
}
