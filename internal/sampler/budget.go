package sampler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// The budget is a share of wall time, and it limits two things:
//
//   - The time that one GPU's samples take.
//   - The time in which any call to any GPU is in flight, the slow jobs' calls included.
//     All GPUs may queue on one lock in the driver, and the user's job needs that lock too.
//
// Calls that do not fit are made less often. A stretch is the factor by which the period of
// a call grows. The costliest calls are stretched most, so one slow call does not slow the others.

const (
	// lockHeadroom allows for error in the estimate of how long the lock is held.
	lockHeadroom = 0.9
	// slowJobShare is the most of the budget that the slow jobs may take.
	slowJobShare = 0.4
)

// demand is a call that is wanted again and again. Both fields are in seconds.
type demand struct{ cost, period float64 }

// fit returns a stretch for each demand, such that the calls take at most the budget.
// It also returns the share of time that the calls then take.
func fit(demands []demand, budget float64) (stretches []float64, used float64) {
	ceiling, used := costCeiling(demands, budget)
	stretches = make([]float64, len(demands))
	for i, call := range demands {
		stretches[i] = max(1, call.cost/ceiling)
	}
	return stretches, used
}

// costCeiling returns the highest cost at which a call can keep its period. A costlier call is
// stretched until it takes as much time as if it had that cost. The ceiling is infinite if all calls fit.
func costCeiling(demands []demand, budget float64) (ceiling, used float64) {
	// callsLeft is the number of calls in a second, of the demands that the loop below has not passed.
	var callsLeft float64
	for _, call := range demands {
		callsLeft += 1 / call.period
	}
	cheapestFirst := slices.SortedFunc(slices.Values(demands), func(a, b demand) int { return cmp.Compare(a.cost, b.cost) })
	for _, call := range cheapestFirst {
		if used+call.cost*callsLeft > budget {
			// This call does not fit, so it and the costlier ones share what is left.
			return (budget - used) / callsLeft, budget
		}
		used += call.cost / call.period
		callsLeft -= 1 / call.period
	}
	return math.Inf(1), used
}

// applyBudget sets how often each GPU that is up makes each call. It overwrites workers.
func (c *Config) applyBudget(workers []*worker) {
	workers = slices.DeleteFunc(workers, func(w *worker) bool { return w.status.down() })
	usedBySlowJobs := c.paceSlowJobs(workers)

	costs := make([]signalCosts, len(workers))
	for i, w := range workers {
		costs[i] = w.pace.costs.takeSignalCosts()
	}
	lock := c.shareLock(costs, lockHeadroom*c.Budget-usedBySlowJobs)
	for i, w := range workers {
		c.paceSignals(w, &costs[i], &lock)
	}
}

// paceSlowJobs sets the periods of the slow jobs, and returns the share of time that they take.
func (c *Config) paceSlowJobs(workers []*worker) (used float64) {
	// The demands of each worker follow each other, in the order of the jobs.
	demands := make([]demand, 0, len(workers)*int(numSlowJobs))
	var totalShare, inFlightShare float64
	for _, w := range workers {
		for job, cost := range w.pace.costs.slowJobCosts() {
			period := slowJob(job).period().Seconds()
			demands = append(demands, demand{cost: cost.total.Seconds(), period: period})
			totalShare += cost.total.Seconds() / period
			inFlightShare += cost.exclusive.Seconds() / period
		}
	}
	// A collector makes many calls, so its own turns at the lock are not known. Only the time in
	// which any job is in flight is known. Each job is charged in proportion to how long it took.
	if totalShare > 0 {
		for i := range demands {
			demands[i].cost *= inFlightShare / totalShare
		}
	}

	stretches, used := fit(demands, slowJobShare*c.Budget)
	for _, w := range workers {
		w.pace.stretchSlowJobs(stretches[:numSlowJobs])
		stretches = stretches[numSlowJobs:]
	}
	return used
}

// sharedLock is what the driver's lock asks of the fast loops of all GPUs. Both fields are by signal.
type sharedLock struct {
	stretches []float64
	// medianTurn is the time in seconds for which a typical GPU's call holds the lock.
	medianTurn [aggregate.NumSignals]float64
}

// shareLock fits the samples of all GPUs together into the budget.
func (c *Config) shareLock(costs []signalCosts, budget float64) sharedLock {
	var lock sharedLock
	var demands [aggregate.NumSignals]demand
	turns := make([]float64, 0, len(costs))
	for signal := range aggregate.NumSignals {
		turns = turns[:0]
		for i := range costs {
			if cost := costs[i][signal]; cost.total > 0 {
				turns = append(turns, cost.exclusive)
			}
		}
		demands[signal].period = c.signalPeriod(signal).Seconds()
		if len(turns) > 0 {
			slices.Sort(turns)
			median := turns[(len(turns)-1)/2]
			lock.medianTurn[signal] = median
			demands[signal].cost = sumOfTurns(turns, median)
		}
	}
	lock.stretches, _ = fit(demands[:], budget)
	return lock
}

// sumOfTurns adds up the GPUs' turns, but limits each to a few times the median. A GPU
// that is slow by itself is held to its own budget, and must not slow its neighbours.
func sumOfTurns(turns []float64, median float64) (sum float64) {
	// The limit is the median for two GPUs, and grows to four times the median for eight.
	factor := min(max(float64(len(turns))/2, 1), 4)
	for _, turn := range turns {
		sum += min(turn, median*factor)
	}
	return sum
}

// bypassedBy reports whether a GPU's call is so much quicker than the other GPUs' calls
// that it cannot have queued with them. Such a call holds up no other.
func (l *sharedLock) bypassedBy(signal aggregate.Signal, cost meanCost) bool {
	const timesQuicker = 32
	return cost.total > 0 && cost.total*timesQuicker <= l.medianTurn[signal]
}

// paceSignals stretches each signal of one GPU as much as its own budget or the lock needs.
func (c *Config) paceSignals(w *worker, costs *signalCosts, lock *sharedLock) {
	var demands [aggregate.NumSignals]demand
	for signal := range aggregate.NumSignals {
		demands[signal] = demand{cost: costs[signal].total, period: c.signalPeriod(signal).Seconds()}
	}
	stretches, _ := fit(demands[:], c.Budget)
	for signal := range aggregate.NumSignals {
		if !lock.bypassedBy(signal, costs[signal]) {
			stretches[signal] = max(stretches[signal], lock.stretches[signal])
		}
	}
	w.pace.stretchSignals(c, stretches)

	if longest := slices.Max(stretches); longest > 1 {
		w.pace.logSlowed.Do(func() {
			slowest := aggregate.Signal(slices.Index(stretches, longest))
			interval := c.Interval * time.Duration(w.pace.ticksPerSample.Load())
			w.log.Info("Some driver calls are slow, so they are made less often to stay within --sampler.driver-budget",
				"slowest", slowest.String(), "interval", interval)
		})
	}
}
