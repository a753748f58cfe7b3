package fleet

import (
	"fmt"
	"math"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// reading is one of the exporter's series, and how a step of it enters a Usage.
type reading struct {
	query string
	// counter is true if each target that serves the GPU adds to the value.
	counter bool
	// add gets the series' cause, if it has one.
	add func(u *Usage, part string, value float64)
}

// readings lists all that a Usage is made of. None needs a histogram, whose
// series depend on how it is scraped.
func (r Request) readings(over v1.Range) []reading {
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
		// Most causes stay at 0, and would be half of all points.
		lost += fmt.Sprintf(" and max_over_time(%s[%s] @ end()) > 0", lost, model.Duration(over.End.Sub(over.Start)))
		// One cause is kept, to tell a GPU that lost nothing from one that reports no loss.
		lost += " or " + r.series("clock_lost_seconds_total", "cause", "unknown")
	}
	scrapesWith := func(severity string, names []string, add func(*Usage, string, float64)) reading {
		selector := r.Selector.withoutInfo().and("severity", "=~", severity).and("condition", "=~", strings.Join(names, "|"))
		return reading{query: inStep("max", "count_over_time", "gpupulse_condition_info"+selector.String()), add: add}
	}
	known := func(signal string) string { return r.series("signal_observed_seconds_total", "signal", signal) }

	all := []reading{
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
		gauge("max", "count_over_time", "gpu_up", func(u *Usage, _ string, v float64) { u.Scrapes += v }),
		scrapesWith(severityProblem, slowdowns(), func(u *Usage, _ string, v float64) { u.SlowedScrapes += v }),
		scrapesWith(".+", []string{string(diagnosis.PowerLimitLowered)}, func(u *Usage, _ string, _ float64) { u.LimitLowered = true }),
	}
	if !r.Account {
		return all
	}
	return append(all,
		counter(r.series("tensor_cycles_total"), func(u *Usage, _ string, v float64) { combine(&u.TensorCycles, v, sum) }),
		gauge("max", "max_over_time", "sm_clock_reference_hertz", func(u *Usage, _ string, v float64) { u.ReferenceHertz = max(u.ReferenceHertz, v) }),
	)
}

// slowdowns returns the conditions under which a GPU's clock is not that of a sound one.
func slowdowns() []string {
	names := []string{string(diagnosis.PowerBrake), string(diagnosis.HWSlowdown), string(diagnosis.PowerSensorFault)}
	for _, row := range diagnosis.Table() {
		if row.Verdict == diagnosis.Thermal || row.Verdict == diagnosis.SlowClock {
			names = append(names, string(row.Name))
		}
	}
	return names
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
