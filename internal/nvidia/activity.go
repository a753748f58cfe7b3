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

// activityState is what the activity group keeps between rounds.
type activityState struct {
	whole      gpmPair
	byInstance map[instance]*gpmPair
}

func (c *collection) activity(state *activityState, instances []instance) {
	if state.byInstance == nil {
		state.byInstance = map[instance]*gpmPair{}
		c.sampleActivity(state, instances)
		c.waitForPair()
	}
	c.sampleActivity(state, instances)
}

func (c *collection) sampleActivity(state *activityState, instances []instance) {
	c.addShares(c.advance(&state.whole, gpmRequest{gpmSampleGet, c.handle.GpmSampleGet, maxActivitySpan, []nvml.GpmMetricId{
		nvml.GPM_METRIC_SM_UTIL, nvml.GPM_METRIC_SM_OCCUPANCY, nvml.GPM_METRIC_ANY_TENSOR_UTIL, nvml.GPM_METRIC_DRAM_BW_UTIL,
	}}), "", gpu.SMActive, gpu.SMOccupancy, gpu.TensorActive, gpu.DRAMActive)

	for in, pair := range state.byInstance {
		if !slices.Contains(instances, in) {
			pair.free()
			delete(state.byInstance, in)
		}
	}
	for _, in := range instances {
		if state.byInstance[in] == nil {
			state.byInstance[in] = &gpmPair{}
		}
		take := func(sample nvml.GpmSample) nvml.Return { return c.handle.GpmMigSampleGet(in.id, sample) }
		request := gpmRequest{"nvmlGpmMigSampleGet", take, maxActivitySpan, []nvml.GpmMetricId{nvml.GPM_METRIC_SM_UTIL}}
		c.addShares(c.advance(state.byInstance[in], request), strconv.Itoa(in.id), gpu.MIGSMActive)
	}
}

// addShares adds each percentage as the reading in the same position.
func (c *collection) addShares(means gpmMeans, label string, readings ...gpu.Reading) {
	for i, percent := range means.values {
		// A value can be NaN. It can also be a little over 100, which the store clamps.
		if percent >= 0 && percent < 200 {
			c.Measures = append(c.Measures, gpu.Measure{Key: gpu.Key{Reading: readings[i], Label: label}, Value: percent / 100, Over: means.span})
		}
	}
}
