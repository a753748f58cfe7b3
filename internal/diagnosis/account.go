package diagnosis

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// State is one of the parts into which a GPU's time is divided.
type State uint8

// The states. docs/figures.md defines them.
const (
	Working State = iota
	SlowedByFault
	SlowedByDesign
	InStall
	Waiting
	Unused
	Down
	Untold
	NumStates
)

// String returns the state's label value.
func (s State) String() string {
	return [NumStates]string{"working", "slowed_by_fault", "slowed_by_design", "stalled", "waiting", "idle", "down", "unknown"}[s]
}

// A stretch's tallies have the seconds of each state before Down, and then these. A stall, or a pause
// that recurs, is known only after a while. The stretch that shows it takes that time back from Working or Unused.
const (
	// These two are the parts of SlowedByFault and SlowedByDesign that are only upper limits.
	boundedFault = int(Down) + iota
	boundedDesign
	// Long pauses are those of a job that are too long for an idle gap. They count when they end.
	longPauses
	longPauseSeconds
	tensorCycles
	tensorSeconds
)

// Account divides a time among the states.
type Account struct {
	Seconds [NumStates]float64
	// AtMost tells that the true loss in that state may well be smaller.
	AtMost [NumStates]bool
	// TensorShare is the share of peak tensor FLOP/s, if KnowsTensor.
	TensorShare float64
	KnowsTensor bool
}

// Total is the length of the time in seconds.
func (a *Account) Total() (seconds float64) {
	for _, part := range a.Seconds {
		seconds += part
	}
	return seconds
}

// Share is the part of the time that was in that state.
func (a *Account) Share(state State) float64 { return a.Seconds[state] / max(a.Total(), 1e-9) }

// mostlyBounded tells whether enough of a loss is an upper limit to say so.
func mostlyBounded(bounded, loss float64) bool { return bounded > 0.2*loss }

// accountOf leaves Down and Untold at zero.
func accountOf(t *aggregate.Tallies) (a Account) {
	copy(a.Seconds[:Down], t[:])
	// What was taken back may lie before the time that was asked for.
	for from, to := range map[State]State{Working: InStall, Unused: Waiting} {
		if owed := a.Seconds[from]; owed < 0 {
			a.Seconds[from], a.Seconds[to] = 0, max(a.Seconds[to]+owed, 0)
		}
	}
	a.AtMost[SlowedByFault], a.AtMost[SlowedByDesign] = mostlyBounded(t[boundedFault], t[SlowedByFault]), mostlyBounded(t[boundedDesign], t[SlowedByDesign])
	return a
}

// tallies returns those of the span, with the second in progress.
func (e *evidence) tallies() *aggregate.Tallies {
	t := e.Span.Totals.Tallies
	if open := &e.watch.open; e.incident == nil && open.Start <= e.Span.End && open.End >= e.Span.Start {
		t.Merge(&open.Totals.Tallies)
	}
	return &t
}

// account gives the time without readings to the outages, and the rest of it to Untold.
func (e *evidence) account(result *Result) Account {
	t := e.tallies()
	a := accountOf(t)
	left := max((e.Span.End-e.Span.Start).Seconds()-a.Total(), 0)
	for _, i := range result.Incidents {
		if i.Condition != NoAnswer || i.End <= i.Start {
			continue
		}
		// A GPU that is down may have no stretch to prolong its outage.
		end, density := i.End, i.Lost/(i.End-i.Start).Seconds()
		if i.Running {
			end = e.node.Now
		}
		a.Seconds[Down] += density * max(min(end, e.Span.End)-max(i.Start, e.Span.Start), 0).Seconds()
	}
	a.Seconds[Down] = min(a.Seconds[Down], left)
	a.Seconds[Untold] = left - a.Seconds[Down]
	if peak := e.State.ReferenceMHz * 1e6 * t[tensorSeconds]; peak > 0 {
		a.TensorShare, a.KnowsTensor = t[tensorCycles]/peak, true
	}
	return a
}

// divide gives the stretch's observed time to the states, as far as its readings tell.
func (s *stretch) divide() {
	t := &s.Totals
	told, kernels := max(t.Known[aggregate.Reasons], t.Known[aggregate.Utilization], t.Known[aggregate.SMActivity], t.Busy).Seconds(), s.kernelSeconds()
	s.measured, s.losses = [Down]float64{Working: kernels}, [aggregate.NumCauses]loss{}
	s.tallyTensor(kernels)
	if !s.stalls() {
		s.chargeLosses(kernels)
	}
	// Between the kernels of a busy second, a job is surely there.
	s.measured[Waiting] = max(s.busy-kernels, 0)
	s.rest(max(told-max(s.busy, kernels), 0))
	for state, seconds := range s.measured {
		t.Tallies[state] += seconds
	}
}

// kernelSeconds takes busy time for the part of the stretch that has no utilisation.
func (s *stretch) kernelSeconds() float64 {
	t := &s.Totals
	return t.Utilization.Sum/100 + min(s.busy, (t.Observed-t.Utilization.Over).Seconds())
}
