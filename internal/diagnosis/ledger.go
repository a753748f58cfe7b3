package diagnosis

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// ledger has the totals of a GPU's whole life. Unlike a span's tallies, they never fall: each instant is booked once.
type ledger struct {
	// before is the total up to from, and after up to until.
	before, after [NumStates]time.Duration
	from, until   time.Duration
	begun         bool

	tensorCycles float64
	knowsTensor  bool
}

// book gives the time up to end to the states, and what they leave to rest.
func (l *ledger) book(start, end time.Duration, seconds [Down]float64, rest State) {
	if !l.begun {
		l.begun, l.from, l.until = true, start, start
	}
	if end <= l.until {
		return
	}
	l.before, l.from, l.until = l.after, l.until, end
	left := end - l.from
	for state, part := range seconds {
		booked := min(time.Duration(math.Round(part*float64(time.Second))), left)
		l.after[state], left = l.after[state]+booked, left-booked
	}
	l.after[rest] += left
}

func (w *watch) bookStretch(s *stretch) {
	t := &s.Totals.Tallies
	w.ledger.tensorCycles, w.ledger.knowsTensor = w.ledger.tensorCycles+t[tensorCycles], w.ledger.knowsTensor || t[tensorSeconds] > 0
	if w.fault != nil {
		w.ledger.book(s.Start, s.End, [Down]float64{}, Down)
	} else {
		w.ledger.book(s.Start, s.End, s.measured, Untold)
	}
}

// TimeByState returns all of the GPU's time up to a second before now. That delay lets
// the totals grow evenly, although time is judged in steps of a second.
func TimeByState(s *store.State, now time.Duration) (totals [NumStates]time.Duration) {
	w := watchOf(s)
	l, at := &w.ledger, now-time.Second
	passed := min(max(share(at-l.from, l.until-l.from), 0), 1)
	for state := range totals {
		totals[state] = l.before[state] + time.Duration(math.Round(passed*float64(l.after[state]-l.before[state])))
	}
	if w.fault != nil {
		totals[Down] += max(at-l.until, 0)
	}
	return totals
}

// TensorCycles returns the GPU's SM cycles weighted by tensor activity, if that is measured.
func TensorCycles(s *store.State) (float64, bool) {
	l := &watchOf(s).ledger
	return l.tensorCycles, l.knowsTensor
}
