package fleet

import (
	"context"
	"fmt"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// The mixin's rules decide who holds a GPU, and when one is absent. These are the series that they record.
const (
	bookedSeries    = "gpu_holder_state:gpupulse_time_seconds:increase1m"
	accountedSeries = "fleet:gpupulse_accounted_seconds:increase1m"
	holderSeries    = "gpu_holder:gpupulse_holder:present"
	absentSeries    = "gpu:gpupulse_gpu_absent:info"
)

// booking is the time that one GPU spent in one state, with one holder or with none.
type booking struct {
	gpu     *Usage
	labels  model.Metric
	state   string
	seconds float64
}

// recordedSelector keeps the matchers that a recorded series can answer. The roster applies the rest.
func (r Request) recordedSelector(jobs *jobFilter) Selector {
	selector, _ := r.Selector.split(string(r.clusterLabel()), "uuid")
	if jobs != nil {
		selector = append(selector, jobs.matchers...)
	}
	return selector
}

// readBookings reads the time account of the roster's GPUs. If jobs is not nil, it is divided by their holders.
func (c *Client) readBookings(ctx context.Context, request Request, jobs *jobFilter, gpus roster) ([]booking, error) {
	labels := request.gpuLabels()
	if jobs != nil {
		labels += ", " + jobs.labels()
	}
	// A query for each state keeps each answer small, and lets the server use several cores.
	answers, err := inParallel(ctx, int(diagnosis.NumStates), func(ctx context.Context, state int) (model.Vector, error) {
		selector := request.recordedSelector(jobs).and("state", "=", diagnosis.State(state).String())
		sums := fmt.Sprintf("sum_over_time(%s%s[%s])", bookedSeries, selector, model.Duration(request.Range))
		if jobs != nil {
			sums = markHeld(sums)
		}
		return c.vector(ctx, fmt.Sprintf("sum by (%s) (%s)", labels, sums), request.End)
	})
	if err != nil {
		return nil, err
	}
	var bookings []booking
	for state, answer := range answers {
		for _, sample := range answer {
			gpu := gpus[request.identify(sample.Metric)]
			if gpu != nil && finite(float64(sample.Value)) {
				bookings = append(bookings, booking{gpu.usage, sample.Metric, diagnosis.State(state).String(), float64(sample.Value)})
			}
		}
	}
	return bookings, nil
}

// readAccounts gives each GPU its time account for the whole range.
func (c *Client) readAccounts(ctx context.Context, request Request, gpus roster) error {
	bookings, err := c.readBookings(ctx, request, nil, gpus)
	if err != nil {
		return err
	}
	for _, booking := range bookings {
		booking.gpu.StateSeconds[booking.state] += booking.seconds
	}
	return nil
}

// absentGPUs returns the labels of the selected GPUs that their nodes could not serve at some time in the range.
// A node that is down for the whole range has no other series.
func (c *Client) absentGPUs(ctx context.Context, request Request) ([]model.Metric, error) {
	absent := request.lastInRange(absentSeries + request.recordedSelector(nil).String())
	answers, err := c.vectors(ctx, []string{absent, "up and on (instance) " + absent}, request.End)
	if err != nil {
		return nil, err
	}
	absentGPUs, theirTargets := answers[0], answers[1]
	// The recorded series lacks most labels of its target, which the selector may name.
	targets := map[string]model.LabelSet{}
	for _, sample := range theirTargets {
		targets[request.nodeOf(sample.Metric)] = model.LabelSet(sample.Metric)
	}
	var gpus []model.Metric
	isSelected := request.Selector.compile()
	for _, sample := range absentGPUs {
		labels := targets[request.nodeOf(sample.Metric)].Merge(model.LabelSet(sample.Metric))
		if isSelected(labels) {
			gpus = append(gpus, model.Metric(labels))
		}
	}
	return gpus, nil
}
