package store

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Outage is a period in which a GPU was down. It ends when the GPU answers again.
type Outage struct {
	Cause      error
	Start, End time.Duration
}

// maxOutages is how many outages are kept.
const maxOutages = 16

// withRoom makes room for one more outage. It drops the shortest delayed call,
// or else the oldest outage, so that harmless delays cannot push out a real loss.
func withRoom(outages []Outage) []Outage {
	if len(outages) < maxOutages {
		return outages
	}
	drop, shortest := 0, time.Duration(math.MaxInt64)
	for i, outage := range outages {
		if length := outage.End - outage.Start; errors.Is(outage.Cause, gpu.ErrSilent) && length < shortest {
			drop, shortest = i, length
		}
	}
	return slices.Delete(outages, drop, drop+1)
}

// SetFault marks the GPU as down, or with nil as no longer down. A later cause replaces an earlier one.
func (g *GPU) SetFault(now time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Fault(now, err)
	if err == nil && g.fault != nil {
		g.outages = append(withRoom(g.outages), Outage{Cause: g.fault, Start: g.faultAt, End: now})
	}
	if err != nil && g.fault == nil {
		g.faultAt = now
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
	// First and Last are on the store's clock.
	First, Last time.Duration
}

// maxXidCodes bounds the number of series that a faulty driver can create. A
// real fault brings only a few codes. Those of the Xid table are always kept.
const maxXidCodes = 64

// CountXid records one Xid error.
func (g *GPU) CountXid(now time.Duration, code uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Xid(now, code)
	switch xid, known := g.xids[code]; {
	case known:
		g.xids[code] = Xid{Count: xid.Count + 1, First: xid.First, Last: now}
	case len(g.xids) < maxXidCodes || slices.ContainsFunc(criteria.Get().Xids, func(c criteria.Code) bool { return c.Code == code }):
		g.xids[code] = Xid{Count: 1, First: now, Last: now}
	}
}

// SetXidError records why Xid errors cannot be read, or nil if they can.
func (g *GPU) SetXidError(now time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.XidError(now, err)
	g.xidsFailing = err != nil && !errors.Is(err, gpu.ErrUnsupported)
}
