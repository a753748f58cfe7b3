package fleet

import (
	"fmt"
	"math"
	"time"

	"github.com/prometheus/common/model"
)

// query is an expression, and how each of its samples enters its GPU's record.
//
// No query joins one GPU's targets in PromQL, where a second target would fail
// the match. None needs a histogram, whose series depend on how it is scraped.
type query struct {
	text string
	fold func(r *record, labels model.Metric, value float64)
}

// stepsPerRange is how finely a range is cut where a query must follow changes in it.
const stepsPerRange = 120

func (r Request) step() time.Duration {
	return max(r.Range/stepsPerRange, time.Second).Truncate(time.Second)
}

// gpuLabels are those that identify needs.
func (r Request) gpuLabels() string { return string(r.clusterLabel()) + ", instance, gpu, uuid" }

// series selects one of the exporter's metrics, with more labels as pairs of name and value.
func (r Request) series(name string, more ...string) string {
	selector := r.Selector.withoutInfo()
	for i := 0; i < len(more); i += 2 {
		selector = selector.and(more[i], "=", more[i+1])
	}
	return "gpupulse_" + name + selector.String()
}

// overRange applies a function such as increase to the range of a series.
func (r Request) overRange(function, series string) string {
	return fmt.Sprintf("%s(%s[%s])", function, series, model.Duration(r.Range))
}

// overSteps applies a function such as max_over_time to an expression's value at each step.
func (r Request) overSteps(function, expression string) string {
	return fmt.Sprintf("%s((%s)[%s:%s])", function, expression, model.Duration(r.Range), model.Duration(r.step()))
}

func (r Request) perGPU(aggregation, expression string) string {
	return fmt.Sprintf("%s by (%s) (%s)", aggregation, r.gpuLabels(), expression)
}

// lastTime is the last step at which an expression had a value.
func (r Request) lastTime(expression string) string {
	return r.overSteps("max_over_time", r.perGPU("count", expression)+" * 0 + time()")
}

func sum(a, b float64) float64 { return a + b }

func combine(into **float64, value float64, with func(a, b float64) float64) {
	if *into == nil {
		*into = new(value)
	} else {
		**into = with(**into, value)
	}
}

// stateQueries ask how things stand at the end of the range.
func (r Request) stateQueries() []query {
	queries := []query{
		{fmt.Sprintf("timestamp(gpupulse_gpu_info%s)", r.Selector), func(r *record, labels model.Metric, at float64) {
			// On a tie, all GPUs of a node must choose the same one of its targets.
			if at > r.seenAt || at == r.seenAt && targetOf(labels) < r.node() {
				r.describe(labels)
				r.seenAt = at
			}
		}},
		{r.perGPU("max", r.series("gpu_up")), func(r *record, _ model.Metric, v float64) { combine(&r.up, v, math.Max) }},
		// One query for both, so that a scrape cannot arrive between them.
		{fmt.Sprintf("timestamp(%s) or timestamp(%s)", r.series("verdict_info"), r.series("condition_info")), func(r *record, labels model.Metric, at float64) {
			if labels["condition"] == "" {
				r.verdicts = append(r.verdicts, scraped{labels, at})
			} else {
				r.conditions = append(r.conditions, scraped{labels, at})
			}
		}},
	}
	if r.Since {
		queries = append(queries, query{r.lastTime(r.series("gpu_up") + " == 1"), func(r *record, _ model.Metric, at float64) {
			if at := time.Unix(int64(at), 0).UTC(); at.After(r.LastUp) {
				r.LastUp = at
			}
		}})
	}
	if r.Free {
		queries = append(queries, r.freeQueries()...)
	}
	return queries
}

func (r Request) freeQueries() []query {
	latest := func(name string) string { return r.perGPU("max", r.series(name)) }
	busy := r.series("busy_seconds_total")
	// If the scrapes are too far apart for rate, the last two decide.
	busyNow := r.perGPU("max", fmt.Sprintf("rate(%[1]s[%[2]s]) or irate(%[1]s[5m])", busy, model.Duration(min(idleFor, r.Range/4))))

	worked := fmt.Sprintf("%[1]s > %[1]s offset %[2]s", busy, model.Duration(r.step()))
	problem := r.series("condition_info", "severity", severityProblem)
	workedSick := fmt.Sprintf("%[1]s and on (%[2]s) (%[3]s or last_over_time(%[3]s[%[4]s]))", worked, r.gpuLabels(), problem, model.Duration(r.step()))

	return []query{
		{busyNow + " and " + latest("gpu_up"), func(r *record, _ model.Metric, v float64) { combine(&r.busyNow, v, math.Max) }},
		{latest("memory_used_bytes") + " / " + latest("memory_total_bytes"),
			func(r *record, _ model.Metric, v float64) { combine(&r.memoryShare, v, math.Max) }},
		{r.lastTime(workedSick) + " == " + r.lastTime(worked), func(r *record, _ model.Metric, _ float64) { r.SickWhenLastBusy = true }},
	}
}

// usageQueries ask what each GPU did in the whole range.
func (r Request) usageQueries() []query {
	total := func(name string, more ...string) string {
		return r.perGPU("sum", r.overRange("increase", r.series(name, more...)))
	}
	overTime := func(which, name string) string {
		return r.perGPU(which, r.overRange(which+"_over_time", r.series(name)))
	}
	targets := fmt.Sprintf(`count by (%s, uuid) (gpupulse_gpu_up%s == 1)`, r.clusterLabel(), r.Selector.withoutInfo().and("uuid", "!=", ""))

	return []query{
		{total("observed_seconds_total"), func(r *record, _ model.Metric, v float64) { r.ObservedSeconds += v }},
		{total("busy_seconds_total"), func(r *record, _ model.Metric, v float64) { combine(&r.BusySeconds, v, sum) }},
		{total("sm_busy_cycles_total"), func(r *record, _ model.Metric, v float64) { combine(&r.BusyCycles, v, sum) }},
		{total("sm_clock_observed_busy_seconds_total"), func(r *record, _ model.Metric, v float64) { r.ClockSeconds += v }},
		{total("signal_observed_seconds_total", "signal", "reasons"), func(r *record, _ model.Metric, v float64) { combine(&r.ReasonsSeconds, v, sum) }},
		{total("signal_observed_seconds_total", "signal", "utilization"), func(r *record, _ model.Metric, v float64) { combine(&r.UtilizationSeconds, v, sum) }},
		{total("throttled_busy_seconds_total", "cause", "power_cap"), func(r *record, _ model.Metric, v float64) { r.CappedSeconds += v }},
		{fmt.Sprintf("sum by (%s, cause) (%s)", r.gpuLabels(), r.overRange("increase", r.series("clock_lost_seconds_total"))),
			func(r *record, labels model.Metric, v float64) { r.LostSeconds[string(labels["cause"])] += v }},
		{total("power_window_watts_sum"), func(r *record, _ model.Metric, v float64) { r.WattMilliseconds += v }},
		{total("power_window_watts_count"), func(r *record, _ model.Metric, v float64) { r.PowerMilliseconds += v }},
		{overTime("max", "temperature_window_max_celsius"), func(r *record, _ model.Metric, v float64) { combine(&r.MaxCelsius, v, math.Max) }},
		{overTime("avg", "temperature_celsius"), func(r *record, _ model.Metric, v float64) { combine(&r.MeanCelsius, v, math.Min) }},
		{overTime("min", "power_limit_watts"), func(r *record, _ model.Metric, v float64) { combine(&r.LimitWatts, v, math.Min) }},
		{overTime("max", "power_default_limit_watts"), func(r *record, _ model.Metric, v float64) { combine(&r.DefaultLimitWatts, v, math.Max) }},
		{r.overSteps("avg_over_time", targets), func(r *record, _ model.Metric, v float64) { r.Targets = v }},
	}
}
