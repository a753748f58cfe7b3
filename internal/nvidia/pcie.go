package nvidia

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func (c *collection) pcieLink() {
	measure(c, gpu.PCIeGeneration, unchanged, "nvmlDeviceGetCurrPcieLinkGeneration", c.handle.GetCurrPcieLinkGeneration)
	measure(c, gpu.PCIeMaxGeneration, unchanged, "nvmlDeviceGetMaxPcieLinkGeneration", c.handle.GetMaxPcieLinkGeneration)
	measure(c, gpu.PCIeWidth, unchanged, "nvmlDeviceGetCurrPcieLinkWidth", c.handle.GetCurrPcieLinkWidth)
	measure(c, gpu.PCIeMaxWidth, unchanged, "nvmlDeviceGetMaxPcieLinkWidth", c.handle.GetMaxPcieLinkWidth)
	measure(c, gpu.PCIeReplays, unchanged, "nvmlDeviceGetPcieReplayCounter", c.handle.GetPcieReplayCounter)
}

// pcieTraffic adds up GPM's rates into counters of bytes. It has its own pair
// of samples, so that it works when the activity collector is off.
type pcieTraffic struct {
	pair  gpmPair
	bytes [2]float64 // transmitted and received
}

// pcieBytes needs GPM, which older cards and MIG refuse. Nothing can stand in for GPM here.
// The driver's own byte counters have 32 bits and can wrap twelve times a second, and
// nvmlDeviceGetPcieThroughput holds the driver for 20 ms.
func (c *collection) pcieBytes(support *gpmSupport, traffic *pcieTraffic) {
	const (
		mebibyte = 1 << 20
		// No PCIe link carries a tebibyte a second.
		maxMebibytesPerSecond = 1 << 20
	)
	if !c.hasGPM(support) {
		return
	}
	request := gpmRequest{
		symbol: gpmSampleGet, take: c.handle.GpmSampleGet, maxSpan: 5 * time.Minute,
		metrics: []nvml.GpmMetricId{nvml.GPM_METRIC_PCIE_TX_PER_SEC, nvml.GPM_METRIC_PCIE_RX_PER_SEC},
	}
	if traffic.pair.newer == nil {
		if !c.takeSample(&traffic.pair, request) {
			return
		}
		c.waitForSecondSample()
	}

	directions := [...]string{"transmit", "receive"}
	means := c.meansSinceLastSample(&traffic.pair, request)
	for i, mebibytesPerSecond := range means.values {
		if mebibytesPerSecond >= 0 && mebibytesPerSecond < maxMebibytesPerSecond {
			traffic.bytes[i] += mebibytesPerSecond * mebibyte * means.span.Seconds()
			c.result.AddLabelled(gpu.PCIeBytes, directions[i], traffic.bytes[i])
		}
	}
}
