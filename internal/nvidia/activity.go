package nvidia

import (
	"slices"
	"strconv"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// maxActivitySpan keeps a pair of samples from reaching across an outage. It
// leaves room for rounds that the driver budget has delayed.
const maxActivitySpan = 30 * time.Second

// activityState is what the activity collector keeps between rounds.
type activityState struct {
	wholeGPU gpmPair
	// byInstance is nil before the first round.
	byInstance map[instance]*gpmPair
}

// activity is a round of the activity collector.
func (c *collection) activity(state *activityState, instances []instance) {
	if state.byInstance == nil {
		state.byInstance = map[instance]*gpmPair{}
		c.sampleActivity(state, instances)
		c.waitForSecondSample()
	}
	c.sampleActivity(state, instances)
}

func (c *collection) sampleActivity(state *activityState, instances []instance) {
	means := c.meansSinceLastSample(&state.wholeGPU, gpmRequest{
		symbol: gpmSampleGet, take: c.handle.GpmSampleGet, maxSpan: maxActivitySpan,
		metrics: []nvml.GpmMetricId{
			nvml.GPM_METRIC_SM_UTIL, nvml.GPM_METRIC_SM_OCCUPANCY, nvml.GPM_METRIC_ANY_TENSOR_UTIL, nvml.GPM_METRIC_DRAM_BW_UTIL,
		},
	})
	c.addShares(means, "", gpu.SMActive, gpu.SMOccupancy, gpu.TensorActive, gpu.DRAMActive)

	state.follow(instances)
	for _, instance := range instances {
		means := c.meansSinceLastSample(state.byInstance[instance], gpmRequest{
			symbol:  "nvmlGpmMigSampleGet",
			take:    func(sample nvml.GpmSample) nvml.Return { return c.handle.GpmMigSampleGet(instance.id, sample) },
			maxSpan: maxActivitySpan,
			metrics: []nvml.GpmMetricId{nvml.GPM_METRIC_SM_UTIL},
		})
		c.addShares(means, strconv.Itoa(instance.id), gpu.MIGSMActive)
	}
}

// follow keeps a pair of samples for each of these instances, and frees those of instances that are gone.
func (s *activityState) follow(instances []instance) {
	for known, pair := range s.byInstance {
		if !slices.Contains(instances, known) {
			pair.free()
			delete(s.byInstance, known)
		}
	}
	for _, instance := range instances {
		if s.byInstance[instance] == nil {
			s.byInstance[instance] = &gpmPair{}
		}
	}
}

// addShares adds the first of the means as the first of the readings, and so on.
func (c *collection) addShares(means gpmMeans, label string, readings ...gpu.Reading) {
	for i, percent := range means.values {
		// This leaves out NaN. A value can be a little over 100, and the store clamps it.
		if percent >= 0 && percent < 200 {
			key := gpu.Key{Reading: readings[i], Label: label}
			c.result.Measures = append(c.result.Measures, gpu.Measure{Key: key, Value: fromPercent(percent), Over: means.span})
		}
	}
}
