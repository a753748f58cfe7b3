package state

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// timeline converts between the store's clock, which begins anew with each process, and the file's.
type timeline struct{ origin time.Time }

func (t timeline) wall(at time.Duration) time.Time { return t.origin.Add(at).Round(time.Millisecond) }

// past never gives a time after now, although the wall clock may have been set back.
func (t timeline) past(at time.Time, now time.Duration) time.Duration {
	return min(max(at.Sub(t.origin), -store.MaxReplayTime), now)
}

// update keeps what the GPU has not told this time, as when it is down.
func (r *record) update(s *store.State, m *diagnosis.Memory, t timeline) {
	r.Index, r.UUID, r.Best, r.Xids, r.Incidents = s.Index, s.UUID, links(m.Best), nil, nil
	for field, value := range map[*string]string{&r.Model: s.Model, &r.Serial: s.Serial, &r.PCIBusID: s.PCIBusID} {
		if value != "" {
			*field = value
		}
	}
	r.MayBeGone = r.MayBeGone && !s.Up
	for _, code := range slices.Sorted(maps.Keys(s.Xids)) {
		r.Xids = append(r.Xids, xid{code, s.Xids[code].Count, t.wall(s.Xids[code].Last)})
	}
	known := func(value float64, valid bool) *float64 {
		if !valid {
			return nil
		}
		return &value
	}
	for _, i := range m.Incidents {
		clock, celsius := i.Extremes.BusySMClock, i.Extremes.Temperature
		r.Incidents = append(r.Incidents, incident{
			i.Condition, i.Severity, i.Action, t.wall(i.Start), t.wall(i.End), i.Cause.Text, i.Cause.Advice, i.Held, i.Cleared,
			known(clock.Min, clock.Valid), known(celsius.Max, celsius.Valid), known(i.Lost, i.CountsLoss),
		})
	}
}

func (r *record) restore(g *store.GPU, t timeline, now time.Duration) {
	xids := map[uint64]store.Xid{}
	for _, x := range r.Xids {
		xids[x.Code] = store.Xid{Count: x.Count, Last: t.past(x.Last, now)}
	}
	g.Restore(xids)

	exactly := func(value *float64) aggregate.Range {
		if value == nil {
			return aggregate.Range{}
		}
		return aggregate.Range{Min: *value, Max: *value, Valid: true}
	}
	m := diagnosis.Memory{Best: diagnosis.Links(r.Best), Repaired: !r.RepairedAt.IsZero(), RepairedAt: t.past(r.RepairedAt, now)}
	for _, i := range r.Incidents {
		m.Incidents = append(m.Incidents, diagnosis.Incident{
			Condition: i.Condition, Severity: i.Severity, Action: i.Action, Start: t.past(i.Start, now), End: t.past(i.End, now),
			Cause: diagnosis.Finding{Text: gpu.Printable(i.Text), Advice: gpu.Printable(i.Advice)}, Held: i.Held, Cleared: i.Cleared,
			Extremes: aggregate.Extremes{BusySMClock: exactly(i.MinMHz), Temperature: exactly(i.MaxCelsius)},
			Lost:     exactly(i.Lost).Max, CountsLoss: i.Lost != nil,
		})
	}
	diagnosis.Remember(g, m)
}
