package fleet

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// A GPU is free if it was almost never busy for idleFor, and holds little
// memory. A loaded model that waits for requests is someone's job.
const (
	idleFor        = time.Minute
	freeBusyShare  = 0.01
	freeMemoryUsed = 0.1
)

// roster is the GPUs of a survey.
type roster map[identity]*record

// record gathers one GPU's series as they come in. roster.usages completes the usage from the other fields.
type record struct {
	usage *Usage
	// seenAt is when the usage's labels were scraped, and 0 if they no longer are.
	seenAt float64
	// These are the highest values among the GPU's targets at the end of the range, or nil.
	up, busyShare, memoryShare *float64
	verdicts, conditions       []scraped
}

func (r *record) setLabels(labels model.Metric) {
	r.usage.Labels = model.LabelSet(maps.Clone(labels))
	delete(r.usage.Labels, model.MetricNameLabel)
}

func (r *record) isUp() bool { return r.up != nil && *r.up == 1 }

func (r *record) isFree() bool {
	isIdle := r.busyShare != nil && *r.busyShare < freeBusyShare
	holdsMemory := r.memoryShare != nil && *r.memoryShare >= freeMemoryUsed
	return r.isUp() && isIdle && !holdsMemory
}

// isEmpty is true if the GPU is no longer scraped, and has no time in the range.
func (r *record) isEmpty() bool {
	hasTime := r.usage.ObservedSeconds != 0 || len(r.usage.StateSeconds) > 0
	return r.seenAt == 0 && !hasTime
}

func (gpus roster) add(request Request, labels model.Metric) *record {
	id := request.identify(labels)
	gpu := &record{usage: newUsage()}
	gpu.usage.Cluster = string(id.cluster)
	gpu.setLabels(labels)
	gpus[id] = gpu
	return gpu
}

// findOrAdd returns the record of a series' GPU, or nil if that GPU is not selected.
func (gpus roster) findOrAdd(request Request, labels model.Metric) *record {
	if gpu := gpus[request.identify(labels)]; gpu != nil {
		return gpu
	}
	// If the selector names a model, the answers still hold the series of other models.
	if request.Selector.namesAny(infoLabels()...) {
		return nil
	}
	gpu := gpus.add(request, labels)
	gpu.usage.NoInfo = true
	return gpu
}

// readState fills in how each GPU stands at the end of the range.
func (c *Client) readState(ctx context.Context, request Request, gpus roster) error {
	queries := request.stateQueries()
	answers, err := inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Vector, error) {
		return c.vector(ctx, queries[i].text, request.End)
	})
	if err != nil {
		return err
	}
	for i, answer := range answers {
		for _, sample := range answer {
			gpu := gpus.findOrAdd(request, sample.Metric)
			if gpu != nil && finite(float64(sample.Value)) {
				queries[i].apply(gpu, sample)
			}
		}
	}
	return nil
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// usages completes the records, and returns them in order of place.
func (gpus roster) usages() []*Usage {
	var usages []*Usage
	for id, gpu := range gpus {
		if id.uuid == "" && gpu.isEmpty() {
			continue // it is left over from a dead GPU that has since come back with its UUID
		}
		usage := gpu.usage
		usage.Scraped = gpu.up != nil
		usage.Up = gpu.isUp()
		usage.Free = gpu.isFree()
		usage.Health = currentHealth(gpu.verdicts, gpu.conditions)
		usages = append(usages, usage)
	}
	slices.SortFunc(usages, byPlace)
	return usages
}
