package sampler

import (
	"context"
	"errors"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// slowJob is a gpu.Group, or the power ring.
type slowJob uint8

const (
	ringJob     = slowJob(gpu.NumGroups)
	numSlowJobs = ringJob + 1
)

func (job slowJob) period() time.Duration {
	if job == ringJob {
		return time.Second
	}
	return gpu.Group(job).Period()
}

// slowPeriod is the job's period, or a longer one if the budget asks for that.
func (w *worker) slowPeriod(job slowJob) time.Duration {
	return max(job.period(), time.Duration(w.slowPeriods[job].Load()))
}

func (w *worker) chargeSlow(job slowJob, start, end time.Duration) {
	w.callEnds.swap(start, end)
	w.costs.addSlow(job, w.measure(&w.slowEnds, start, end))
}

// slowLoop reads each enabled group at its period while the GPU is up.
func (w *worker) slowLoop(ctx context.Context, device gpu.Device, state *store.GPU, firstSample <-chan struct{}) {
	select {
	case <-ctx.Done():
		return
	case <-firstSample:
	}
	var read [gpu.NumGroups]bool
	var readAt [gpu.NumGroups]time.Duration
	for {
		for _, group := range w.config.Groups {
			now := w.clock.Now()
			if w.down.Load() {
				read[group] = false
			} else if !read[group] || now >= readAt[group]+w.slowPeriod(slowJob(group)) {
				read[group], readAt[group] = true, now.Truncate(time.Second)
				w.collect(device, state, group)
			}
		}
		w.collected.Store(true)
		w.settleIfRead()
		if !w.sleepToNext(ctx, time.Second) {
			return
		}
	}
}

func (w *worker) collect(device gpu.Device, state *store.GPU, group gpu.Group) {
	start := w.clock.Now()
	w.slowCall.start(start)
	telemetry, err := device.Collect(group)
	w.slowCall.stop()
	end := w.clock.Now()
	w.chargeSlow(slowJob(group), start+telemetry.Waited, end)

	state.Record(w.clock.Now(), group, telemetry, err)
	if percent, ok := smActivity(telemetry); ok {
		w.activity.Store(&percent)
	}
	// The sampling loop reports a GPU that is lost.
	if err != nil && !errors.Is(err, gpu.ErrLost) && w.logLimiter.allow(topic{topicGroup, uint64(group)}, end, time.Hour) {
		w.log.Warn("Collector failed; serving what it could read", "collector", group.String(), "err", err, "remedy", gpu.Remedy(err))
	}
}

// smActivity returns the value for the whole GPU, or else the mean of its MIG instances.
func smActivity(telemetry gpu.Telemetry) (percent float64, ok bool) {
	var sum, instances float64
	for _, m := range telemetry.Measures {
		switch m.Reading {
		case gpu.SMActive:
			return 100 * min(m.Value, 1), true
		case gpu.MIGSMActive:
			sum += min(m.Value, 1)
			instances++
		}
	}
	return 100 * sum / instances, instances > 0
}

// xidLoop is separate from the slow loop, and goes on while the GPU is down,
// because the Xids that matter most come when other calls fail or hang.
func (w *worker) xidLoop(ctx context.Context, device gpu.Device, state *store.GPU) {
	for {
		w.xidCall.start(w.clock.Now())
		codes, err := device.Xids()
		w.xidCall.stop()
		now := w.clock.Now()
		for _, code := range codes {
			state.CountXid(w.clock.Now(), code)
			if w.logLimiter.allow(topic{topicXid, code}, now, time.Minute) {
				w.log.Warn("Xid error", "xid", code, "remedy", "dmesg has the details, and NVIDIA's Xid catalog the meaning.")
			}
		}
		state.SetXidError(w.clock.Now(), err)
		w.xidsRead.Store(true)
		w.settleIfRead()
		if err != nil && !w.down.Load() && w.logLimiter.allow(topic{kind: topicXidError}, now, forever) {
			w.log.Warn("Xid errors are not being counted", "err", err, "remedy", gpu.Remedy(err))
		}
		if !w.sleepToNext(ctx, time.Second) {
			return
		}
	}
}
