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

// The sources of gpu.PCIeBytes. The store follows each one separately.
const (
	pcieFromFields uint32 = iota
	pcieFromGPM
)

func pcieKeys() [2]gpu.Key {
	return [2]gpu.Key{{Reading: gpu.PCIeBytes, Label: "transmit"}, {Reading: gpu.PCIeBytes, Label: "receive"}}
}

// pcieBytes uses the wrapping counters only where the card is known to have nothing better.
func (c *collection) pcieBytes(support *gpmSupport, traffic *pcieTraffic) {
	if fromGPM := c.hasGPM(support) && c.pcieBytesFromGPM(traffic); !fromGPM && support.probed {
		c.pcieBytesFromFields()
	}
}

// pcieBytesFromGPM returns false if the card refuses, as it does under MIG.
func (c *collection) pcieBytesFromGPM(traffic *pcieTraffic) bool {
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
	if means.refused {
		return false
	}
	for i, rate := range means.values {
		if rate >= 0 && rate < maxMebibytesPerSecond {
			traffic.bytes[i] += rate * (1 << 20) * means.span.Seconds()
			c.Measures = append(c.Measures, gpu.Measure{Key: pcieKeys()[i], Part: pcieFromGPM, Value: traffic.bytes[i]})
		}
	}
	return true
}

// pcieBytesFromFields reads the driver's 32-bit counters. They undercount when
// more than 4 GiB pass between two rounds. nvmlDeviceGetPcieThroughput is no
// alternative, because it holds the driver for 20 ms.
func (c *collection) pcieBytesFromFields() {
	wanted := []field{{id: nvml.FI_DEV_PCIE_COUNT_TX_BYTES}, {id: nvml.FI_DEV_PCIE_COUNT_RX_BYTES}}
	values := c.fields(c.handle, wanted...)
	for i, f := range wanted {
		if n, ok := values[f]; ok {
			c.Measures = append(c.Measures, gpu.Measure{Key: pcieKeys()[i], Part: pcieFromFields, Value: n.value, Wrap: n.wrap})
		}
	}
}
