package store

import (
	"errors"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// SetFault marks the GPU as down, or with nil as no longer down. A later cause replaces an earlier one.
func (g *GPU) SetFault(now time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Fault(now, err)
	if g.options.Span.endedBy(now) || err == nil && g.fault == nil {
		return
	}
	g.watcher.Fault(now, err)
	if err != nil && g.fault == nil {
		g.aggregator.SetPowerLimit(0)
		// Readings from before the fault must not be served once the GPU is back.
		for group := range g.groups {
			reading := &g.groups[group]
			reading.Telemetry, reading.ok, reading.given = gpu.Telemetry{}, false, [gpu.NumReadings]bool{}
		}
	}
	g.fault = err
	g.shown = g.shown || err != nil
}

// Xid is the record of one Xid code.
type Xid struct {
	Count uint64
	// Last is on the store's clock.
	Last time.Duration
}

// maxXidCodes bounds the number of series that a faulty driver can create. A
// real fault brings only a few codes. Those that have a known meaning are always kept.
const maxXidCodes = 64

// CountXid records one Xid error.
func (g *GPU) CountXid(now time.Duration, code uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Xid(now, code)
	if !g.options.Span.has(now) {
		return
	}
	known := g.watcher.Xid(now, code)
	if xid := g.xids[code]; known || xid.Count > 0 || len(g.xids) < maxXidCodes {
		g.xids[code] = Xid{Count: xid.Count + 1, Last: now}
	}
}

// SetXidError records why Xid errors cannot be read, or nil if they can.
func (g *GPU) SetXidError(now time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.XidError(now, err)
	if !g.options.Span.endedBy(now) {
		g.xidsFailing = err != nil && !errors.Is(err, gpu.ErrUnsupported)
	}
}
