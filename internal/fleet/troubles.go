package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// Trouble is all the times that one GPU had one problem in the range.
type Trouble struct {
	Condition string `json:"condition"`
	// Xids has the serious codes that were raised.
	Xids  []int `json:"xids,omitempty"`
	Times int   `json:"times"`
	// Seconds is how long the exporter reported it.
	Seconds float64   `json:"seconds"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`

	runs []run
}

// run is an unbroken time with a problem.
type run struct{ from, until time.Time }

// goesOnIn is true if next begins in the run, or at most gap after it, and does not end before it.
func (r run) goesOnIn(next run, gap time.Duration) bool {
	isLater := !next.from.Before(r.from) && !next.until.Before(r.until)
	return isLater && next.from.Sub(r.until) <= gap
}

// joined sorts the runs, and makes one of those that are at most gap apart.
func joined(runs []run, gap time.Duration) (whole []run) {
	for _, r := range slices.SortedFunc(slices.Values(runs), func(a, b run) int { return a.from.Compare(b.from) }) {
		if last := len(whole) - 1; last < 0 || r.from.Sub(whole[last].until) > gap {
			whole = append(whole, r)
		} else if r.until.After(whole[last].until) {
			whole[last].until = r.until
		}
	}
	return whole
}

func secondsOf(runs []run) (seconds float64) {
	for _, r := range runs {
		seconds += r.until.Sub(r.from).Seconds()
	}
	return seconds
}

// sameXid is how far apart the times of one Xid can be, as an event and a line of the kernel log give them.
const sameXid = 1500 * time.Millisecond

// readTroubles follows the conditions through the range. A serious Xid holds until a repair, and its counter can begin
// anew with the exporter, so each Xid is known by its timestamp.
func (c *Client) readTroubles(ctx context.Context, request Request, gpus roster) error {
	var codes []string
	for _, xid := range criteria.Get().Xids {
		if xid.Severity == severityProblem {
			codes = append(codes, strconv.FormatUint(xid.Code, 10))
		}
	}
	conditions := request.series("condition_info", "severity", severityProblem)
	xids := "gpupulse_xid_last_timestamp_seconds" + request.Selector.withoutInfo().and("xid", "=~", strings.Join(codes, "|")).String()
	// An event that a crash followed was never scraped as a condition.
	eventNames := strings.Join([]string{string(diagnosis.SeriousXid), string(diagnosis.UncorrectableECC), string(diagnosis.SwitchError)}, "|")
	events := "gpupulse_incident_last_timestamp_seconds" + request.Selector.withoutInfo().and("condition", "=~", eventNames).String()
	queries := func(step model.Duration) []string {
		return []string{
			// The plain series fills the steps that are shorter than the scrape interval.
			fmt.Sprintf("max by (%s, condition) (max_over_time(%s[%s]) or %[2]s)", request.gpuLabels(), conditions, step),
			fmt.Sprintf("max_over_time(%s[%s])", xids, step),
			fmt.Sprintf("max_over_time(%s[%s])", events, step),
		}
	}
	seen, raised := map[identity]map[string][]run{}, map[identity]map[string][]run{}
	note := func(in map[identity]map[string][]run, id identity, name model.LabelValue, r run, gap time.Duration) {
		if in[id] == nil {
			in[id] = map[string][]run{}
		}
		// Most points only prolong the latest run.
		if runs := in[id][string(name)]; len(runs) > 0 && runs[len(runs)-1].goesOnIn(r, gap) {
			runs[len(runs)-1].until = r.until
		} else {
			in[id][string(name)] = append(runs, r)
		}
	}
	start := request.End.Add(-request.Range)
	for _, slice := range request.slicesOfHistory() {
		step, queries := slice.Step, queries(model.Duration(slice.Step))
		answers, err := inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Matrix, error) { return c.matrix(ctx, queries[i], slice) })
		if err != nil {
			return err
		}
		for _, series := range answers[0] {
			for _, point := range series.Values {
				at := point.Timestamp.Time().UTC()
				note(seen, request.identify(series.Metric), series.Metric["condition"], run{at.Add(-step), at}, 0)
			}
		}
		for _, series := range answers[1] {
			for _, at := range timesSince(series, start) {
				note(raised, request.identify(series.Metric), series.Metric["xid"], run{at, at}, sameXid)
			}
		}
		for _, series := range answers[2] {
			for _, at := range timesSince(series, start) {
				note(seen, request.identify(series.Metric), series.Metric["condition"], run{at, at}, 0)
			}
		}
	}
	for id, r := range gpus {
		for _, condition := range slices.Sorted(maps.Keys(seen[id])) {
			r.Troubles = append(r.Troubles, newTrouble(condition, seen[id][condition], raised[id]))
		}
	}
	return nil
}

// timesSince returns the times that a series of timestamps has had as its value, from start on.
func timesSince(series *model.SampleStream, start time.Time) []time.Time {
	var times []time.Time
	for _, point := range series.Values {
		if at := time.UnixMilli(int64(1000 * point.Value)).UTC(); !at.Before(start) {
			times = append(times, at)
		}
	}
	return slices.CompactFunc(times, time.Time.Equal)
}

// slicesOfHistory covers the range in order: its last hour closely, and the rest by the minute.
func (r Request) slicesOfHistory() (all []v1.Range) {
	const closely = 3 * time.Second
	step := min(r.step(), closely)
	for end, start := r.End, r.End.Add(-r.Range); end.Sub(start) >= step; step = maxJobStep {
		length := min(end.Sub(start).Truncate(step), maxSliceSteps*step)
		all, end = append(all, v1.Range{Start: end.Add(step - length), End: end, Step: step}), end.Add(-length)
	}
	slices.Reverse(all)
	return all
}

func newTrouble(condition string, runs []run, xids map[string][]run) *Trouble {
	runs = joined(runs, maxConditionGap)
	t := &Trouble{Condition: condition, Times: len(runs), Seconds: secondsOf(runs), First: runs[0].from, Last: runs[len(runs)-1].until, runs: runs}
	if isPermanent := slices.ContainsFunc(diagnosis.Table(), func(row diagnosis.Row) bool {
		return string(row.Name) == condition && row.Action == diagnosis.Replace
	}); isPermanent {
		t.Times = 1 // a break in it is a time in which the node was off
	}
	if condition == string(diagnosis.SeriousXid) && len(xids) > 0 {
		// One fault often raises several codes, and a held Xid outlasts a time in which the node is not scraped.
		var all []run
		t.Times = 1
		for code, times := range xids {
			number, _ := strconv.Atoi(code) // the query selects only numbers
			t.Xids, t.Times, all = append(t.Xids, number), max(t.Times, len(joined(times, sameXid))), append(all, times...)
		}
		t.Times = max(t.Times, len(joined(all, maxConditionGap)))
		slices.Sort(t.Xids)
	}
	t.First, t.Last = t.First.Truncate(time.Second), t.Last.Truncate(time.Second)
	return t
}
