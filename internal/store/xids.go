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
			return // an earlier process has had it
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
		if report.Found && len(g.found) < maxWaitingLines {
			g.found = append(g.found, report)
		}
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
