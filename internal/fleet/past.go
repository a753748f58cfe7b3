package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// PastProblem is all the times that one GPU had one problem in the range.
type PastProblem struct {
	Condition string `json:"condition"`
	// Xids has the serious codes that were raised.
	Xids  []int `json:"xids,omitempty"`
	Times int   `json:"times"`
	// Seconds is how long the exporter reported the problem.
	Seconds float64   `json:"seconds"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`

	intervals []interval
}

// sameXid is how far apart the times of one Xid can be, as an event and a line of the kernel log give them.
const sameXid = 1500 * time.Millisecond

// sightings has the intervals in which each GPU had something, by the name of a condition or by the code of an Xid.
type sightings map[identity]map[string][]interval

func (s sightings) add(id identity, name model.LabelValue, seen interval, gap time.Duration) {
	if s[id] == nil {
		s[id] = map[string][]interval{}
	}
	intervals := s[id][string(name)]
	// Most points only prolong the latest interval.
	if last := len(intervals) - 1; last >= 0 && intervals[last].goesOnIn(seen, gap) {
		intervals[last].until = seen.until
		return
	}
	s[id][string(name)] = append(intervals, seen)
}

// readPastProblems follows the conditions through the range. A serious Xid holds until a repair, and its counter
// can begin anew with the exporter, so each Xid is known by its timestamp.
func (c *Client) readPastProblems(ctx context.Context, request Request, gpus roster) error {
	conditions := sightings{}
	xids := sightings{}
	for _, slice := range request.slicesOfHistory() {
		answers, err := c.matrices(ctx, request.pastQueries(model.Duration(slice.Step)), slice)
		if err != nil {
			return err
		}
		reported, xidTimes, eventTimes := answers[0], answers[1], answers[2]
		for _, series := range reported {
			for _, point := range series.Values {
				at := point.Timestamp.Time().UTC()
				conditions.add(request.identify(series.Metric), series.Metric["condition"], interval{at.Add(-slice.Step), at}, 0)
			}
		}
		for _, series := range xidTimes {
			for _, at := range timesSince(series, request.start()) {
				xids.add(request.identify(series.Metric), series.Metric["xid"], instant(at), sameXid)
			}
		}
		for _, series := range eventTimes {
			for _, at := range timesSince(series, request.start()) {
				conditions.add(request.identify(series.Metric), series.Metric["condition"], instant(at), 0)
			}
		}
	}
	for id, gpu := range gpus {
		for _, name := range slices.Sorted(maps.Keys(conditions[id])) {
			gpu.usage.PastProblems = append(gpu.usage.PastProblems, newPastProblem(name, conditions[id][name], xids[id]))
		}
	}
	return nil
}

// pastQueries ask for the problems that were reported in each step, for the times of serious Xids, and for the times of events.
func (r Request) pastQueries(step model.Duration) []string {
	problems := r.series("condition_info", is("severity", severityProblem))
	xidTimes := r.series("xid_last_timestamp_seconds", isOneOf("xid", seriousXids()...))
	// If a node crashed right after one of these events, the event was never scraped as a condition.
	events := isOneOf("condition", string(diagnosis.SeriousXid), string(diagnosis.UncorrectableECC), string(diagnosis.SwitchError))
	return []string{
		// The plain series fills the steps that are shorter than the scrape interval.
		fmt.Sprintf("max by (%s, condition) (max_over_time(%s[%s]) or %[2]s)", r.gpuLabels(), problems, step),
		fmt.Sprintf("max_over_time(%s[%s])", xidTimes, step),
		fmt.Sprintf("max_over_time(%s[%s])", r.series("incident_last_timestamp_seconds", events), step),
	}
}

func seriousXids() []string {
	var codes []string
	for _, xid := range criteria.Get().Xids {
		if xid.Severity == severityProblem {
			codes = append(codes, strconv.FormatUint(xid.Code, 10))
		}
	}
	return codes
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

// slicesOfHistory covers the range in order. The last slice, of about an hour, has steps of a few seconds.
// The slices before it have steps of a minute.
func (r Request) slicesOfHistory() []v1.Range {
	const closeStep = 3 * time.Second
	var all []v1.Range
	step := min(r.step(), closeStep)
	end := r.End
	for end.Sub(r.start()) >= step {
		length := min(end.Sub(r.start()).Truncate(step), maxSliceSteps*step)
		// Each point looks back by one step, so the first lies a step after the slice's beginning.
		all = append(all, v1.Range{Start: end.Add(step - length), End: end, Step: step})
		end = end.Add(-length)
		step = time.Minute
	}
	slices.Reverse(all)
	return all
}

// newPastProblem sums up the intervals of one condition. xids has the times of the GPU's serious Xids, by code.
func newPastProblem(condition string, seen []interval, xids map[string][]interval) *PastProblem {
	intervals := joined(seen, maxConditionGap)
	problem := &PastProblem{
		Condition: condition,
		Times:     len(intervals),
		Seconds:   secondsOf(intervals),
		First:     intervals[0].from.Truncate(time.Second),
		Last:      intervals[len(intervals)-1].until.Truncate(time.Second),
		intervals: intervals,
	}
	if isPermanent(condition) {
		problem.Times = 1 // a break in it is only a time in which the node was off
	}
	if condition == string(diagnosis.SeriousXid) && len(xids) > 0 {
		problem.Times = countXidFaults(xids)
		for code := range xids {
			number, _ := strconv.Atoi(code) // the query selects only numbers
			problem.Xids = append(problem.Xids, number)
		}
		slices.Sort(problem.Xids)
	}
	return problem
}

// isPermanent is true for a condition that only a new card ends.
func isPermanent(condition string) bool {
	return slices.ContainsFunc(diagnosis.Table(), func(row diagnosis.Row) bool {
		return string(row.Name) == condition && row.Action == diagnosis.Replace
	})
}

// countXidFaults counts the faults behind a GPU's serious Xids. One fault often raises several codes, so different
// codes that come close together count once. A code that comes again is a new fault, however soon it comes.
func countXidFaults(xids map[string][]interval) int {
	mostOfOneCode := 0
	var all []interval
	for _, times := range xids {
		mostOfOneCode = max(mostOfOneCode, len(joined(times, sameXid)))
		all = append(all, times...)
	}
	return max(mostOfOneCode, len(joined(all, maxConditionGap)))
}
