package nvidia

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// linkCounter is a counter that each NVLink has.
type linkCounter struct {
	key gpu.Key
	// id is the field, and unit what one count is worth.
	id   uint32
	unit float64
}

// linkCounters lists NVLink 5's fields first. Where a series has two fields,
// the first one that the card answers is used.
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
	linkCount := field{id: nvml.FI_DEV_NVLINK_LINK_COUNT}
	links := uint32(min(max(c.fields(c.handle, linkCount)[linkCount], 0), nvml.NVLINK_MAX_LINKS))
	var up, down float64
	var wanted []field
	counters := linkCounters()
	for link := range links {
		state, ok := get(&c.attempt, "nvmlDeviceGetNvLinkState", func() (nvml.EnableState, nvml.Return) {
			return c.handle.GetNvLinkState(int(link))
		})
		switch {
		case !ok:
			continue
		case state == nvml.FEATURE_ENABLED:
			up++
		default:
			down++
		}
		for _, counter := range counters {
			wanted = append(wanted, field{counter.id, link})
		}
	}
	if up+down == 0 {
		return
	}
	c.AddLabelled(gpu.NVLinks, "up", up)
	c.AddLabelled(gpu.NVLinks, "down", down)

	values := c.fields(c.handle, wanted...)
	for link := range links {
		done := map[gpu.Key]bool{}
		for _, counter := range counters {
			if n, ok := values[field{counter.id, link}]; ok && !done[counter.key] {
				done[counter.key] = true
				c.Measures = append(c.Measures, gpu.Measure{Key: counter.key, Part: counter.id<<8 | link, Value: n * counter.unit})
			}
		}
	}
}
