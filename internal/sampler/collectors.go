package sampler

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// collectorLoop reads each collector that is switched on, at the period that the budget allows.
type collectorLoop struct {
	worker *worker
	device gpu.Device
	stored *store.GPU

	groups [gpu.NumGroups]groupPlan
	// askLostGPUAt is the earliest time at which a lost GPU is asked for its health again.
	askLostGPUAt time.Duration
}

// groupPlan says when a collector was last read.
type groupPlan struct {
	// hasRead is cleared by an outage, so that the collector is read as soon as the GPU is back.
	hasRead    bool
	readAt     time.Duration
	logFailure rate.Sometimes
}

func newCollectorLoop(w *worker, device gpu.Device, stored *store.GPU) *collectorLoop {
	l := &collectorLoop{worker: w, device: device, stored: stored}
	for group := range l.groups {
		l.groups[group].logFailure.Interval = time.Hour
	}
	return l
}

func (l *collectorLoop) run(ctx context.Context) {
	l.round()
	l.worker.status.firstRoundDone()
	for l.worker.timing.sleepToNext(ctx, time.Second) {
		l.round()
	}
	// A check ends with its job. A fault that ended the job may be newer than the last round.
	if l.worker.readsHealth() && !l.worker.status.is(silent) {
		_ = l.collect(gpu.GroupHealth) // the store has the error
	}
}

func (l *collectorLoop) round() {
	for _, group := range l.worker.sampler.config.Groups {
		if !l.worker.status.down() {
			l.collectIfDue(group)
			continue
		}
		l.groups[group].hasRead = false
		if group == gpu.GroupHealth {
			l.askLostGPU()
		}
	}
}

func (l *collectorLoop) collectIfDue(group gpu.Group) {
	plan := &l.groups[group]
	now := l.worker.timing.now()
	if plan.hasRead && now < plan.readAt+l.worker.pace.slowJobPeriod(slowJob(group)) {
		return
	}
	plan.hasRead = true
	// The loop wakes on whole seconds. Counting from a later instant would add a second to each period.
	plan.readAt = now.Truncate(time.Second)

	err := l.collect(group)
	if err == nil || errors.Is(err, gpu.ErrLost) {
		return // the fast loop reports a GPU that is lost
	}
	plan.logFailure.Do(func() {
		l.worker.log.Warn("Collector failed; serving what it could read", "collector", group.String(), "err", err, "remedy", gpu.Remedy(err))
	})
}

// askLostGPU reads the health of a lost GPU, because the driver may still tell what
// recovery it needs. A silent GPU is not asked, since that call would hang too.
func (l *collectorLoop) askLostGPU() {
	now := l.worker.timing.now()
	if l.worker.status.is(lost) && now >= l.askLostGPUAt {
		l.askLostGPUAt = now + gpu.GroupHealth.Period()
		_ = l.collect(gpu.GroupHealth) // most of its calls must fail
	}
}

func (l *collectorLoop) collect(group gpu.Group) error {
	w := l.worker
	start := w.timing.now()
	w.collectorCall.start(start)
	telemetry, err := l.device.Collect(group)
	w.collectorCall.stop()
	end := w.timing.now()
	w.chargeSlowJob(slowJob(group), start+telemetry.Waited, end)

	l.stored.Record(end, group, telemetry, err)
	if percent, ok := smActivityOf(telemetry); ok {
		w.smActivity.Store(&percent)
	}
	return err
}

// smActivityOf returns the value for the whole GPU, or else the mean of its MIG instances.
func smActivityOf(telemetry gpu.Telemetry) (percent float64, ok bool) {
	var sum, instances float64
	for _, measure := range telemetry.Measures {
		switch measure.Reading {
		case gpu.SMActive:
			return 100 * min(measure.Value, 1), true
		case gpu.MIGSMActive:
			sum += min(measure.Value, 1)
			instances++
		}
	}
	if instances == 0 {
		return 0, false
	}
	return 100 * sum / instances, true
}
