package fleet

import (
	"fmt"
	"math"
	"time"

	"github.com/prometheus/common/model"
)

// reading is one of the exporter's series, and how a step of it enters a Usage.
type reading struct {
	query string
	// counter is true if each target that serves the GPU adds to the value.
	counter bool
	add     func(u *Usage, cause string, value float64)
}

// readings lists all that a Usage is made of. None needs a histogram, whose
// series depend on how it is scraped.
func (r Request) readings(over steps) []reading {
	inStep := func(aggregation, function, series string) string {
		return fmt.Sprintf("%s by (%s, cause) (%s(%s[%s]))", aggregation, r.gpuLabels(), function, series, model.Duration(over.Step))
	}
	gauge := func(aggregation, function, name string, add func(*Usage, string, float64)) reading {
		return reading{query: inStep(aggregation, function, r.series(name)), add: add}
	}
	// increase() needs two scrapes and extrapolates, so it does not add up over
	// short steps. There the counter itself is read, and Client.histories subtracts.
	counter := func(series string, add func(*Usage, string, float64)) reading {
		if r.isOneStep(over) {
			series = inStep("sum", "increase", series)
		}
		return reading{query: series, counter: true, add: add}
	}
	lost := r.series("clock_lost_seconds_total")
	if !r.isOneStep(over) {
		// Most causes stay at 0, and would be a third of all points. One is
		// kept, to tell a GPU that lost nothing from one that reports no loss.
		lost = fmt.Sprintf("%[1]s and max_over_time(%[1]s[%[2]s] @ end()) > 0 or %[3]s",
			lost, model.Duration(over.End.Sub(over.Start)), r.series("clock_lost_seconds_total", "cause", "unknown"))
	}
	known := func(signal string) string { return r.series("signal_observed_seconds_total", "signal", signal) }

	return []reading{
		counter(r.series("observed_seconds_total"), func(u *Usage, _ string, v float64) { u.ObservedSeconds += v }),
		counter(r.series("busy_seconds_total"), func(u *Usage, _ string, v float64) { combine(&u.BusySeconds, v, sum) }),
		counter(r.series("sm_busy_cycles_total"), func(u *Usage, _ string, v float64) { combine(&u.BusyCycles, v, sum) }),
		counter(r.series("sm_clock_observed_busy_seconds_total"), func(u *Usage, _ string, v float64) { u.ClockSeconds += v }),
		counter(known("reasons"), func(u *Usage, _ string, v float64) { combine(&u.ReasonsSeconds, v, sum) }),
		counter(known("utilization"), func(u *Usage, _ string, v float64) { combine(&u.UtilizationSeconds, v, sum) }),
		counter(r.series("throttled_busy_seconds_total", "cause", "power_cap"), func(u *Usage, _ string, v float64) { u.CappedSeconds += v }),
		counter(lost, func(u *Usage, cause string, v float64) { u.LostSeconds[cause] += v }),
		counter(r.series("power_window_watts_sum"), func(u *Usage, _ string, v float64) { u.WattMilliseconds += v }),
		counter(r.series("power_window_watts_count"), func(u *Usage, _ string, v float64) { u.PowerMilliseconds += v }),
		gauge("sum", "sum_over_time", "temperature_celsius", func(u *Usage, _ string, v float64) { u.CelsiusSum += v }),
		gauge("sum", "count_over_time", "temperature_celsius", func(u *Usage, _ string, v float64) { u.CelsiusCount += v }),
		gauge("max", "max_over_time", "temperature_window_max_celsius", func(u *Usage, _ string, v float64) { combine(&u.MaxCelsius, v, math.Max) }),
		gauge("min", "min_over_time", "power_limit_watts", func(u *Usage, _ string, v float64) { combine(&u.LimitWatts, v, math.Min) }),
		gauge("max", "max_over_time", "power_default_limit_watts", func(u *Usage, _ string, v float64) { combine(&u.DefaultLimitWatts, v, math.Max) }),
	}
}

// targetsQuery asks how many targets served each GPU at once, on average in a step.
func (r Request) targetsQuery(step time.Duration) string {
	return fmt.Sprintf("avg_over_time((count by (%s, uuid) (gpupulse_gpu_up%s == 1))[%s:%s])",
		r.clusterLabel(), r.Selector.withoutInfo().and("uuid", "!=", ""), model.Duration(step), model.Duration(min(step, r.step())))
}

func sum(a, b float64) float64 { return a + b }

// combine folds a value into a figure that is nil until it has one.
func combine(into **float64, value float64, with func(a, b float64) float64) {
	if *into == nil {
		*into = new(value)
	} else {
		**into = with(**into, value)
	}
}
