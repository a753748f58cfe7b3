package sampler

import (
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// slowJob is a collector, with the number of its gpu.Group, or the power ring.
type slowJob uint8

const (
	ringJob     = slowJob(gpu.NumGroups)
	numSlowJobs = ringJob + 1
)

// period is how often the job runs while calls are quick.
func (job slowJob) period() time.Duration {
	if job == ringJob {
		return time.Second
	}
	return gpu.Group(job).Period()
}

// callTime is the cost of some driver calls.
type callTime struct {
	// total is the time from the start of each call to its return.
	total time.Duration
	// exclusive leaves out the time before the previous call of any GPU returned. Calls
	// that queue on a lock return one after another, so each is charged only its turn.
	// Calls that run side by side return together, and are charged about once.
	exclusive time.Duration
	// count is the number of calls. It is a fraction once the record has faded.
	count float64
}

// fade makes old calls count less than new ones. After each watchPeriod a part
// of the record is left, so that about the last second counts.
func (c *callTime) fade() {
	const (
		kept = 0.75
		// Some of the record always stays, or the cost would be forgotten during a long interval.
		leastCount = 0.1
	)
	if c.count > leastCount {
		c.total = time.Duration(float64(c.total) * kept)
		c.exclusive = time.Duration(float64(c.exclusive) * kept)
		c.count *= kept
	}
}

// meanCost is the cost of one call, in seconds. Its fields mean the same as in callTime.
type meanCost struct{ total, exclusive float64 }

// signalCosts is what one read of each signal costs on one GPU. It is zero for a signal that has not been read.
type signalCosts [aggregate.NumSignals]meanCost

// jobRuns has the costs of a slow job's last two runs.
type jobRuns struct{ latest, previous callTime }

// expectedCost is the cost of the latest run, unless that run was an outlier.
// So a job is made rarer only after two slow runs in a row.
func (r jobRuns) expectedCost() callTime {
	const outlierFactor = 4
	var outlier bool
	if r.previous.count == 0 {
		outlier = r.latest.total >= slowHangAfter // the first run hung
	} else {
		outlier = r.latest.total > outlierFactor*r.previous.total
	}
	if outlier {
		return r.previous
	}
	return r.latest
}

// costs has one GPU's recent call times. The loops write them, and the watchdog reads them.
type costs struct {
	mu       sync.Mutex
	signals  [aggregate.NumSignals]callTime
	slowJobs [numSlowJobs]jobRuns
}

func (c *costs) addSample(calls *[aggregate.NumSignals]callTime) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for signal, call := range calls {
		c.signals[signal].total += call.total
		c.signals[signal].exclusive += call.exclusive
		c.signals[signal].count += call.count
	}
}

// chargeSlowJob records one run of a job.
func (w *worker) chargeSlowJob(job slowJob, start, end time.Duration) {
	w.timing.allCalls.record(start, end)
	w.pace.costs.addRun(job, w.timing.measure(&w.timing.slowJobCalls, start, end))
}

// addRun limits the cost of a run that hung to slowHangAfter.
func (c *costs) addRun(job slowJob, run callTime) {
	run.total = min(run.total, slowHangAfter)
	run.exclusive = min(run.exclusive, slowHangAfter)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slowJobs[job] = jobRuns{latest: run, previous: c.slowJobs[job].latest}
}

// takeSignalCosts returns what reading each signal costs, and fades the record.
// It must be called once in each watchPeriod.
func (c *costs) takeSignalCosts() (means signalCosts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for signal := range c.signals {
		calls := &c.signals[signal]
		if calls.count > 0 {
			means[signal] = meanCost{total: calls.total.Seconds() / calls.count, exclusive: calls.exclusive.Seconds() / calls.count}
		}
		calls.fade()
	}
	return means
}

// slowJobCosts returns what the next run of each job is expected to cost.
func (c *costs) slowJobCosts() (expected [numSlowJobs]callTime) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for job, runs := range c.slowJobs {
		expected[job] = runs.expectedCost()
	}
	return expected
}
