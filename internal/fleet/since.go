package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

const (
	// maxConditionGap is the longest break that does not end a condition. A failed
	// scrape or a restart of the exporter leaves such a gap.
	maxConditionGap = 2 * time.Minute
	// maxDatingPoints keeps the answer small when a whole fleet has a fault.
	maxDatingPoints = 500_000
)

// gpuCondition names one condition of one GPU.
type gpuCondition struct {
	gpu  identity
	name string
}

// dateConditions finds when each condition that needs action began. It looks at the
// last hour closely, and further back only if some condition is older than that.
func (c *Client) dateConditions(ctx context.Context, request Request, gpus roster) error {
	undated := map[gpuCondition]*Condition{}
	for id, gpu := range gpus {
		for _, condition := range gpu.usage.Health.actionable() {
			condition.Since = request.End.Truncate(time.Second)
			undated[gpuCondition{id, condition.Name}] = condition
		}
	}
	for _, look := range []struct{ back, step time.Duration }{
		{back: time.Hour, step: 5 * time.Second},
		{back: 7 * 24 * time.Hour, step: 10 * time.Minute},
	} {
		if len(undated) == 0 {
			break
		}
		affordableStep := look.back / maxDatingPoints * time.Duration(len(undated))
		over := v1.Range{Start: request.End.Add(-look.back), End: request.End, Step: max(look.step, affordableStep.Round(time.Second))}
		scrapeTimes, err := c.readConditionTimes(ctx, request, over)
		if err != nil {
			return err
		}
		gap := max(maxConditionGap, 2*over.Step)
		for key, condition := range undated {
			condition.Since = firstWithoutGap(scrapeTimes[key], condition.Since, gap)
			condition.OrEarlier = condition.Since.Sub(over.Start) < gap
			if !condition.OrEarlier {
				delete(undated, key)
			}
		}
	}
	return nil
}

// readConditionTimes returns times at which each condition that is more than a notice was scraped, one for each step.
func (c *Client) readConditionTimes(ctx context.Context, request Request, over v1.Range) (map[gpuCondition][]time.Time, error) {
	conditions := request.series("condition_info", isNot("severity", severityNotice))
	answer, err := c.matrix(ctx, fmt.Sprintf("max by (%s, condition) (timestamp(%s))", request.gpuLabels(), conditions), over)
	if err != nil {
		return nil, err
	}
	times := map[gpuCondition][]time.Time{}
	for _, series := range answer {
		key := gpuCondition{request.identify(series.Metric), string(series.Metric["condition"])}
		for _, point := range series.Values {
			times[key] = append(times[key], wholeSecond(point.Value))
		}
	}
	return times, nil
}

// firstWithoutGap goes back from a time, for as long as the times are at most gap apart.
func firstWithoutGap(times []time.Time, from time.Time, gap time.Duration) time.Time {
	slices.SortFunc(times, time.Time.Compare)
	for _, at := range slices.Backward(times) {
		if from.Sub(at) > gap {
			break
		}
		if at.Before(from) {
			from = at
		}
	}
	return from
}
