package sampler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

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

func (w *worker) chargeSlow(job slowJob, start, end time.Duration) {
	w.timing.allEnds.swap(start, end)
	w.pace.costs.addSlow(job, w.timing.measure(&w.timing.slowEnds, start, end))
}

// slowLoop reads each enabled group at its period while the GPU is up.
func (w *worker) slowLoop(ctx context.Context, device gpu.Device, g *store.GPU) {
	var groups [gpu.NumGroups]struct {
		read       bool
		readAt     time.Duration
		logFailure rate.Sometimes
	}
	firstRoundDone := sync.OnceFunc(w.status.firstRoundDone)
	askedWhileLost := -time.Hour
	for running := true; running; running = w.timing.sleepToNext(ctx, time.Second) {
		for _, group := range w.sampler.config.Groups {
			last, now := &groups[group], w.timing.Now()
			if w.status.down() {
				// The driver may still tell what a lost GPU needs. A call to one that hangs would only hang too.
				if group == gpu.GroupHealth && w.status.is(lost) && now >= askedWhileLost+group.Period() {
					askedWhileLost = now
					_ = w.collect(device, g, group) // most of it must fail
				}
				last.read = false
				continue
			}
			if last.read && now < last.readAt+w.pace.slowPeriod(slowJob(group)) {
				continue
			}
			last.read, last.readAt, last.logFailure.Interval = true, now.Truncate(time.Second), time.Hour
			// The sampling loop reports a GPU that is lost.
			if err := w.collect(device, g, group); err != nil && !errors.Is(err, gpu.ErrLost) {
				last.logFailure.Do(func() {
					w.log.Warn("Collector failed; serving what it could read", "collector", group.String(), "err", err, "remedy", gpu.Remedy(err))
				})
			}
		}
		firstRoundDone()
	}
	// The fault that ends a job comes just before the end of its check.
	if slices.Contains(w.sampler.config.Groups, gpu.GroupHealth) && !w.status.is(silent) {
		_ = w.collect(device, g, gpu.GroupHealth) // the store has the error
	}
}

func (w *worker) collect(device gpu.Device, g *store.GPU, group gpu.Group) error {
	start := w.timing.Now()
	w.slowCall.start(start)
	telemetry, err := device.Collect(group)
	w.slowCall.stop()
	end := w.timing.Now()
	w.chargeSlow(slowJob(group), start+telemetry.Waited, end)

	g.Record(end, group, telemetry, err)
	if percent, ok := smActivity(telemetry); ok {
		w.activity.Store(&percent)
	}
	return err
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
func (w *worker) xidLoop(ctx context.Context, device gpu.Device, g *store.GPU) {
	// This bounds the memory and the log lines that endless codes can take.
	const maxCodesLogged = 128
	logCode := map[uint64]*rate.Sometimes{}
	var logFailure rate.Sometimes
	firstRoundDone := sync.OnceFunc(w.status.firstRoundDone)
	// After the end there is one more read.
	for running := true; ; running = w.timing.sleepToNext(ctx, time.Second) {
		w.xidCall.start(w.timing.Now())
		reports, err := device.Xids()
		w.xidCall.stop()
		now := w.timing.Now()
		for _, report := range reports {
			g.CountXid(now, report)
			code := report.Code
			if logCode[code] == nil && len(logCode) < maxCodesLogged {
				logCode[code] = &rate.Sometimes{Interval: time.Minute}
			}
			if sometimes := logCode[code]; sometimes != nil {
				sometimes.Do(func() {
					w.log.Warn("Xid error", "xid", code, "remedy", "dmesg has the details, and NVIDIA's Xid catalog the meaning.")
				})
			}
		}
		g.SetXidError(now, err)
		firstRoundDone()
		if err != nil && !w.status.down() {
			logFailure.Do(func() { w.log.Warn("Xid errors are not being counted", "err", err, "remedy", gpu.Remedy(err)) })
		}
		if !running {
			return
		}
	}
}
