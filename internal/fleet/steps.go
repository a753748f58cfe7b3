package fleet

import (
	"context"
	"math"
	"slices"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// points is a series' value at each point of a range, and NaN where it has none.
// Step i is the time from point i-1 to point i.
type points []float64

func newPoints(values []model.SamplePair, over v1.Range) points {
	p := slices.Repeat(points{math.NaN()}, stepsIn(over)+1)
	for _, value := range values {
		sinceStart := value.Timestamp.Time().Sub(over.Start)
		i := int(sinceStart.Round(over.Step) / over.Step)
		if i >= 0 && i < len(p) {
			p[i] = float64(value.Value)
		}
	}
	return p
}

func stepsIn(over v1.Range) int { return int(over.End.Sub(over.Start) / over.Step) }

func (p points) has(i int) bool { return p != nil && finite(p[i]) }

// subtractPrevious turns a counter into its growth in each step. A step with a restart has none.
func (p points) subtractPrevious() {
	for step := len(p) - 1; step > 0; step-- {
		p[step] = max(0, p[step]-p[step-1])
	}
}

// gpuSteps is what one GPU did in each step of a range, as all of its targets saw it.
type gpuSteps struct {
	// labels are those of one of the GPU's series.
	labels model.Metric
	series []stepSeries
	// targets is how many targets served the GPU at once.
	targets points
}

// stepSeries is one series of a reading, with a value for each step.
type stepSeries struct {
	reading reading
	cause   string
	values  points
}

// addStep adds what the GPU did in a step to a usage. Time that several targets saw counts once.
func (s *gpuSteps) addStep(step int, to *Usage) {
	targets := 1.0
	if s.targets.has(step) {
		targets = max(s.targets[step], 1)
	}
	for _, series := range s.series {
		value := series.values[step]
		if series.reading.isCounter {
			value /= targets
		}
		if finite(value) {
			series.reading.add(to, series.cause, value)
		}
	}
}

// asOneStep is the request's range, for figures that need not follow changes in it.
func (r Request) asOneStep() v1.Range {
	return v1.Range{Start: r.start(), End: r.End, Step: r.Range}
}

func (r Request) isOneStep(over v1.Range) bool { return over.Step == r.Range }

// readSteps reads what the GPUs did in each step of a range.
func (c *Client) readSteps(ctx context.Context, request Request, over v1.Range) (map[identity]*gpuSteps, error) {
	readings := request.readings(over)
	answers, err := inParallel(ctx, len(readings), func(ctx context.Context, i int) (model.Matrix, error) {
		return c.atEachStep(ctx, request, readings[i].query, over)
	})
	if err != nil {
		return nil, err
	}
	all := map[identity]*gpuSteps{}
	for i, answer := range answers {
		for _, series := range answer {
			values := newPoints(series.Values, over)
			if readings[i].isCounter && !request.isOneStep(over) {
				values.subtractPrevious()
			}
			id := request.identify(series.Metric)
			if all[id] == nil {
				all[id] = &gpuSteps{labels: series.Metric}
			}
			all[id].series = append(all[id].series, stepSeries{readings[i], string(series.Metric["cause"]), values})
		}
	}
	targets, err := c.atEachStep(ctx, request, request.targetsQuery(over.Step), over)
	if err != nil {
		return nil, err
	}
	for _, series := range targets {
		if steps := all[request.identify(series.Metric)]; steps != nil {
			steps.targets = newPoints(series.Values, over)
		}
	}
	return all, nil
}

// atEachStep evaluates a query at the end of each step. One step is an instant
// query, which VictoriaMetrics answers for its last 30 seconds too.
func (c *Client) atEachStep(ctx context.Context, request Request, query string, over v1.Range) (model.Matrix, error) {
	if !request.isOneStep(over) {
		return c.matrix(ctx, query, over)
	}
	vector, err := c.vector(ctx, query, over.End)
	if err != nil {
		return nil, err
	}
	matrix := make(model.Matrix, len(vector))
	for i, sample := range vector {
		point := model.SamplePair{Timestamp: sample.Timestamp, Value: sample.Value}
		matrix[i] = &model.SampleStream{Metric: sample.Metric, Values: []model.SamplePair{point}}
	}
	return matrix, nil
}
