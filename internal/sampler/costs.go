package sampler

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// fastMemory is what is left of a sample's cost after each watchPeriod, so that
// about the last second counts.
const fastMemory = 0.75

// callTime is the cost of some driver calls.
//
// exclusive is only the time since the previous call of any GPU returned. Calls
// that queue on a lock return one after another, so each is charged its turn.
// Calls that run side by side return together, and are charged about once.
type callTime struct {
	total, exclusive time.Duration
	count            float64
}

// callEnds remembers when calls last returned, by their length. Element i has
// the latest call that took about 4^i µs or longer.
type callEnds [12]atomic.Int64

// swap records a call, and returns when the one before it returned. It passes
// over calls that were many times shorter. Those cannot have been ahead of it in
// a queue: the driver answers some calls without taking its lock.
func (e *callEnds) swap(start, end time.Duration) (previous time.Duration) {
	class := min(bits.Len64(uint64((end-start)/time.Microsecond))/2, len(e)-1)
	previous = time.Duration(e[max(class-2, 0)].Load())
	for i := range class + 1 {
		e[i].Store(int64(end))
	}
	return previous
}

// measure times a call. ends has the other calls of its kind.
func (t *timing) measure(ends *callEnds, start, end time.Duration) callTime {
	previous := ends.swap(start, end)
	if t.awakeSince(end) > start {
		return callTime{} // the process was paused
	}
	return callTime{total: end - start, exclusive: max(end-max(start, previous), 0), count: 1}
}

// costs is one GPU's recent call times.
type costs struct {
	mu   sync.Mutex
	fast [aggregate.NumSignals]callTime
	slow [numSlowJobs][2]callTime // the latest first
}

func (c *costs) addFast(calls *[aggregate.NumSignals]callTime) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for signal, call := range calls {
		c.fast[signal].total += call.total
		c.fast[signal].exclusive += call.exclusive
		c.fast[signal].count += call.count
	}
}

// addSlow limits the cost of a call that hung to slowHangAfter.
func (c *costs) addSlow(job slowJob, call callTime) {
	call.total, call.exclusive = min(call.total, slowHangAfter), min(call.exclusive, slowHangAfter)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slow[job] = [2]callTime{call, c.slow[job][0]}
}

// meanCost is the cost of one call, in seconds.
type meanCost struct{ total, exclusive float64 }

// takeFast returns what reading each signal costs, and fades the record.
func (c *costs) takeFast() (means [aggregate.NumSignals]meanCost) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for signal := range c.fast {
		call := &c.fast[signal]
		if call.count > 0 {
			means[signal] = meanCost{call.total.Seconds() / call.count, call.exclusive.Seconds() / call.count}
		}
		// Some of the record always stays, or the cost would be forgotten during a long interval.
		if call.count > 0.1 {
			call.total = time.Duration(float64(call.total) * fastMemory)
			call.exclusive = time.Duration(float64(call.exclusive) * fastMemory)
			call.count *= fastMemory
		}
	}
	return means
}

// takeSlow returns the cost of each job's latest run. A run that took far
// longer than the one before, or a first one that hung, counts only once that has happened twice.
func (c *costs) takeSlow() (latest [numSlowJobs]callTime) {
	const outlier = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	for job, runs := range c.slow {
		latest[job] = runs[0]
		if (runs[1].count > 0 || runs[0].total >= slowHangAfter) && runs[0].total > outlier*runs[1].total {
			latest[job] = runs[1]
		}
	}
	return latest
}
