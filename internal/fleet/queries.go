package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// stateQuery is an expression, and what each of its samples means for the record of the sample's GPU.
//
// No query joins one GPU's targets in PromQL, where a second target would fail the match.
type stateQuery struct {
	text  string
	apply func(gpu *record, sample *model.Sample)
}

// stepsPerRange is how finely a range is cut where a query must follow changes in it.
const stepsPerRange = 120

func (r Request) step() time.Duration { return stepOf(r.Range) }

func stepOf(span time.Duration) time.Duration {
	return max(span/stepsPerRange, time.Second).Truncate(time.Second)
}

// gpuLabels are those that identify needs.
func (r Request) gpuLabels() string { return string(r.clusterLabel()) + ", instance, gpu, uuid" }

// series selects one of the exporter's metrics, named without its prefix, for the GPUs of the request.
func (r Request) series(name string, more ...matcher) string {
	return "gpupulse_" + name + append(r.Selector.withoutInfo(), more...).String()
}

func is(label, value string) matcher { return matcher{label, "=", value} }

func isNot(label, value string) matcher { return matcher{label, "!=", value} }

// isOneOf takes values that need no escape in a regular expression.
func isOneOf(label string, values ...string) matcher {
	return matcher{label, "=~", strings.Join(values, "|")}
}

// lastInRange selects the series that existed at any time in the range.
func (r Request) lastInRange(series string) string {
	return fmt.Sprintf("last_over_time(%s[%s])", series, model.Duration(r.Range))
}

func (r Request) perGPU(aggregation, expression string) string {
	return fmt.Sprintf("%s by (%s) (%s)", aggregation, r.gpuLabels(), expression)
}

// lastTime is the last step at which an expression had a value.
func (r Request) lastTime(expression string) string {
	now := r.perGPU("count", expression) + " * 0 + time()"
	return fmt.Sprintf("max_over_time((%s)[%s:%s])", now, model.Duration(r.Range), model.Duration(r.step()))
}

// stateQueries ask how things stand at the end of the range.
func (r Request) stateQueries() []stateQuery {
	// One query asks for both, so that a scrape cannot arrive between them.
	health := fmt.Sprintf("timestamp(%s) or timestamp(%s)", r.series("verdict_info"), r.series("condition_info"))
	queries := []stateQuery{
		{fmt.Sprintf("timestamp(gpupulse_gpu_info%s)", r.Selector), keepNewestLabels},
		{r.perGPU("max", r.series("gpu_up")), func(gpu *record, sample *model.Sample) { raise(&gpu.up, float64(sample.Value)) }},
		{health, addVerdictOrCondition},
	}
	if r.Since {
		queries = append(queries, stateQuery{r.lastTime(r.series("gpu_up") + " == 1"), keepLastUp})
	}
	if r.Free {
		queries = append(queries, r.freeQueries()...)
	}
	return queries
}

func keepNewestLabels(gpu *record, timestamp *model.Sample) {
	at := float64(timestamp.Value)
	// On a tie, all GPUs of a node must choose the same one of its targets.
	winsTie := at == gpu.seenAt && targetOf(timestamp.Metric) < gpu.usage.node()
	if at > gpu.seenAt || winsTie {
		gpu.setLabels(timestamp.Metric)
		gpu.seenAt = at
	}
}

func addVerdictOrCondition(gpu *record, timestamp *model.Sample) {
	series := scraped{labels: timestamp.Metric, at: float64(timestamp.Value)}
	if series.labels["condition"] == "" {
		gpu.verdicts = append(gpu.verdicts, series)
	} else {
		gpu.conditions = append(gpu.conditions, series)
	}
}

func keepLastUp(gpu *record, timestamp *model.Sample) {
	if at := wholeSecond(timestamp.Value); at.After(gpu.usage.LastUp) {
		gpu.usage.LastUp = at
	}
}

// wholeSecond reads a value that is a time in Unix seconds.
func wholeSecond(value model.SampleValue) time.Time { return time.Unix(int64(value), 0).UTC() }

// freeQueries ask which GPUs could be given to a job.
func (r Request) freeQueries() []stateQuery {
	latest := func(name string) string { return r.perGPU("max", r.series(name)) }
	// If the scrapes are too far apart for rate, the last two decide.
	busyRate := fmt.Sprintf("rate(%[1]s[%[2]s]) or irate(%[1]s[5m])", r.series("busy_seconds_total"), model.Duration(min(idleFor, r.Range/4)))
	busyShare := r.perGPU("max", busyRate) + " and " + latest("gpu_up")
	memoryShare := latest("memory_used_bytes") + " / " + latest("memory_total_bytes")
	problems := r.perGPU("max", r.lastInRange(r.series("condition_info", is("severity", severityProblem))))
	return []stateQuery{
		{busyShare, func(gpu *record, sample *model.Sample) { raise(&gpu.busyShare, float64(sample.Value)) }},
		{memoryShare, func(gpu *record, sample *model.Sample) { raise(&gpu.memoryShare, float64(sample.Value)) }},
		{problems, func(gpu *record, _ *model.Sample) { gpu.usage.HadProblem = true }},
	}
}
