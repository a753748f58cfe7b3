package diagnosis

// State is one of the parts into which a GPU's time is divided.
type State uint8

// The states. docs/figures.md defines them.
const (
	StateWorking State = iota
	StateSlowedByFault
	StateSlowedByDesign
	StateStalled
	StateWaiting
	StateIdle
	StateDown
	StateUnknown
	NumStates
)

// String returns the state's label value.
func (s State) String() string {
	return [NumStates]string{"working", "slowed_by_fault", "slowed_by_design", "stalled", "waiting", "idle", "down", "unknown"}[s]
}

// Account says what became of a GPU's time. All its figures are sums, so
// the account of a span is the sum of the accounts of its seconds.
type Account struct {
	// Seconds adds up to the length of the time.
	Seconds [NumStates]float64
	// Cost has the seconds that each symptom took. Those of the slowdowns add up to StateSlowedByFault.
	Cost [NumCostlySymptoms]float64
	// BoundedFault and BoundedDesign are the parts of the two slowed states that are only upper limits.
	BoundedFault, BoundedDesign float64
	// UnknownLoss is the part of StateUnknown that is work lost to a cause that was not recorded.
	UnknownLoss float64
	// UnknownClockLoss is the clock that kernels lost to such a cause, whether or not their work needed it.
	UnknownClockLoss float64
	// TensorCycles is the SM cycles weighted by tensor activity, which was measured for TensorSeconds.
	TensorCycles, TensorSeconds float64
}

// Add adds a share of another account.
func (a *Account) Add(other *Account, share float64) {
	for state := range a.Seconds {
		a.Seconds[state] += share * other.Seconds[state]
	}
	for symptom := range a.Cost {
		a.Cost[symptom] += share * other.Cost[symptom]
	}
	a.BoundedFault += share * other.BoundedFault
	a.BoundedDesign += share * other.BoundedDesign
	a.UnknownLoss += share * other.UnknownLoss
	a.UnknownClockLoss += share * other.UnknownClockLoss
	a.TensorCycles += share * other.TensorCycles
	a.TensorSeconds += share * other.TensorSeconds
}

// move gives seconds that were booked as work to another state.
func (a *Account) move(seconds float64, to State) {
	a.Seconds[StateWorking] = max(a.Seconds[StateWorking]-seconds, 0)
	a.Seconds[to] += seconds
}

// Total is the length of the time in seconds.
func (a *Account) Total() (seconds float64) {
	for _, part := range a.Seconds {
		seconds += part
	}
	return seconds
}

// Share is the part of the time that was in that state.
func (a *Account) Share(state State) float64 { return ratio(a.Seconds[state], a.Total()) }

// Needed is the time that the work would have taken without faults.
func (a *Account) Needed() float64 {
	return a.Seconds[StateWorking] + a.Seconds[StateSlowedByDesign]
}

// Slowdown is how much longer faults made the work, as a share of Needed.
func (a *Account) Slowdown() float64 { return ratio(a.Seconds[StateSlowedByFault], a.Needed()) }

// AtMost tells that the true loss in that state may well be smaller.
func (a *Account) AtMost(state State) bool {
	switch state {
	case StateSlowedByFault:
		return MostlyBounded(a.BoundedFault, a.Seconds[state])
	case StateSlowedByDesign:
		return MostlyBounded(a.BoundedDesign, a.Seconds[state])
	default:
		return false
	}
}

// MostlyBounded tells whether enough of a loss is an upper limit to say so.
func MostlyBounded(bounded, loss float64) bool { return bounded > 0.2*loss }

// ratio is zero where there is nothing to divide by.
func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}
