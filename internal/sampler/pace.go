package sampler

import (
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

const (
	// speedUpMargin keeps a cost that lies between two intervals from switching the interval back and forth.
	speedUpMargin = 1.1
	// slowJobDecay is how much of a slow job's period is kept in each watchPeriod.
	// Without it, every dip in the estimate would start the job early.
	slowJobDecay = 0.995
)

// pace is what a GPU's calls cost, and how often the budget lets it make them.
// The watchdog sets the periods, and the loops read them.
type pace struct {
	costs          costs
	ticksPerSample atomic.Int64
	// The periods are zero before the first estimate.
	signalPeriods  [aggregate.NumSignals]atomicDuration
	slowJobPeriods [numSlowJobs]atomicDuration
	// slowedCollectorPeriod is the longest period among the collectors that the budget has slowed, or zero.
	slowedCollectorPeriod atomicDuration
	logSlowed             rate.Sometimes
}

// slowJobPeriod is the job's own period, or a longer one if the budget asks for that.
func (p *pace) slowJobPeriod(job slowJob) time.Duration {
	return max(job.period(), p.slowJobPeriods[job].load())
}

// stretchSlowJobs takes a stretch for each slow job.
func (p *pace) stretchSlowJobs(stretches []float64) {
	var longestSlowed time.Duration
	for job := range numSlowJobs {
		needed := stretches[job] * float64(job.period())
		decayed := slowJobDecay * float64(p.slowJobPeriod(job))
		period := time.Duration(max(needed, decayed)).Truncate(time.Millisecond)
		p.slowJobPeriods[job].store(period)
		if job != ringJob && period > job.period() {
			longestSlowed = max(longestSlowed, period)
		}
	}
	p.slowedCollectorPeriod.store(longestSlowed)
}

// stretchSignals takes a stretch for each signal. The clock and the reasons are wanted in
// every sample, so the one of them that is stretched less decides how often the loop runs.
func (p *pace) stretchSignals(config *Config, stretches []float64) {
	for signal := range aggregate.NumSignals {
		p.signalPeriods[signal].store(time.Duration(stretches[signal] * float64(config.signalPeriod(signal))))
	}
	loopStretch := min(stretches[aggregate.SMClock], stretches[aggregate.Reasons])
	p.ticksPerSample.Store(nextTicksPerSample(p.ticksPerSample.Load(), loopStretch))
}

// nextTicksPerSample slows the loop at once, but speeds it up only when there is some room to spare.
func nextTicksPerSample(present int64, stretch float64) int64 {
	if stretch == 1 {
		return 1
	}
	needed := int64(math.Ceil(stretch))
	if needed >= present {
		return needed
	}
	withMargin := int64(math.Ceil(stretch * speedUpMargin))
	return min(present, withMargin)
}
