package aggregate_test

import (
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// The reference keeps every sample and walks through time a millisecond at a
// time. It shares no logic with the package, and spells out the bits itself.

type event struct {
	at        int // ms
	readings  map[aggregate.Signal]aggregate.Reading
	withdrawn []aggregate.Signal
}

// instant is the readings that stand in one millisecond.
type instant [aggregate.NumSignals]*aggregate.Reading

func physical(signal aggregate.Signal, r aggregate.Reading) bool {
	limits := map[aggregate.Signal]float64{aggregate.SMClock: 5000, aggregate.Power: 3000, aggregate.Temperature: 150}
	limit, special := limits[signal]
	if !special {
		limit = 100
	}
	return r.Value >= 0 && r.Value <= limit
}

// unfold returns an instant for each millisecond up to and including the last event's.
func unfold(events []event) []instant {
	instants := make([]instant, events[len(events)-1].at+1)
	for _, e := range events {
		for signal, r := range e.readings {
			if !physical(signal, r) {
				continue
			}
			hold := max(3*int(r.Interval.Milliseconds()), 250)
			for t := e.at; t < min(len(instants), e.at+longestHold); t++ {
				instants[t][signal] = nil
				if t < e.at+hold {
					instants[t][signal] = &r
				}
			}
		}
		for _, signal := range e.withdrawn {
			for t := e.at; t < min(len(instants), e.at+longestHold); t++ {
				instants[t][signal] = nil
			}
		}
	}
	markLateUtilization(instants, events)
	return instants
}

// wellAfterIdleBit, in the Mask of a reading of utilisation, says that the idle bit had been set for over 1.5 s when it was taken.
const wellAfterIdleBit = 1

func markLateUtilization(instants []instant, events []event) {
	setAt, readAt := 0, 0
	for t := range instants {
		if t == 0 || instants[t-1].mask()&0x1 == 0 {
			setAt = t
		}
		for ; len(events) > 0 && events[0].at == t; events = events[1:] {
			e := events[0]
			if r, read := e.readings[aggregate.Reasons]; read && r.Mask&0x1 == 0 || slices.Contains(e.withdrawn, aggregate.Reasons) {
				setAt = t
			}
			if r, read := e.readings[aggregate.Utilization]; read && physical(aggregate.Utilization, r) {
				readAt = t
			}
		}
		if r := instants[t][aggregate.Utilization]; r != nil && readAt-setAt > 1500 {
			instants[t][aggregate.Utilization] = &aggregate.Reading{Value: r.Value, Mask: wellAfterIdleBit}
		}
	}
}

func (in instant) observed() bool {
	return slices.ContainsFunc(in[:aggregate.SMActivity], func(r *aggregate.Reading) bool { return r != nil })
}

func (in instant) mask() uint64 {
	if in[aggregate.Reasons] == nil {
		return 0
	}
	return in[aggregate.Reasons].Mask
}

func (in instant) busy() (busy, known bool) {
	switch {
	case !in.observed():
		return false, false
	case in.mask()&0x1 != 0:
		utilization := in[aggregate.Utilization]
		return utilization != nil && utilization.Mask == wellAfterIdleBit && utilization.Value >= 90, true
	case in[aggregate.Utilization] != nil:
		return in[aggregate.Utilization].Value > 0, true
	case in[aggregate.SMActivity] != nil:
		return in[aggregate.SMActivity].Value > 0.1, true
	default:
		return in[aggregate.Reasons] != nil, in[aggregate.Reasons] != nil
	}
}

func (in instant) ownBits() [aggregate.NumThrottleCauses]bool {
	m := in.mask()
	return [...]bool{m&0x60 != 0, m&0x80 != 0, m&0xc8 == 0x8, m&0x4 != 0, m&0x10 != 0}
}

func (in instant) cause() aggregate.Cause {
	if in[aggregate.Reasons] == nil {
		return aggregate.Unknown
	}
	for cause, bits := range []uint64{0x60, 0x80, 0x8, 0x4, 0x10, 0x102, ^uint64(0x401)} {
		if in.mask()&bits != 0 {
			return aggregate.Cause(cause)
		}
	}
	return aggregate.Unexplained
}

type truth struct {
	totals   aggregate.Totals
	extremes aggregate.Extremes
	watts    []float64 // one for each millisecond
	ended    [aggregate.NumThrottleCauses]uint64
}

func widen(r *aggregate.Range, reading *aggregate.Reading) {
	if reading == nil {
		return
	}
	if !r.Valid {
		*r = aggregate.Range{Min: math.Inf(1), Max: math.Inf(-1), Valid: true}
	}
	r.Min, r.Max = min(r.Min, reading.Value), max(r.Max, reading.Value)
}

// truthFrom sums up the instants from a millisecond on.
func truthFrom(instants []instant, from int, referenceMHz float64) truth {
	var tr truth
	for t := from; t < len(instants); t++ {
		in, before := instants[t], instant{}
		if t > 0 {
			before = instants[t-1]
		}
		busy, _ := in.busy()
		widen(&tr.extremes.SMClock, in[aggregate.SMClock])
		widen(&tr.extremes.Power, in[aggregate.Power])
		widen(&tr.extremes.Temperature, in[aggregate.Temperature])
		if busy {
			widen(&tr.extremes.BusySMClock, in[aggregate.SMClock])
			tr.noteGap(instants[:t])
		}
		for cause, set := range in.ownBits() {
			if was := before.ownBits()[cause]; set && !was {
				tr.totals.Episodes[cause]++
			} else if was && !set {
				tr.ended[cause]++
			}
		}
		// The last sample's readings have not stood for any time yet.
		if t < len(instants)-1 && in.observed() {
			tr.credit(in, busy, referenceMHz)
		}
	}
	return tr
}

func (tr *truth) noteGap(past []instant) {
	for gap := range min(len(past), 30000) {
		busy, known := past[len(past)-1-gap].busy()
		if busy && gap > 0 {
			tr.totals.IdleGaps++
			tr.totals.IdleGapTime += time.Duration(gap) * time.Millisecond
		}
		if busy || !known {
			return
		}
	}
}

func (tr *truth) credit(in instant, busy bool, referenceMHz float64) {
	const ms = time.Millisecond
	t, cause := &tr.totals, in.cause()
	t.Observed += ms
	for signal, reading := range in {
		if reading != nil {
			t.Known[signal] += ms
		}
	}
	if cause < aggregate.NumThrottleCauses {
		t.Throttled[cause] += ms
	}
	for bit := range t.ByReason {
		t.ByReason[bit] += ms * time.Duration(in.mask()>>bit&1)
	}
	if power := in[aggregate.Power]; power != nil {
		tr.watts = append(tr.watts, power.Value)
		t.Power.Sum += power.Value / 1000
	}
	if utilization := in[aggregate.Utilization]; utilization != nil {
		t.Utilization.Sum += utilization.Value / 1000
	}
	if !busy {
		return
	}
	t.Busy += ms
	t.BusyByCause[cause] += ms
	if clock := in[aggregate.SMClock]; clock != nil {
		t.BusySMClock.Sum += clock.Value / 1000
		t.BusySMClock.Over += ms
		t.ClockLost[cause] += max(0, 1-clock.Value/referenceMHz) / 1000
	}
}

// episodesIn lists every episode, in no order.
func episodesIn(instants []instant, referenceMHz float64) (episodes []aggregate.Episode) {
	for cause := range aggregate.NumThrottleCauses {
		var e *aggregate.Episode
		for t, in := range instants {
			if !in.ownBits()[cause] {
				if e != nil {
					e.Running, e = false, nil
				}
				continue
			}
			if e == nil {
				episodes = append(episodes, aggregate.Episode{Cause: cause, Start: time.Duration(t) * time.Millisecond, Running: true})
				e = &episodes[len(episodes)-1]
			}
			widen(&e.SMClock, in[aggregate.SMClock])
			widen(&e.Power, in[aggregate.Power])
			widen(&e.Temperature, in[aggregate.Temperature])
			if t == len(instants)-1 {
				break
			}
			e.Length += time.Millisecond
			if busy, _ := in.busy(); busy && in.cause() == cause && in[aggregate.SMClock] != nil {
				e.ClockLost += max(0, 1-in[aggregate.SMClock].Value/referenceMHz) / 1000
			}
		}
	}
	return episodes
}
