package sampler

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// failingAfter is how long a signal may fail before it is tried only that often.
	failingAfter = time.Second
	// unsupportedRetry notices a signal that comes back, as when MIG is switched off.
	unsupportedRetry = 10 * time.Second
	forever          = time.Duration(math.MaxInt64)
)

// fastLoop reads the signals of one GPU.
type fastLoop struct {
	*worker
	device  gpu.Device
	gpu     *store.GPU
	sampled func() // called after each sample with a reading in it

	signals    [aggregate.NumSignals]signalPlan
	identifyAt time.Duration
	identified bool
	sample     aggregate.Sample
	// answeredUntil is when the GPU counts as down unless a reading comes.
	answeredUntil time.Duration
	lastErr       error
}

type signalPlan struct {
	// The signal was last read at the deadline readAt, and is due after period.
	readAt, period time.Duration
	notBefore      time.Duration
	failing        bool
	failingSince   time.Duration
}

// run samples until the GPU is down, or until the alarm stops and then returns nil.
func (f *fastLoop) run() error {
	f.signals, f.lastErr = [aggregate.NumSignals]signalPlan{}, nil
	f.identify()
	f.answeredUntil = f.clock.Now() + hangAfter

	var plan schedule
	var slot, missed int64
	for {
		stretch := f.stretch.Load()
		replanned := stretch != plan.stretch
		if replanned {
			plan, slot = f.replan(stretch)
		}
		end, hung, err := f.tick(plan, slot, uint64(missed))
		if err != nil {
			return err
		}
		if end >= f.identifyAt {
			f.identify()
			end = f.clock.Now()
		}

		next := max(plan.after(end), slot+1)
		missed, slot = next-slot-1, next
		if hung || replanned {
			missed = 0 // the GPU was down, or the slot belonged to the old schedule
		}
		if !f.alarm.wait(plan.deadline(slot)) {
			return nil
		}
	}
}

// replan returns the schedule for another stretch, and its slot that is nearest to now.
func (f *fastLoop) replan(stretch int64) (schedule, int64) {
	plan := schedule{tick: f.config.Interval, stretch: stretch}
	for signal := range f.signals {
		// Readings taken at a much faster pace would expire before their next turn.
		if p := &f.signals[signal]; p.period < plan.interval() {
			p.period = 0
		}
	}
	return plan, plan.after(f.clock.Now()+plan.interval()/2) - 1
}

// nextPeriod rounds what the budget allows up to whole samples.
func (f *fastLoop) nextPeriod(signal aggregate.Signal, interval time.Duration) time.Duration {
	period := max(f.periods[signal], time.Duration(f.signalPeriods[signal].Load()))
	return (period + interval - 1).Truncate(interval)
}

// identify reads the GPU's identity, and plans another try if part of it failed.
func (f *fastLoop) identify() {
	f.fastCall.start(f.clock.Now())
	identity, err := f.device.Identify()
	f.fastCall.stop()
	f.gpu.SetIdentity(identity)

	now := f.clock.Now()
	f.identifyAt = forever
	if err != nil {
		// Try again soon after the start, and rarely if it keeps failing.
		f.identifyAt = now + min(max(now, retryPeriod), 5*time.Minute)
		if f.logLimiter.allow(topic{kind: topicIdentity}, now, forever) {
			f.log.Warn("Could not read all of the GPU's identity; will try again", "err", err)
		}
	}
	if !f.identified {
		f.identified = true
		identity = f.gpu.Description().Identity
		f.log.Info("Found GPU", "uuid", identity.UUID, "model", identity.Model, "reference_mhz", f.gpu.Description().ReferenceMHz)
	}
}

// tick takes one sample. It returns when it ended, and whether a call hung.
func (f *fastLoop) tick(plan schedule, slot int64, missed uint64) (now time.Duration, hung bool, err error) {
	now = f.clock.Now()
	f.sample = aggregate.Sample{At: now}
	cost := store.Loop{Interval: plan.interval(), MissedTicks: missed, CollectorPeriod: time.Duration(f.collectorPeriod.Load())}
	var calls [aggregate.NumSignals]callTime
	answered, deadline := false, plan.deadline(slot)
	besideCollector := f.collecting(now)

	for _, signal := range f.polled {
		p := &f.signals[signal]
		if p.period > 0 && deadline < p.readAt+p.period || now < p.notBefore {
			continue
		}
		p.readAt, p.period = deadline, f.nextPeriod(signal, cost.Interval)

		start := now
		f.fastCall.start(start)
		reading, readErr := f.device.Read(signal)
		now = f.clock.Now()
		cost.Calls++
		calls[signal] = f.measure(&f.callEnds, start, now)
		cost.CallTime += calls[signal].total
		if hung = now-start >= hangAfter; hung {
			// Nobody knows when these readings were true.
			f.sample, calls, answered = aggregate.Sample{At: now}, [aggregate.NumSignals]callTime{}, false
			break
		}

		if readErr == nil {
			reading.Interval = p.period
			if signal == aggregate.Power {
				f.sample.Counters = f.device.ThrottleCounters()
			}
			answered = f.accept(signal, reading, now) || answered
		} else if err = f.reject(signal, readErr, now); err != nil {
			break
		}
	}
	f.fastCall.stop()

	if percent := f.activity.Swap(nil); percent != nil {
		f.sample.Set(aggregate.SMActivity, aggregate.Reading{Value: *percent, Interval: aggregate.SMActivity.Info().Period})
	}
	if answered {
		cost.Samples = 1
	}
	f.gpu.Add(&f.sample, cost)
	if !besideCollector && !f.collecting(now) {
		f.costs.addFast(&calls)
	}

	switch {
	case err != nil:
	case answered:
		if f.down.Load() {
			f.markUp()
		}
		f.sampled()
	case !hung && now > max(f.answeredUntil, f.heartbeat.awakeSince(now)+hangAfter):
		err = cmp.Or(f.lastErr, errors.New("no signal gives a plausible reading"))
	}
	return now, hung, err
}

// collecting reports whether a collector is at work on this GPU. A sample may
// then wait for it, and that time is already charged to the collector.
func (f *fastLoop) collecting(now time.Duration) bool {
	elapsed := f.slowCall.elapsed(now)
	return elapsed > 0 && elapsed < slowHangAfter
}

// accept reports whether the reading can be used.
func (f *fastLoop) accept(signal aggregate.Signal, reading aggregate.Reading, now time.Duration) bool {
	f.sample.Set(signal, reading)
	f.signals[signal].failing = false
	if signal.Plausible(reading) {
		f.answeredUntil = max(f.answeredUntil, now+max(reading.Hold(), hangAfter))
		return true
	}
	if f.logLimiter.allow(signalTopic(topicImplausible, signal), now, time.Hour) {
		f.log.Warn("Dropping readings outside the physical range; gpupulse_implausible_readings_total counts them",
			"signal", signal.String(), "value", max(reading.Value, float64(reading.Mask)))
	}
	return false
}

// reject deals with a failed read, and returns the error if the GPU is down.
func (f *fastLoop) reject(signal aggregate.Signal, err error, now time.Duration) error {
	p := &f.signals[signal]
	switch {
	case errors.Is(err, gpu.ErrNoData):
		return nil
	case errors.Is(err, gpu.ErrUnsupported):
		f.sample.Withdraw(signal)
		p.notBefore = now + unsupportedRetry
		if f.logLimiter.allow(signalTopic(topicUnsupported, signal), now, forever) {
			f.log.Info("This GPU does not report a signal; its metrics are left out", "signal", signal.String(), "err", err)
		}
		return nil
	}

	f.sample.Fail(signal)
	f.lastErr = err
	if errors.Is(err, gpu.ErrLost) {
		return err
	}
	if !p.failing {
		p.failing, p.failingSince = true, now
	}
	if now-p.failingSince >= failingAfter {
		p.notBefore = now + failingAfter
		// If no signal answers, the GPU is about to be logged as down instead.
		if f.answeredUntil > now+hangAfter/2 && f.logLimiter.allow(signalTopic(topicReadError, signal), now, time.Hour) {
			f.log.Warn("A signal keeps failing; trying it once a second", "signal", signal.String(), "err", err, "remedy", gpu.Remedy(err))
		}
	}
	return nil
}
