package store

import (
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
	if xid, counted := g.xids[gpu.XidFellOffBus]; counted && err == nil { // it can fall off again
		g.xids[gpu.XidFellOffBus] = Xid{Count: xid.Count, Last: xid.Last}
	}
	g.fault = err
	g.shown = g.shown || err != nil
}
