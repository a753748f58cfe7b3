package sampler

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"golang.org/x/time/rate"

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
	worker *worker
	config *Config
	timing *timing
	device gpu.Device
	gpu    *store.GPU
	// sampled is called after each sample that has a reading in it, or that shows the GPU to be lost.
	sampled func()

	signals    []signalPlan
	identifyAt time.Duration
	sample     aggregate.Sample
	// answeredUntil is when the GPU counts as down unless a reading comes.
	answeredUntil time.Duration
	lastErr       error
	// ticked is set by the first tick in which no call hung.
	ticked bool

	logFound, logIdentity rate.Sometimes
	logSignals            [aggregate.NumSignals]struct{ unsupported, implausible, failing rate.Sometimes }
}

type signalPlan struct {
	signal aggregate.Signal
	// shortest is the period while calls are quick.
	shortest time.Duration
	// The signal was last read at the deadline readAt, and is due after period.
	readAt, period time.Duration
	notBefore      time.Duration
	failing        bool
	failingSince   time.Duration
}

// run samples until the GPU is down, or until ctx ends and then returns nil.
func (f *fastLoop) run(ctx context.Context) error {
	f.signals, f.lastErr = nil, nil
	for signal := range aggregate.PolledSignals() {
		f.signals = append(f.signals, signalPlan{signal: signal, shortest: f.config.period(signal)})
		f.logSignals[signal].implausible.Interval, f.logSignals[signal].failing.Interval = time.Hour, time.Hour
	}
	f.identify()
	f.answeredUntil = f.timing.Now() + hangAfter

	// All GPUs have the same deadlines, so the runtime wakes up once for all their timers.
	timer := time.NewTimer(forever)
	defer timer.Stop()
	var plan schedule
	var slot, missed int64
	for {
		stretch := f.worker.pace.stretch.Load()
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
			end = f.timing.Now()
		}

		next := max(plan.after(end), slot+1)
		missed, slot = next-slot-1, next
		if hung || replanned {
			missed = 0 // the GPU was down, or the slot belonged to the old schedule
		}
		timer.Reset(plan.deadline(slot) - f.timing.Now())
		select {
		case <-timer.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// replan returns the schedule for another stretch, and its slot that is nearest to now.
func (f *fastLoop) replan(stretch int64) (schedule, int64) {
	plan := schedule{tick: f.config.Interval, stretch: stretch}
	for i := range f.signals {
		// Readings taken at a much faster pace would expire before their next turn.
		if p := &f.signals[i]; p.period < plan.interval() {
			p.period = 0
		}
	}
	return plan, plan.after(f.timing.Now()+plan.interval()/2) - 1
}

// nextPeriod rounds what the budget allows up to whole samples.
func (f *fastLoop) nextPeriod(p *signalPlan, interval time.Duration) time.Duration {
	period := max(p.shortest, time.Duration(f.worker.pace.signalPeriods[p.signal].Load()))
	return (period + interval - 1).Truncate(interval)
}

// identify reads the GPU's identity, and plans another try if part of it failed.
func (f *fastLoop) identify() {
	start := f.timing.Now()
	f.worker.fastCall.start(start)
	identity, err := f.device.Identify()
	f.worker.fastCall.stop()
	f.gpu.SetIdentity(identity)

	now := f.timing.Now()
	f.timing.allEnds.swap(start, now)
	f.identifyAt = forever
	if err != nil {
		// Try again soon after the start, and rarely if it keeps failing.
		f.identifyAt = now + min(max(now, retryPeriod), 5*time.Minute)
		f.logIdentity.Do(func() { f.worker.log.Warn("Could not read all of the GPU's identity; will try again", "err", err) })
	}
	f.logFound.Do(func() {
		found := f.gpu.Description()
		f.worker.log.Info("Found GPU", "uuid", found.UUID, "model", found.Model, "reference_mhz", found.ReferenceMHz)
	})
}

// tick takes one sample. It returns when it ended, and whether a call hung.
func (f *fastLoop) tick(plan schedule, slot int64, missed uint64) (now time.Duration, hung bool, err error) {
	now = f.timing.Now()
	f.sample = aggregate.Sample{At: now}
	cost := store.Loop{Interval: plan.interval(), MissedTicks: missed, CollectorPeriod: time.Duration(f.worker.pace.collectorPeriod.Load())}
	var calls [aggregate.NumSignals]callTime
	answered, deadline := false, plan.deadline(slot)
	besideCollector := f.collecting(now)

	for i := range f.signals {
		p, signal := &f.signals[i], f.signals[i].signal
		if p.period > 0 && deadline < p.readAt+p.period || now < p.notBefore {
			continue
		}
		p.readAt, p.period = deadline, f.nextPeriod(p, cost.Interval)

		start := now
		f.worker.fastCall.start(start)
		reading, readErr := f.device.Read(signal)
		now = f.timing.Now()
		cost.Calls++
		calls[signal] = f.timing.measure(&f.timing.allEnds, start, now)
		cost.CallTime += calls[signal].total
		hung = now-start >= hangAfter
		if hung {
			// Nobody knows when these readings were true.
			f.sample, calls, answered = aggregate.Sample{At: now}, [aggregate.NumSignals]callTime{}, false
			f.answeredUntil = now + hangAfter
			break
		}

		if readErr == nil {
			answered = f.accept(p, reading, now) || answered
			continue
		}
		f.reject(p, readErr, now)
		if errors.Is(readErr, gpu.ErrLost) {
			err = readErr
			break
		}
	}
	f.worker.fastCall.stop()

	if percent := f.worker.activity.Swap(nil); percent != nil {
		f.sample.Set(aggregate.SMActivity, aggregate.Reading{Value: *percent, Interval: aggregate.SMActivity.Info().Period})
	}
	if answered {
		cost.Samples = 1
	}
	// A GPU whose first call only waited its turn must not be shown as one that has never answered.
	f.ticked = f.ticked || !hung
	if f.ticked {
		f.gpu.Add(&f.sample, cost)
	}
	if !hung {
		f.worker.onlyLateAnswers.stop()
	} else if f.worker.onlyLateAnswers.elapsed(now) == 0 {
		f.worker.onlyLateAnswers.start(now - hangAfter)
	}
	if !besideCollector && !f.collecting(now) {
		f.worker.pace.costs.addFast(&calls)
	}

	switch {
	case err != nil:
		f.sampled() // so that the slow loop can ask what the GPU needs
	case answered:
		f.worker.status.answered()
		f.sampled()
	case now > max(f.answeredUntil, f.timing.awakeSince(now)+hangAfter):
		err = cmp.Or(f.lastErr, errors.New("no signal gives a plausible reading"))
	}
	return now, hung, err
}

// collecting reports whether a collector is at work on this GPU. A sample may
// then wait for it, and that time is already charged to the collector.
func (f *fastLoop) collecting(now time.Duration) bool {
	elapsed := f.worker.slowCall.elapsed(now)
	return elapsed > 0 && elapsed < slowHangAfter
}

// accept reports whether the reading can be used.
func (f *fastLoop) accept(p *signalPlan, reading aggregate.Reading, now time.Duration) bool {
	reading.Interval, p.failing = p.period, false
	f.sample.Set(p.signal, reading)
	if p.signal == aggregate.Power {
		f.sample.Counters = f.device.ThrottleCounters()
	}
	if p.signal.Plausible(reading) {
		f.answeredUntil = max(f.answeredUntil, now+max(reading.Hold(), hangAfter))
		return true
	}
	f.logSignals[p.signal].implausible.Do(func() {
		f.worker.log.Warn("Dropping readings outside the physical range; gpupulse_implausible_readings_total counts them",
			"signal", p.signal.String(), "value", max(reading.Value, float64(reading.Mask)))
	})
	return false
}

// reject deals with a failed read.
func (f *fastLoop) reject(p *signalPlan, err error, now time.Duration) {
	if errors.Is(err, gpu.ErrUnsupported) {
		f.sample.Withdraw(p.signal)
		p.notBefore = now + unsupportedRetry
		f.logSignals[p.signal].unsupported.Do(func() {
			f.worker.log.Info("This GPU does not report a signal; its metrics are left out", "signal", p.signal.String(), "err", err)
		})
		return
	}

	f.sample.Fail(p.signal)
	f.lastErr = err
	if !p.failing {
		p.failing, p.failingSince = true, now
	}
	if now-p.failingSince < failingAfter || errors.Is(err, gpu.ErrLost) {
		return
	}
	p.notBefore = now + failingAfter
	// If no signal answers, the GPU is about to be logged as down instead.
	if f.answeredUntil > now+hangAfter/2 {
		f.logSignals[p.signal].failing.Do(func() {
			f.worker.log.Warn("A signal keeps failing; trying it once a second", "signal", p.signal.String(), "err", err, "remedy", gpu.Remedy(err))
		})
	}
}
