package sampler

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// The budget has two parts. A GPU's own samples must fit it. And since GPUs may
// queue on one driver lock, which the job needs too, so must the time in which
// any call to any GPU is in flight, the collectors' calls included.
//
// Calls are stretched: they are made less often by some factor. The costliest
// are stretched most, so one slow call does not slow the others.

const (
	// shrinkMargin keeps a cost that lies between two intervals from switching back and forth.
	shrinkMargin = 1.1
	// lockHeadroom allows for error in the estimate of the lock's load.
	lockHeadroom = 0.9
	// collectorShare is the most of the budget that the slow loops may take.
	collectorShare = 0.4
	// slowMemory is how slowly a collector's period may shrink in each
	// watchPeriod. Otherwise every dip in the estimate would start it early.
	slowMemory = 0.995
)

// pace is what a GPU's calls cost, and how often the budget lets it make them.
type pace struct {
	costs   costs
	stretch atomic.Int64 // ticks between samples
	// These are zero before the first estimate.
	signalPeriods [aggregate.NumSignals]atomic.Int64
	slowPeriods   [numSlowJobs]atomic.Int64
	// collectorPeriod is the longest period of a collector that is slowed, or zero.
	collectorPeriod atomic.Int64
	logSlowed       rate.Sometimes
}

// slowPeriod is the job's period, or a longer one if the budget asks for that.
func (p *pace) slowPeriod(job slowJob) time.Duration {
	return max(job.period(), time.Duration(p.slowPeriods[job].Load()))
}

// demand is a call that is wanted again and again. Both are in seconds.
type demand struct{ cost, period float64 }

// fit returns the factor by which to stretch each period, so that the calls
// take at most the budget, and the share of time that they then take. Calls up
// to some cost are left alone, and costlier ones are stretched by their cost.
func fit(demands []demand, budget float64) (stretches []float64, used float64) {
	byCost := slices.SortedFunc(slices.Values(demands), func(a, b demand) int { return cmp.Compare(a.cost, b.cost) })
	perSecond := 0.0 // of the calls that may yet be stretched
	for _, d := range demands {
		perSecond += 1 / d.period
	}
	costliest := math.Inf(1)
	for _, d := range byCost {
		if used+d.cost*perSecond > budget {
			costliest, used = (budget-used)/perSecond, budget
			break
		}
		used, perSecond = used+d.cost/d.period, perSecond-1/d.period
	}
	stretches = make([]float64, len(demands))
	for i, d := range demands {
		stretches[i] = max(1, d.cost/costliest)
	}
	return stretches, used
}

// govern sets how often each GPU makes each call.
func (c *Config) govern(workers []*worker) {
	workers = slices.DeleteFunc(workers, func(w *worker) bool { return w.status.down() })
	left := lockHeadroom*c.Budget - c.governCollectors(workers)

	costs := make([][aggregate.NumSignals]meanCost, len(workers))
	for i, w := range workers {
		costs[i] = w.pace.costs.takeFast()
	}
	var demands [aggregate.NumSignals]demand
	// typical is the median time for which each signal's call holds the driver.
	var typical [aggregate.NumSignals]float64
	exclusive := make([]float64, 0, len(workers))
	for signal := range demands {
		exclusive = exclusive[:0]
		for i := range costs {
			if cost := costs[i][signal]; cost.total > 0 {
				exclusive = append(exclusive, cost.exclusive)
			}
		}
		demands[signal] = demand{sumOfPeers(exclusive), c.period(aggregate.Signal(signal)).Seconds()}
		if len(exclusive) > 0 {
			typical[signal] = exclusive[(len(exclusive)-1)/2]
		}
	}
	forLock, _ := fit(demands[:], left)

	for i, w := range workers {
		for signal := range demands {
			demands[signal].cost = costs[i][signal].total
		}
		stretches, _ := fit(demands[:], c.Budget)
		for signal := range stretches {
			// A call that is this much quicker than the others has not queued with them, and holds up none.
			const aloof = 32
			if own := costs[i][signal].total; own == 0 || own*aloof > typical[signal] {
				stretches[signal] = max(stretches[signal], forLock[signal])
			}
		}
		c.restretch(&w.pace, stretches, w.log)
	}
}

// sumOfPeers sorts and adds the costs, but limits each to a few times the median. A GPU
// that is slow by itself is held to its own budget, and must not slow its
// neighbours.
func sumOfPeers(costs []float64) (sum float64) {
	slices.Sort(costs)
	for _, cost := range costs {
		sum += min(cost, costs[(len(costs)-1)/2]*min(max(float64(len(costs))/2, 1), 4))
	}
	return sum
}

// restretch takes the stretch that would just fit each signal. The loop runs as
// fast as the quicker of the clock and the reasons allows.
func (c *Config) restretch(p *pace, stretches []float64, log *slog.Logger) {
	for signal, stretch := range stretches {
		p.signalPeriods[signal].Store(int64(stretch * float64(c.period(aggregate.Signal(signal)))))
	}
	ticks := min(stretches[aggregate.SMClock], stretches[aggregate.Reasons])
	was := p.stretch.Load()
	stretch := max(wholeTicks(ticks), min(was, wholeTicks(ticks*shrinkMargin)))
	if ticks == 1 {
		stretch = 1
	}
	p.stretch.Store(stretch)
	if slices.Max(stretches) > 1 {
		p.logSlowed.Do(func() {
			log.Info("Some driver calls are slow, so they are made less often to stay within --sampler.driver-budget",
				"slowest", aggregate.Signal(slices.Index(stretches, slices.Max(stretches))).String(), "interval", c.Interval*time.Duration(stretch))
		})
	}
}

func wholeTicks(ticks float64) int64 { return max(1, int64(math.Ceil(ticks))) }

// governCollectors sets the periods of the slow loops, and returns the share of
// time that they take.
func (c *Config) governCollectors(workers []*worker) float64 {
	demands := make([]demand, 0, len(workers)*int(numSlowJobs))
	var total, inFlight float64
	for _, w := range workers {
		for job, cost := range w.pace.costs.takeSlow() {
			period := slowJob(job).period().Seconds()
			demands = append(demands, demand{cost.total.Seconds(), period})
			total, inFlight = total+cost.total.Seconds()/period, inFlight+cost.exclusive.Seconds()/period
		}
	}
	// A collector makes many calls, so only the time in which any collector is
	// in flight is known. Each gets its part of that.
	for i := range demands {
		if total > 0 {
			demands[i].cost *= inFlight / total
		}
	}
	stretches, used := fit(demands, collectorShare*c.Budget)
	for i, w := range workers {
		var longest time.Duration
		for job := range numSlowJobs {
			stretch := stretches[i*int(numSlowJobs)+int(job)]
			period := time.Duration(max(stretch*float64(job.period()), slowMemory*float64(w.pace.slowPeriod(job)))).Truncate(time.Millisecond)
			w.pace.slowPeriods[job].Store(int64(period))
			if period > job.period() && job != ringJob {
				longest = max(longest, period)
			}
		}
		w.pace.collectorPeriod.Store(int64(longest))
	}
	return used
}
