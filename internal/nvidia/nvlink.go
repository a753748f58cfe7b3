package nvidia

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// linkCounter is a counter that each NVLink has.
type linkCounter struct {
	key     gpu.Key
	fieldID uint32
	// unit is what one count is worth.
	unit float64
}

// linkCounters lists NVLink 5's fields first, and then those of older links. Where
// a series has two fields, the first one that the card answers is used.
func linkCounters() []linkCounter {
	bytes := func(direction string) gpu.Key { return gpu.Key{Reading: gpu.NVLinkBytes, Label: direction} }
	faults := func(kind string) gpu.Key { return gpu.Key{Reading: gpu.NVLinkErrors, Label: kind} }
	return []linkCounter{
		{bytes("transmit"), nvml.FI_DEV_NVLINK_COUNT_XMIT_BYTES, 1},
		{bytes("receive"), nvml.FI_DEV_NVLINK_COUNT_RCV_BYTES, 1},
		{faults("receive"), nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, 1},
		{faults("recovery"), nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, 1},
		{bytes("transmit"), nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, 1024},
		{bytes("receive"), nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, 1024},
		{faults("crc"), nvml.FI_DEV_NVLINK_ERROR_DL_CRC, 1},
		{faults("replay"), nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, 1},
		{faults("recovery"), nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, 1},
	}
}

func (c *collection) nvlink() {
	count, _ := c.field(nvml.FI_DEV_NVLINK_LINK_COUNT)
	count = min(max(count, 0), nvml.NVLINK_MAX_LINKS)

	var links []uint32 // those that have a state
	var up int
	for link := range uint32(count) {
		state, ok := get(c.calls, "nvmlDeviceGetNvLinkState", func() (nvml.EnableState, nvml.Return) {
			return c.handle.GetNvLinkState(int(link))
		})
		if !ok {
			continue
		}
		links = append(links, link)
		if state == nvml.FEATURE_ENABLED {
			up++
		}
	}
	if len(links) == 0 {
		return
	}
	c.result.AddLabelled(gpu.NVLinks, "up", float64(up))
	c.result.AddLabelled(gpu.NVLinks, "down", float64(len(links)-up))
	c.nvlinkCounters(links)
}

// nvlinkCounters reads the counters of all those links in one call.
func (c *collection) nvlinkCounters(links []uint32) {
	counters := linkCounters()
	var wanted []field
	for _, link := range links {
		for _, counter := range counters {
			wanted = append(wanted, field{id: counter.fieldID, scope: link})
		}
	}
	values := c.fields(wanted...)

	for _, link := range links {
		added := map[gpu.Key]bool{}
		for _, counter := range counters {
			value, ok := values[field{id: counter.fieldID, scope: link}]
			if !ok || added[counter.key] {
				continue
			}
			added[counter.key] = true
			// Each field of each link can reset by itself, so each is a part of its own.
			part := counter.fieldID<<8 | link
			c.result.Measures = append(c.result.Measures, gpu.Measure{Key: counter.key, Part: part, Value: value * counter.unit})
		}
	}
}
