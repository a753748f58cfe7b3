package sampler

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// maxCodesLogged bounds the memory and the log lines that a driver with endless codes can take.
const maxCodesLogged = 128

// xidLoop reads the Xids once a second. It is separate from the collector loop, and goes on
// while the GPU is down, because the Xids that matter most come when other calls fail or hang.
type xidLoop struct {
	worker *worker
	device gpu.Device
	stored *store.GPU

	logByCode  map[uint64]*rate.Sometimes
	logFailure rate.Sometimes
}

func newXidLoop(w *worker, device gpu.Device, stored *store.GPU) *xidLoop {
	return &xidLoop{worker: w, device: device, stored: stored, logByCode: map[uint64]*rate.Sometimes{}}
}

func (l *xidLoop) run(ctx context.Context) {
	l.read()
	l.worker.status.firstRoundDone()
	for l.worker.timing.sleepToNext(ctx, time.Second) {
		l.read()
	}
	l.read() // for the Xids of the last second
}

func (l *xidLoop) read() {
	w := l.worker
	w.xidCall.start(w.timing.now())
	xids, err := l.device.Xids()
	w.xidCall.stop()
	now := w.timing.now()
	for _, xid := range xids {
		l.stored.CountXid(now, xid)
		l.logXid(xid.Code)
	}
	l.stored.SetXidError(now, err)
	if err != nil && !w.status.down() {
		l.logFailure.Do(func() { w.log.Warn("Xid errors are not being counted", "err", err, "remedy", gpu.Remedy(err)) })
	}
}

// logXid logs each code at most once a minute.
func (l *xidLoop) logXid(code uint64) {
	if l.logByCode[code] == nil {
		if len(l.logByCode) >= maxCodesLogged {
			return
		}
		l.logByCode[code] = &rate.Sometimes{Interval: time.Minute}
	}
	l.logByCode[code].Do(func() {
		l.worker.log.Warn("Xid error", "xid", code, "remedy", "dmesg has the details, and NVIDIA's Xid catalog the meaning.")
	})
}
