package nvidia

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// GPM is the GPU performance monitoring of Hopper and newer cards. It has no present
// values. Instead, the driver computes the mean of a metric between two samples.

// minGPMSpan is a little more than the driver needs between two samples.
const minGPMSpan = 110 * time.Millisecond

const (
	gpmSampleGet  = "nvmlGpmSampleGet"
	gpmMetricsGet = "nvmlGpmMetricsGet"
)

// gpmSupport remembers whether the card has GPM.
type gpmSupport struct{ known, supported bool }

// hasGPM asks the driver until it has given a clear answer.
func (c *collection) hasGPM(support *gpmSupport) bool {
	const query = "nvmlGpmQueryDeviceSupport"
	if support.known {
		return support.supported
	}
	if !c.driver.has(query, "nvmlGpmSampleAlloc", "nvmlGpmSampleFree", gpmSampleGet, gpmMetricsGet) {
		support.known = true
		return false
	}
	if !c.calls.canCall(query) {
		return false
	}
	answer, ret := c.handle.GpmQueryDeviceSupport()
	support.supported = c.calls.succeeded(query, ret) && answer.IsSupportedDevice != 0
	support.known = ret == nvml.SUCCESS || meansUnsupported(ret)
	return support.supported
}

// gpmPair has the two latest samples. The next sample overwrites the older one.
type gpmPair struct {
	newer, older nvml.GpmSample
	// takenAt and takenOn are the time and the attachment of the newer sample.
	takenAt time.Time
	takenOn *attachment
}

func (p *gpmPair) free() {
	for _, sample := range []nvml.GpmSample{p.newer, p.older} {
		if sample != nil {
			_ = sample.Free()
		}
	}
}

// gpmRequest says how to take a sample, and what to compute from a pair.
type gpmRequest struct {
	symbol string
	take   func(nvml.GpmSample) nvml.Return
	// maxSpan is the longest time between two samples that are compared.
	maxSpan time.Duration
	metrics []nvml.GpmMetricId
}

// gpmMeans has a value for each metric of a request, or no values if there is no usable pair.
type gpmMeans struct {
	values []float64 // NaN where the driver gave none
	span   time.Duration
}

// meansSinceLastSample takes a sample, and returns the means since the previous one.
func (c *collection) meansSinceLastSample(pair *gpmPair, request gpmRequest) gpmMeans {
	previous := *pair
	if time.Since(previous.takenAt) < minGPMSpan || !c.takeSample(pair, request) {
		return gpmMeans{}
	}
	span := pair.takenAt.Sub(previous.takenAt)
	// A GPU that was lost may have restarted its counters, so a pair never spans two attachments.
	if span > request.maxSpan || pair.takenOn != previous.takenOn {
		return gpmMeans{}
	}
	return gpmMeans{values: c.computeMeans(pair, request.metrics), span: span}
}

// takeSample reports whether the pair has got a new sample.
func (c *collection) takeSample(pair *gpmPair, request gpmRequest) bool {
	if !c.calls.canCall(request.symbol) {
		return false
	}
	if pair.older == nil {
		sample, ok := get(c.calls, "nvmlGpmSampleAlloc", c.driver.library.GpmSampleAlloc)
		if !ok {
			return false
		}
		pair.older = sample
	}
	if !c.calls.succeeded(request.symbol, request.take(pair.older)) {
		return false
	}
	pair.newer, pair.older = pair.older, pair.newer
	pair.takenAt = time.Now()
	pair.takenOn = c.attachment
	return true
}

// computeMeans returns a value for each metric, or nil if the call fails.
func (c *collection) computeMeans(pair *gpmPair, metrics []nvml.GpmMetricId) []float64 {
	query, reused := c.driver.gpmQueries.Get().(*nvml.GpmMetricsGetType)
	if !reused {
		query = new(nvml.GpmMetricsGetType)
	}
	defer c.driver.gpmQueries.Put(query)
	query.Sample1 = pair.older
	query.Sample2 = pair.newer
	query.NumMetrics = uint32(len(metrics))
	for i, id := range metrics {
		query.Metrics[i] = nvml.GpmMetric{MetricId: uint32(id)}
	}
	if !c.calls.succeeded(gpmMetricsGet, c.driver.library.GpmMetricsGet(query)) {
		return nil
	}
	values := make([]float64, len(metrics))
	for i := range values {
		values[i] = math.NaN()
		if metric := &query.Metrics[i]; c.calls.succeeded(gpmMetricsGet, nvml.Return(metric.NvmlReturn)) {
			values[i] = metric.Value
		}
	}
	return values
}

// waitForSecondSample lets a collector's first round make a whole pair, so that
// the collector's counters are there from the first scrape.
func (c *collection) waitForSecondSample() {
	time.Sleep(minGPMSpan)
	c.result.Waited += minGPMSpan
}
