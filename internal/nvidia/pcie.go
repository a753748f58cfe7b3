package nvidia

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func (c *collection) pcieLink() {
	h := c.handle
	measure(c, gpu.PCIeGeneration, 1, "nvmlDeviceGetCurrPcieLinkGeneration", h.GetCurrPcieLinkGeneration)
	measure(c, gpu.PCIeMaxGeneration, 1, "nvmlDeviceGetMaxPcieLinkGeneration", h.GetMaxPcieLinkGeneration)
	measure(c, gpu.PCIeWidth, 1, "nvmlDeviceGetCurrPcieLinkWidth", h.GetCurrPcieLinkWidth)
	measure(c, gpu.PCIeMaxWidth, 1, "nvmlDeviceGetMaxPcieLinkWidth", h.GetMaxPcieLinkWidth)
	measure(c, gpu.PCIeReplays, 1, "nvmlDeviceGetPcieReplayCounter", h.GetPcieReplayCounter)
}

// pcieTraffic adds up GPM's rates into counters of bytes. It has its own pair
// of samples, so that it works when the activity collector is off.
type pcieTraffic struct {
	pair  gpmPair
	bytes [2]float64 // transmitted and received
}

// pcieBytes needs GPM, which older cards and MIG refuse. The driver's own byte counters have 32 bits and can wrap
// twelve times a second, and nvmlDeviceGetPcieThroughput holds the driver for 20 ms, so neither stands in for it.
func (c *collection) pcieBytes(support *gpmSupport, traffic *pcieTraffic) {
	if !c.hasGPM(support) {
		return
	}
	const (
		maxSpan = 5 * time.Minute
		// No PCIe link carries a tebibyte a second.
		maxMebibytesPerSecond = 1 << 20
	)
	request := gpmRequest{gpmSampleGet, c.handle.GpmSampleGet, maxSpan, []nvml.GpmMetricId{nvml.GPM_METRIC_PCIE_TX_PER_SEC, nvml.GPM_METRIC_PCIE_RX_PER_SEC}}
	first := traffic.pair.latest == nil
	means := c.advance(&traffic.pair, request)
	if first && traffic.pair.latest != nil {
		c.waitForPair()
		means = c.advance(&traffic.pair, request)
	}
	for i, rate := range means.values {
		if rate >= 0 && rate < maxMebibytesPerSecond {
			traffic.bytes[i] += rate * (1 << 20) * means.span.Seconds()
			c.AddLabelled(gpu.PCIeBytes, gpu.PCIeBytes.Info().Values[i], traffic.bytes[i])
		}
	}
}
