package store

import (
	"errors"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// Xid is the record of one Xid code.
type Xid struct {
	Count uint64
	// Last is on the store's clock.
	Last time.Duration
	// byRoute counts the reports since the last pause of history.OneFault.
	byRoute [gpu.NumRoutes]uint64
}

// maxXidCodes bounds the number of series that a faulty driver can create. A
// real fault brings only a few codes. Those that have a known meaning are always kept.
const maxXidCodes = 64

// CountXid records one report of an Xid error. A fault that comes by two routes counts once.
func (g *GPU) CountXid(now time.Duration, report gpu.Xid) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.countXid(now, report)
}

func (g *GPU) countXid(now time.Duration, report gpu.Xid) {
	g.journal.Xid(now, report)
	at := now - report.Age
	if !report.Undated && !g.options.Span.has(at) {
		return
	}
	g.history.AddXid(at, report)
	g.options.tellChanged()

	_, known := criteria.Get().Xid(report.Code)
	xid, counted := g.xids[report.Code]
	if report.Switch || report.Code == gpu.XidUnavailable || !known && !counted && len(g.xids) >= maxXidCodes {
		return
	}
	if (at - xid.Last).Abs() > history.OneFault {
		xid.byRoute = [gpu.NumRoutes]uint64{}
	}
	before := slices.Max(xid.byRoute[:])
	xid.byRoute[report.Route]++
	// A GPU falls off the bus once, although each of its channels reports that.
	if slices.Max(xid.byRoute[:]) > before && (before == 0 || report.Code != gpu.XidFellOffBus) {
		xid.Count++
	}
	if !counted || at > xid.Last {
		xid.Last = at
	}
	g.xids[report.Code] = xid
}

// SetXidError records why Xid errors cannot be read, or nil if they can.
func (g *GPU) SetXidError(now time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.XidError(now, err)
	if !g.options.Span.endedBy(now) {
		g.xidErr = err
	}
}

// xidsFailing tells that events fail, or are denied without MIG being the reason.
func (g *GPU) xidsFailing() bool {
	if errors.Is(g.xidErr, gpu.ErrDenied) {
		return !g.underMIG()
	}
	return g.xidErr != nil && !errors.Is(g.xidErr, gpu.ErrUnsupported)
}

// waitingXid is a line of the kernel log that is kept for a GPU that may yet be found.
type waitingXid struct {
	slot string // empty for a switch's, which is for every GPU
	at   time.Duration
	gpu.Xid
}

// maxWaitingXids is how many are kept before only new kinds are. Twice as many is the limit.
const maxWaitingXids = 256

// AddKernelXid gives a line of the kernel log to the GPU at that address, now or once it is
// found. A switch's is given to every GPU.
func (s *Store) AddKernelXid(busID string, report gpu.Xid) {
	line := waitingXid{gpu.Slot(busID), s.options.Clock.Now(), report}
	if report.Switch {
		line.slot = ""
	}
	s.kernelMu.Lock()
	defer s.kernelMu.Unlock()
	taken := false
	for _, g := range s.GPUs() {
		if g.slot != "" && (report.Switch || g.slot == line.slot) {
			g.CountXid(line.at, report)
			taken = !report.Switch
		}
	}
	if taken {
		return
	}
	if len(s.waiting) < maxWaitingXids {
		s.waiting = append(s.waiting, line)
	} else if same := slices.IndexFunc(s.waiting, func(w waitingXid) bool {
		return w.slot == line.slot && w.Code == line.Code && w.Fatality == line.Fatality
	}); same >= 0 {
		s.waiting[same] = line
	} else if len(s.waiting) < 2*maxWaitingXids {
		s.waiting = append(s.waiting, line)
	}
}

// placeInSlot gives a GPU, once its address is known, the lines that have waited for it.
func (s *Store) placeInSlot(g *GPU, busID string) {
	s.kernelMu.Lock()
	defer s.kernelMu.Unlock()
	if g.slot != "" || busID == "" {
		return
	}
	g.slot = gpu.Slot(busID)
	s.waiting = slices.DeleteFunc(s.waiting, func(line waitingXid) bool {
		if line.Switch || line.slot == g.slot {
			g.CountXid(line.at, line.Xid)
		}
		return line.slot == g.slot
	})
}

// SetKernelLog records why the kernel log is not being read, or nil if it is.
func (s *Store) SetKernelLog(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kernelLogErr, s.kernelLogRead = err, err == nil
}
