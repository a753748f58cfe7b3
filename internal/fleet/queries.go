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
// the match.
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

// lastInRange selects the series that existed at any time in the range.
func (r Request) lastInRange(series string) string {
	return fmt.Sprintf("last_over_time(%s[%s])", series, model.Duration(r.Range))
}

func (r Request) perGPU(aggregation, expression string) string {
	return fmt.Sprintf("%s by (%s) (%s)", aggregation, r.gpuLabels(), expression)
}

// lastTime is the last step at which an expression had a value.
func (r Request) lastTime(expression string) string {
	return fmt.Sprintf("max_over_time((%s * 0 + time())[%s:%s])", r.perGPU("count", expression), model.Duration(r.Range), model.Duration(r.step()))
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

	return []query{
		{busyNow + " and " + latest("gpu_up"), func(r *record, _ model.Metric, v float64) { combine(&r.busyNow, v, math.Max) }},
		{latest("memory_used_bytes") + " / " + latest("memory_total_bytes"),
			func(r *record, _ model.Metric, v float64) { combine(&r.memoryShare, v, math.Max) }},
		{r.perGPU("max", r.lastInRange(r.series("condition_info", "severity", severityProblem))), func(r *record, _ model.Metric, _ float64) { r.HadProblem = true }},
	}
}
