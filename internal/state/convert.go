package state

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// timeline converts between the store's clock, which begins anew with each process, and the file's.
type timeline struct{ origin time.Time }

func (t timeline) wall(at time.Duration) time.Time { return t.origin.Add(at).Round(time.Millisecond) }

// past never gives a time after now, although the wall clock may have been set back.
func (t timeline) past(at time.Time, now time.Duration) time.Duration {
	return min(max(at.Sub(t.origin), -store.MaxReplayTime), now)
}

// update keeps what the GPU has not told this time, as when it is down.
func (r *record) update(node *store.Node, result *verdict.Result, t timeline) {
	s := result.Figures.State
	r.Index = s.Index
	r.UUID = s.UUID
	r.Best = links(s.Record.Links.Best)
	r.Xids = nil
	for field, value := range map[*string]string{&r.Model: s.Model, &r.Serial: s.Serial, &r.PCIBusID: s.PCIBusID} {
		if value != "" {
			*field = value
		}
	}
	r.MayBeGone = r.MayBeGone && !s.Up
	for _, code := range slices.Sorted(maps.Keys(s.Xids)) {
		r.Xids = append(r.Xids, xid{code, s.Xids[code].Count, t.wall(s.Xids[code].Last)})
	}
	r.Incidents = nil
	teller := report.NewTeller(node, result)
	for _, i := range worthKeeping(result.Incidents) {
		told := teller.Incident(&i)
		clock := i.Extremes.BusySMClock
		celsius := i.Extremes.Temperature
		r.Incidents = append(r.Incidents, incident{
			Condition: i.Condition, Severity: i.Severity, Action: i.Action, Start: t.wall(i.Start), End: t.wall(i.End),
			Text: told.Seen, Advice: told.Advice, Held: i.Held(), Cleared: i.Cleared,
			MinMHz: known(clock.Min, clock.Valid), MaxCelsius: known(celsius.Max, celsius.Valid), Lost: known(i.Lost, i.CountsLoss),
		})
	}
}

// worthKeeping returns as many of the incidents as the file takes. They come worst first.
func worthKeeping(incidents []verdict.Incident) []verdict.Incident {
	kept := slices.DeleteFunc(slices.Clone(incidents), func(i verdict.Incident) bool { return i.Forming() })
	return kept[:min(len(kept), maxListed)]
}

func known(value float64, valid bool) *float64 {
	if !valid {
		return nil
	}
	return &value
}

func (r *record) restore(g *store.GPU, t timeline, now time.Duration) {
	xids := map[uint64]store.Xid{}
	for _, x := range r.Xids {
		xids[x.Code] = store.Xid{Count: x.Count, Last: t.past(x.Last, now)}
	}

	exactly := func(value *float64) aggregate.Range {
		if value == nil {
			return aggregate.Range{}
		}
		return aggregate.Range{Min: *value, Max: *value, Valid: true}
	}
	memory := history.Memory{Best: history.Best(r.Best), Repaired: !r.RepairedAt.IsZero(), RepairedAt: t.past(r.RepairedAt, now)}
	for _, i := range r.Incidents {
		told := &history.Told{
			Condition: i.Condition, Severity: i.Severity, Action: i.Action,
			Text: gpu.Printable(i.Text), Advice: gpu.Printable(i.Advice), CountsLoss: i.Lost != nil,
		}
		memory.Incidents = append(memory.Incidents, history.Incident{
			Told: told, Start: t.past(i.Start, now), End: t.past(i.End, now), Holding: i.Held, Cleared: i.Cleared,
			Extremes: aggregate.Extremes{BusySMClock: exactly(i.MinMHz), Temperature: exactly(i.MaxCelsius)},
			Lost:     exactly(i.Lost).Max,
		})
	}
	g.Remember(memory, xids)
}
