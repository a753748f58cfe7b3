package nvidia

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// fabricInfo is what every version of the call gives, or leaves zero.
type fabricInfo struct {
	state, summary     uint8
	status, healthMask uint32
}

// fabric tries the newest form first. A driver refuses one that is newer than itself.
func (c *collection) fabric() {
	const versioned = "nvmlDeviceGetGpuFabricInfoV"
	info, ok := get(&c.attempt, versioned, func() (fabricInfo, nvml.Return) {
		v3, ret := c.handle.GetGpuFabricInfoV().V3()
		if ret != nvml.ERROR_ARGUMENT_VERSION_MISMATCH {
			return fabricInfo{v3.State, v3.HealthSummary, v3.Status, v3.HealthMask}, ret
		}
		v2, ret := c.handle.GetGpuFabricInfoV().V2()
		return fabricInfo{state: v2.State, status: v2.Status, healthMask: v2.HealthMask}, ret
	})
	if !c.driver.has(versioned) {
		info, ok = get(&c.attempt, "nvmlDeviceGetGpuFabricInfo", func() (fabricInfo, nvml.Return) {
			v1, ret := c.handle.GetGpuFabricInfo()
			return fabricInfo{state: v1.State, status: v1.Status}, ret
		})
	}
	if !ok || info.state == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED {
		return
	}
	route := info.healthMask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY
	// The status means something only once the state is completed.
	failed := nvml.Return(info.status) != nvml.SUCCESS || info.summary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY ||
		route == nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE
	c.Add(gpu.FabricState, float64(info.state))
	c.Add(gpu.FabricUnhealthy, oneIf(failed && info.state == nvml.GPU_FABRIC_STATE_COMPLETED))
}

// licence is read only in a vGPU guest. Other GPUs list features that they need no licence for.
func (c *collection) licence() {
	if mode, _ := get(&c.attempt, "nvmlDeviceGetVirtualizationMode", c.handle.GetVirtualizationMode); mode != nvml.GPU_VIRTUALIZATION_MODE_VGPU {
		return
	}
	all, ok := get(&c.attempt, "nvmlDeviceGetGridLicensableFeatures_v4", c.handle.GetGridLicensableFeatures)
	if !ok || all.IsGridLicenseSupported == 0 || all.LicensableFeaturesCount == 0 {
		return
	}
	features := all.GridLicensableFeatures[:min(int(all.LicensableFeaturesCount), len(all.GridLicensableFeatures))]
	c.Add(gpu.VGPUUnlicensed, oneIf(!slices.ContainsFunc(features, func(f nvml.GridLicensableFeature) bool { return f.FeatureState != 0 })))
}
