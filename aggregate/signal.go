package aggregate

import (
	"iter"
	"math"
	"time"
)

// Signal is one of the quantities that a [Sample] carries. [Signal.Info]
// describes it. Its number means nothing, and may change.
type Signal uint8

// The signals, with their units.
const (
	SMClock     Signal = iota // MHz
	Reasons                   // NVML's mask of clock event reasons
	Power                     // W
	Temperature               // °C
	Utilization               // percent of time in which a kernel ran

	// SMActivity is the percentage of SMs at work. It decides whether the GPU
	// is busy where Utilization is missing.
	SMActivity

	// NumSignals is the length of the arrays that a Signal indexes.
	NumSignals
)

// Source tells how a signal is obtained.
type Source uint8

// The sources.
const (
	// Polled signals are read by the sampling loop. Time is observed while a
	// reading of any of them is valid.
	Polled Source = iota
	// Collected signals come from a slow collector. They alone do not make
	// time observed.
	Collected
)

// SignalInfo describes a signal.
type SignalInfo struct {
	// Name is the label value, and Title the name in a sentence.
	Name, Title string
	// Unit is as nvidia-smi writes it. Reasons has none.
	Unit string
	// Max is the top of the physical range, which starts at zero.
	Max float64
	// Period is how often the signal is worth reading: no driver is known to
	// refresh it faster. Zero means at every sample.
	Period time.Duration
	Source Source
}

const maxClockMHz = 5000

var signalTable = [NumSignals]SignalInfo{
	SMClock:     {Name: "sm_clock", Title: "SM clock", Unit: "MHz", Max: maxClockMHz},
	Reasons:     {Name: "reasons", Title: "throttle reasons"},
	Power:       {Name: "power", Title: "power", Unit: "W", Max: 3000, Period: 20 * time.Millisecond},
	Temperature: {Name: "temperature", Title: "temperature", Unit: "C", Max: 150, Period: 50 * time.Millisecond},
	Utilization: {Name: "utilization", Title: "utilisation", Unit: "%", Max: 100, Period: 100 * time.Millisecond},
	SMActivity:  {Name: "sm_activity", Title: "SM activity", Unit: "%", Max: 100, Period: time.Second, Source: Collected},
}

// Info describes the signal.
func (s Signal) Info() SignalInfo { return signalTable[s] }

// String returns the signal's label value.
func (s Signal) String() string { return s.Info().Name }

// Plausible reports whether r is within the physical range of s. Drivers
// sometimes return nonsense with a success code.
func (s Signal) Plausible(r Reading) bool {
	if s == Reasons {
		// A device that has left the bus gives a value with all bits set.
		return r.Mask != math.MaxUint64 && r.Mask != math.MaxUint32
	}
	return r.Value >= 0 && r.Value <= signalTable[s].Max
}

// PolledSignals yields the signals whose source is [Polled].
func PolledSignals() iter.Seq[Signal] {
	return func(yield func(Signal) bool) {
		for s := range NumSignals {
			if signalTable[s].Source == Polled && !yield(s) {
				return
			}
		}
	}
}

// signalSet has one bit for each Signal.
type signalSet uint8

func (set signalSet) has(s Signal) bool { return set&(1<<s) != 0 }
func (set *signalSet) add(s Signal)     { *set |= 1 << s }
func (set *signalSet) remove(s Signal)  { *set &^= 1 << s }

func polledSet() (set signalSet) {
	for s := range PolledSignals() {
		set.add(s)
	}
	return set
}
