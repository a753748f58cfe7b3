package nvidia

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// fabricInfo is what the versions of the call give. An older version leaves the newer fields zero.
type fabricInfo struct {
	state, summary     uint8
	status, healthMask uint32
}

func (f fabricInfo) unhealthy() bool {
	if f.state != nvml.GPU_FABRIC_STATE_COMPLETED {
		return false // the other fields mean nothing yet
	}
	route := (f.healthMask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY) & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY
	registrationFailed := nvml.Return(f.status) != nvml.SUCCESS
	summaryUnhealthy := f.summary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY
	routeUnhealthy := route == nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE
	return registrationFailed || summaryUnhealthy || routeUnhealthy
}

func (c *collection) fabric() {
	info, ok := c.readFabric()
	if !ok || info.state == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED {
		return
	}
	c.result.Add(gpu.FabricState, float64(info.state))
	c.result.Add(gpu.FabricUnhealthy, oneIf(info.unhealthy()))
}

// readFabric uses the newest version of the call that the driver knows.
func (c *collection) readFabric() (fabricInfo, bool) {
	const versioned = "nvmlDeviceGetGpuFabricInfoV"
	if !c.driver.has(versioned) {
		return get(c.calls, "nvmlDeviceGetGpuFabricInfo", func() (fabricInfo, nvml.Return) {
			v1, ret := c.handle.GetGpuFabricInfo()
			return fabricInfo{state: v1.State, status: v1.Status}, ret
		})
	}
	return get(c.calls, versioned, func() (fabricInfo, nvml.Return) {
		v3, ret := c.handle.GetGpuFabricInfoV().V3()
		if ret != nvml.ERROR_ARGUMENT_VERSION_MISMATCH {
			return fabricInfo{state: v3.State, status: v3.Status, healthMask: v3.HealthMask, summary: v3.HealthSummary}, ret
		}
		v2, ret := c.handle.GetGpuFabricInfoV().V2()
		return fabricInfo{state: v2.State, status: v2.Status, healthMask: v2.HealthMask}, ret
	})
}
