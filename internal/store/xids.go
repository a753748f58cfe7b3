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
	if report.Line > 0 {
		if report.Line <= g.lastLine {
			// An earlier process has had this line of the kernel log.
			return
		}
		g.lastLine = report.Line
	}
	g.journal.Xid(now, report)
	at := now - report.Age
	if !report.Undated && !g.options.Span.has(at) {
		return
	}
	g.history.AddXid(at, report)
	g.options.tellChanged()
	if g.hasSeriesFor(report) {
		g.countXid(at, report)
	}
}

// hasSeriesFor tells that the report's code is counted for this GPU. A switch's errors are not the GPU's own.
func (g *GPU) hasSeriesFor(report gpu.Xid) bool {
	if report.Switch || report.Code == gpu.XidUnavailable {
		return false
	}
	_, hasKnownMeaning := criteria.Get().Xid(report.Code)
	_, isCounted := g.xids[report.Code]
	return hasKnownMeaning || isCounted || len(g.xids) < maxXidCodes
}

// countXid counts as many faults as the route with the most reports has shown.
func (g *GPU) countXid(at time.Duration, report gpu.Xid) {
	xid, isCounted := g.xids[report.Code]
	if (at - xid.Last).Abs() > history.OneFault {
		xid.byRoute = [gpu.NumRoutes]uint64{}
	}
	faultsBefore := slices.Max(xid.byRoute[:])
	xid.byRoute[report.Route]++
	isNewFault := xid.byRoute[report.Route] > faultsBefore
	// A GPU falls off the bus once, although each of its channels reports that.
	if report.Code == gpu.XidFellOffBus && faultsBefore > 0 {
		isNewFault = false
	}
	if isNewFault {
		xid.Count++
		if report.Found && len(g.foundXids) < maxWaitingLines {
			g.foundXids = append(g.foundXids, report)
		}
	}
	if !isCounted || at > xid.Last {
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

// xidEventsAreWithheld tells that the driver gives no Xid events, for a reason that is no fault.
func (g *GPU) xidEventsAreWithheld() bool {
	if !g.description.Expected[gpu.GroupHealth] {
		return false
	}
	// Under MIG, a process without the monitor capability gets no events, and may not be told so.
	return g.underMIG() || (g.xidErr != nil && !g.xidsFailing())
}
