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
	never = time.Duration(math.MaxInt64)
	// longestIdentifyRetry is the longest wait before an identity that failed is read again.
	longestIdentifyRetry = 5 * time.Minute
)

// fastLoop samples the signals of one GPU. Taking a sample must not allocate.
type fastLoop struct {
	worker *worker
	config *Config
	timing *timing
	device gpu.Device
	stored *store.GPU
	// startSlowLoops does nothing after its first call.
	startSlowLoops func()

	schedule schedule
	signals  []signalPlan
	// sample is the one that is being taken.
	sample aggregate.Sample
	// identifyAt is when the identity is read again.
	identifyAt time.Duration
	// downAt is when the GPU counts as down, unless a plausible reading comes first.
	downAt      time.Duration
	lastReadErr error
	// hasSampled is set by the first sample in which no call hung.
	hasSampled bool

	logFound, logIdentity rate.Sometimes
	logSignals            [aggregate.NumSignals]signalLog
}

func newFastLoop(w *worker, device gpu.Device, stored *store.GPU, startSlowLoops func()) *fastLoop {
	f := &fastLoop{
		worker:         w,
		config:         &w.sampler.config,
		timing:         w.timing,
		device:         device,
		stored:         stored,
		startSlowLoops: startSlowLoops,
	}
	for signal := range f.logSignals {
		f.logSignals[signal].implausible.Interval = time.Hour
		f.logSignals[signal].failing.Interval = time.Hour
	}
	return f
}

// run samples until the GPU is down, and returns why. It returns nil if ctx ends.
func (f *fastLoop) run(ctx context.Context) error {
	f.reset()
	f.identify()
	f.downAt = f.timing.now() + hangAfter

	timer := time.NewTimer(never)
	defer timer.Stop()
	var slot, missedSlots int64
	for {
		rescheduled := f.followBudget()
		if rescheduled {
			slot = f.schedule.nearestSlot(f.timing.now())
		}
		var reads signalReads
		if err := f.takeSample(&reads, slot, missedSlots); err != nil {
			return err
		}
		end := reads.end
		if end >= f.identifyAt {
			f.identify()
			end = f.timing.now()
		}

		// A loop that is late skips slots. It never catches up, which would flood the driver.
		next := max(f.schedule.slotAfter(end), slot+1)
		missedSlots = next - slot - 1
		if reads.hung || rescheduled {
			missedSlots = 0 // the GPU was down, or the sample was timed by the old schedule
		}
		slot = next
		timer.Reset(f.schedule.deadline(slot) - f.timing.now())
		select {
		case <-timer.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// reset forgets what the loop learnt before an outage.
func (f *fastLoop) reset() {
	f.schedule = schedule{}
	f.lastReadErr = nil
	f.signals = nil
	for signal := range aggregate.PolledSignals() {
		f.signals = append(f.signals, signalPlan{signal: signal, shortestPeriod: f.config.signalPeriod(signal)})
	}
}

// followBudget adopts the interval that the budget allows, and reports whether the schedule has changed.
func (f *fastLoop) followBudget() bool {
	ticksPerSample := f.worker.pace.ticksPerSample.Load()
	if ticksPerSample == f.schedule.ticksPerSample {
		return false
	}
	f.schedule = schedule{tick: f.config.Interval, ticksPerSample: ticksPerSample}
	for i := range f.signals {
		// A reading that was taken at a much faster pace would expire before its next turn, so it is due now.
		if plan := &f.signals[i]; plan.period < f.schedule.interval() {
			plan.period = 0
		}
	}
	return true
}

// identify reads the GPU's identity, and plans another try if part of it failed.
func (f *fastLoop) identify() {
	start := f.timing.now()
	f.worker.fastCall.start(start)
	identity, err := f.device.Identify()
	f.worker.fastCall.stop()
	f.stored.SetIdentity(identity)

	now := f.timing.now()
	f.timing.allCalls.record(start, now)
	f.identifyAt = never
	if err != nil {
		// The wait is as long as the process has run, so it doubles with each failure.
		wait := min(max(now, retryPeriod), longestIdentifyRetry)
		f.identifyAt = now + wait
		f.logIdentity.Do(func() { f.worker.log.Warn("Could not read all of the GPU's identity; will try again", "err", err) })
	}
	f.logFound.Do(func() {
		found := f.stored.Description()
		f.worker.log.Info("Found GPU", "uuid", found.UUID, "model", found.Model, "reference_mhz", found.ReferenceMHz)
	})
}

// takeSample reads the signals that are due in the slot, and gives them to the store.
// It returns an error if the GPU is down.
func (f *fastLoop) takeSample(reads *signalReads, slot, missedSlots int64) error {
	start := f.timing.now()
	f.sample = aggregate.Sample{At: start}
	beganBesideCollector := f.collectorAtWork(start)

	f.readSignals(reads, f.schedule.deadline(slot), start)
	f.addSMActivity()
	f.storeSample(reads, missedSlots)
	f.noteLateness(reads)
	// A call may have waited for a collector, and that time is already charged to the collector.
	if !beganBesideCollector && !f.collectorAtWork(reads.end) {
		f.worker.pace.costs.addSample(&reads.bySignal)
	}

	switch {
	case reads.lost != nil:
		f.startSlowLoops() // the health collector can still ask what a lost GPU needs
		return reads.lost
	case reads.answered:
		f.worker.status.answered()
		f.startSlowLoops()
		return nil
	case f.outOfTime(reads.end):
		return cmp.Or(f.lastReadErr, errors.New("no signal gives a plausible reading"))
	default:
		return nil
	}
}

// collectorAtWork reports whether a collector is reading this GPU. A collector that hangs does not count.
func (f *fastLoop) collectorAtWork(now time.Duration) bool {
	elapsed := f.worker.collectorCall.elapsed(now)
	return elapsed > 0 && elapsed < slowHangAfter
}

// addSMActivity adds what the activity collector has read since the previous sample.
func (f *fastLoop) addSMActivity() {
	if percent := f.worker.smActivity.Swap(nil); percent != nil {
		f.sample.Set(aggregate.SMActivity, aggregate.Reading{Value: *percent, Interval: aggregate.SMActivity.Info().Period})
	}
}

func (f *fastLoop) storeSample(reads *signalReads, missedSlots int64) {
	if reads.hung && !f.hasSampled {
		// The first call may only have waited its turn. An empty sample would show a GPU that has never answered.
		return
	}
	f.hasSampled = true
	work := store.Loop{
		Interval:        f.schedule.interval(),
		CollectorPeriod: f.worker.pace.slowedCollectorPeriod.load(),
		MissedTicks:     uint64(missedSlots),
		Calls:           reads.calls,
		CallTime:        reads.callTime,
	}
	if reads.answered {
		work.Samples = 1
	}
	f.stored.Add(&f.sample, work)
}

// noteLateness lets the watchdog see for how long no sample has come in time.
func (f *fastLoop) noteLateness(reads *signalReads) {
	late := &f.worker.lateSamples
	switch {
	case !reads.hung:
		late.stop()
	case !late.running():
		late.start(reads.end - hangAfter)
	}
}

// outOfTime reports whether the GPU has given no plausible reading for too long.
// After a pause of the process, the GPU gets the full time again.
func (f *fastLoop) outOfTime(now time.Duration) bool {
	return now > f.downAt && now > f.timing.awakeSince(now)+hangAfter
}
