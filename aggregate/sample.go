package aggregate

import "time"

// Reading is the value of one signal.
type Reading struct {
	// Value is in the signal's unit. Reasons uses Mask instead.
	Value float64
	Mask  uint64
	// Interval is how soon the next reading of this signal is expected.
	Interval time.Duration
}

// minHold covers a short scheduling delay when the interval is only milliseconds.
const minHold = 250 * time.Millisecond

// Hold returns how long the reading is valid if no other follows it.
func (r Reading) Hold() time.Duration { return max(3*r.Interval, minHold) }

// ThrottleCounters holds the driver's own running totals of the time for which
// each reason has lowered the clock. The zero value holds none.
type ThrottleCounters struct {
	totals [NumReasons]time.Duration
	known  uint64
}

// Set records the driver's total for a reason.
func (c *ThrottleCounters) Set(reason Reason, total time.Duration) {
	c.totals[reason] = total
	c.known |= reason.Mask()
}

// Get returns what Set recorded.
func (c *ThrottleCounters) Get(reason Reason) (time.Duration, bool) {
	return c.totals[reason], reason.isIn(c.known)
}

// PowerEntry is one entry of the driver's own record of power. It describes
// the time since the entry before it.
type PowerEntry struct {
	At    time.Duration
	Watts float64
}

// Sample is what was read from a GPU at one instant: any of the signals, or
// none, in which case it only moves time on.
type Sample struct {
	// At counts from an origin of the caller's choice, and is rounded to the
	// millisecond. A time before the previous sample's is taken as equal to it.
	At time.Duration
	// Counters are optional. They show throttling that starts and ends between
	// two refreshes of Reasons.
	Counters ThrottleCounters

	readings                  [NumSignals]Reading
	read, failed, unsupported signalSet
}

// Set records a reading.
func (s *Sample) Set(signal Signal, r Reading) {
	s.readings[signal] = r
	s.read.add(signal)
}

// Get returns what Set recorded.
func (s *Sample) Get(signal Signal) (Reading, bool) {
	return s.readings[signal], s.read.has(signal)
}

// Fail records that reading the signal failed. The previous reading stays valid.
func (s *Sample) Fail(signal Signal) { s.failed.add(signal) }

// Failed reports what Fail recorded.
func (s *Sample) Failed(signal Signal) bool { return s.failed.has(signal) }

// Withdraw records that the GPU does not offer the signal, or no longer does.
func (s *Sample) Withdraw(signal Signal) { s.unsupported.add(signal) }

// Withdrawn reports what Withdraw recorded.
func (s *Sample) Withdrawn(signal Signal) bool { return s.unsupported.has(signal) }
