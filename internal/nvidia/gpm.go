package nvidia

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// minGPMSpan is a little more than the driver needs between two samples.
const minGPMSpan = 110 * time.Millisecond

const gpmSampleGet = "nvmlGpmSampleGet"

// gpmSupport remembers whether the card has GPU performance monitoring (GPM).
type gpmSupport struct{ probed, supported bool }

func (c *collection) hasGPM(support *gpmSupport) bool {
	const query = "nvmlGpmQueryDeviceSupport"
	switch {
	case support.probed:
	case !c.driver.has(query, "nvmlGpmSampleAlloc", "nvmlGpmSampleFree", gpmSampleGet, "nvmlGpmMetricsGet"):
		support.probed = true
	case c.can(query):
		answer, ret := c.handle.GpmQueryDeviceSupport()
		support.supported = c.ok(query, ret) && answer.IsSupportedDevice != 0
		support.probed = ret == nvml.SUCCESS || refused(ret)
	}
	return support.supported
}

// gpmPair is the latest sample, and a spare one that receives the next.
// GPM gives the mean of a metric between two samples.
type gpmPair struct {
	latest, spare nvml.GpmSample
	at            time.Time
	// takenOn is the attachment of the latest sample. A GPU that was lost may
	// have restarted its counters, so a pair never spans two attachments.
	takenOn *attachment
}

// gpmRequest says how to take a sample, and what to compute from a pair.
type gpmRequest struct {
	symbol  string
	take    func(nvml.GpmSample) nvml.Return
	maxSpan time.Duration
	metrics []nvml.GpmMetricId
}

// gpmMeans has a value for each metric of a request, or none if there is no pair yet.
type gpmMeans struct {
	values []float64 // NaN where the driver gave none
	span   time.Duration
}

// advance takes a sample, and returns the means since the previous one.
func (c *collection) advance(pair *gpmPair, request gpmRequest) gpmMeans {
	if time.Since(pair.at) < minGPMSpan || !c.can(request.symbol) {
		return gpmMeans{}
	}
	if pair.spare == nil {
		var ok bool
		if pair.spare, ok = get(&c.attempt, "nvmlGpmSampleAlloc", c.driver.library.GpmSampleAlloc); !ok {
			return gpmMeans{}
		}
	}
	if ret := request.take(pair.spare); !c.ok(request.symbol, ret) {
		return gpmMeans{}
	}
	now := time.Now()
	span, sameAttachment := now.Sub(pair.at), pair.takenOn == c.attachment
	*pair = gpmPair{latest: pair.spare, spare: pair.latest, at: now, takenOn: c.attachment}
	if span > request.maxSpan || !sameAttachment {
		return gpmMeans{}
	}

	query, reused := c.driver.gpmQueries.Get().(*nvml.GpmMetricsGetType)
	if !reused {
		query = new(nvml.GpmMetricsGetType)
	}
	defer c.driver.gpmQueries.Put(query)
	query.NumMetrics, query.Sample1, query.Sample2 = uint32(len(request.metrics)), pair.spare, pair.latest
	for i, id := range request.metrics {
		query.Metrics[i] = nvml.GpmMetric{MetricId: uint32(id)}
	}
	if ret := c.driver.library.GpmMetricsGet(query); !c.ok("nvmlGpmMetricsGet", ret) {
		return gpmMeans{}
	}
	means := gpmMeans{values: make([]float64, len(request.metrics)), span: span}
	for i := range means.values {
		means.values[i] = query.Metrics[i].Value
		if ret := nvml.Return(query.Metrics[i].NvmlReturn); !c.ok("nvmlGpmMetricsGet", ret) {
			means.values[i] = math.NaN()
		}
	}
	return means
}

// waitForPair lets enough time pass for a second sample. The first round does
// this, so that its counters are there from the first scrape.
func (c *collection) waitForPair() {
	time.Sleep(minGPMSpan)
	c.Waited += minGPMSpan
}

func (p *gpmPair) free() {
	for _, sample := range []nvml.GpmSample{p.latest, p.spare} {
		if sample != nil {
			_ = sample.Free()
		}
	}
}
