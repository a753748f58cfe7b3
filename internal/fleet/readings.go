package fleet

import (
	"fmt"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// reading is a query of one of the exporter's metrics, and how its value in a step enters a Usage.
type reading struct {
	query string
	// isCounter is true if each target that serves the GPU adds to the value.
	isCounter bool
	add       addFunc
}

// addFunc adds a value to a usage. cause is the series' label of that name, if it has one.
type addFunc func(usage *Usage, cause string, value float64)

// readings lists all that a Usage is made of. None needs a histogram, whose
// series depend on how it is scraped.
func (r Request) readings(over v1.Range) []reading {
	inStep := func(aggregation, function, series string) string {
		return fmt.Sprintf("%s by (%s, cause) (%s(%s[%s]))", aggregation, r.gpuLabels(), function, series, model.Duration(over.Step))
	}
	gauge := func(aggregation, function, series string, add addFunc) reading {
		return reading{query: inStep(aggregation, function, series), add: add}
	}
	// increase() needs two scrapes and extrapolates, so it does not add up over
	// short steps. There the counter itself is read, and Client.readSteps subtracts.
	counter := func(series string, add addFunc) reading {
		if r.isOneStep(over) {
			series = inStep("sum", "increase", series)
		}
		return reading{query: series, isCounter: true, add: add}
	}
	known := func(signal string) string { return r.series("signal_observed_seconds_total", is("signal", signal)) }
	capped := r.series("throttled_busy_seconds_total", is("cause", "power_cap"))
	slowed := r.series("condition_info", is("severity", severityProblem), isOneOf("condition", slowdowns()...))
	limitLowered := r.series("condition_info", is("condition", string(diagnosis.PowerLimitLowered)))
	celsius := r.series("temperature_celsius")
	maxCelsius := r.series("temperature_window_max_celsius")

	all := []reading{
		counter(r.series("observed_seconds_total"), func(u *Usage, _ string, v float64) { u.ObservedSeconds += v }),
		counter(r.series("busy_seconds_total"), func(u *Usage, _ string, v float64) { addTo(&u.BusySeconds, v) }),
		counter(r.series("sm_busy_cycles_total"), func(u *Usage, _ string, v float64) { addTo(&u.BusyCycles, v) }),
		counter(r.series("sm_clock_observed_busy_seconds_total"), func(u *Usage, _ string, v float64) { u.ClockSeconds += v }),
		counter(known("reasons"), func(u *Usage, _ string, v float64) { addTo(&u.ReasonsSeconds, v) }),
		counter(known("utilization"), func(u *Usage, _ string, v float64) { addTo(&u.UtilizationSeconds, v) }),
		counter(capped, func(u *Usage, _ string, v float64) { u.CappedSeconds += v }),
		counter(r.clockLostSeries(over), func(u *Usage, cause string, v float64) { u.LostSeconds[cause] += v }),
		counter(r.series("power_window_watts_sum"), func(u *Usage, _ string, v float64) { u.WattMilliseconds += v }),
		counter(r.series("power_window_watts_count"), func(u *Usage, _ string, v float64) { u.PowerMilliseconds += v }),
		gauge("sum", "sum_over_time", celsius, func(u *Usage, _ string, v float64) { u.CelsiusSum += v }),
		gauge("sum", "count_over_time", celsius, func(u *Usage, _ string, v float64) { u.CelsiusCount += v }),
		gauge("max", "max_over_time", maxCelsius, func(u *Usage, _ string, v float64) { raise(&u.MaxCelsius, v) }),
		gauge("max", "count_over_time", r.series("gpu_up"), func(u *Usage, _ string, v float64) { u.Scrapes += v }),
		gauge("max", "count_over_time", slowed, func(u *Usage, _ string, v float64) { u.SlowedScrapes += v }),
		gauge("max", "count_over_time", limitLowered, func(u *Usage, _ string, _ float64) { u.LimitLowered = true }),
	}
	if !r.Account {
		return all
	}
	reference := r.series("sm_clock_reference_hertz")
	return append(all,
		counter(r.series("tensor_cycles_total"), func(u *Usage, _ string, v float64) { addTo(&u.TensorCycles, v) }),
		gauge("max", "max_over_time", reference, func(u *Usage, _ string, v float64) { u.ReferenceHertz = max(u.ReferenceHertz, v) }),
	)
}

// clockLostSeries selects the counters of clock lost. For many steps, it leaves out the causes that stay at 0, which
// would be half of all points. It always keeps one cause, to tell a GPU that lost nothing from one that reports no loss.
func (r Request) clockLostSeries(over v1.Range) string {
	all := r.series("clock_lost_seconds_total")
	if r.isOneStep(over) {
		return all
	}
	kept := r.series("clock_lost_seconds_total", is("cause", "unknown"))
	return fmt.Sprintf("%[1]s and max_over_time(%[1]s[%[2]s] @ end()) > 0 or %[3]s", all, model.Duration(over.End.Sub(over.Start)), kept)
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
	targets := fmt.Sprintf("count by (%s, uuid) (%s == 1)", r.clusterLabel(), r.series("gpu_up", isNot("uuid", "")))
	return fmt.Sprintf("avg_over_time((%s)[%s:%s])", targets, model.Duration(step), model.Duration(min(step, r.step())))
}

// addTo adds a value to a figure that is nil until it has one.
func addTo(figure **float64, value float64) {
	if *figure == nil {
		*figure = new(0.0)
	}
	**figure += value
}

// raise keeps the highest value in a figure that is nil until it has one.
func raise(figure **float64, value float64) {
	if *figure == nil || value > **figure {
		*figure = new(value)
	}
}
