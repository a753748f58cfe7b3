// The signals, and the getters of the slow loop.
#include "standin.h"

static signals present_signals(nvmlDevice_t device) { return signals_at(device.handle->index, elapsed()); }

// paged_signals returns the signals as they were when the driver last refreshed its shared page.
static signals paged_signals(nvmlDevice_t device) { return signals_at(device.handle->index, page_time(device.handle->index)); }

// The GPU has 80 GiB, of which its MIG devices share 70.
static unsigned long long total_memory(nvmlDevice_t device, const gpu *g) {
  return is_mig_device(device) ? (70ULL << 30) / (unsigned)g->mig : 80ULL << 30;
}

static double joules(const gpu *g) {
  if (!g->playing) return g->energy;
  return recorded_joules(g->playing, played(current_script(), g, elapsed()));
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
  ENTER(clock);
  *clock = type == NVML_CLOCK_MEM ? g->memory_clock : paged_signals(device).clock;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
  ENTER(max_clock);
  *clock = type == NVML_CLOCK_MEM ? g->max_memory_clock : g->max_clock;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *celsius) {
  ENTER(temperature);
  *celsius = paged_signals(device).temperature;
  return sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device, nvmlTemperatureThresholds_t type, unsigned *celsius) {
  ENTER(threshold);
  *celsius = type == NVML_TEMPERATURE_THRESHOLD_GPU_MAX ? g->max_operating : g->max_operating + 8;
  return g->absolute_thresholds ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
  ENTER(utilization);
  *rates = (nvmlUtilization_t){.gpu = present_signals(device).utilization, .memory = g->memory_utilization};
  return g->mig ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

#define CODEC(call, percent) \
  nvmlReturn_t call(nvmlDevice_t device, unsigned *utilization, unsigned *period_us) { \
    ENTER(codecs); \
    *utilization = percent; \
    *period_us = 200000; \
    return g->mig ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS; \
  }
CODEC(nvmlDeviceGetEncoderUtilization, g->encoder)
CODEC(nvmlDeviceGetDecoderUtilization, g->decoder)

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  ENTER(memory);
  *memory = (nvmlMemory_t){.total = total_memory(device, g), .used = g->memory_used};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t *current, nvmlEnableState_t *pending) {
  ENTER(ecc);
  *current = g->ecc_enabled ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  *pending = *current;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t span,
                                         unsigned long long *count) {
  ENTER(ecc);
  *count = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? g->ecc_correctable : g->ecc_uncorrectable;
  // The count over the GPU's life is higher, so that a test can tell the two counts apart.
  if (span == NVML_AGGREGATE_ECC) *count += 100;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *correctable, unsigned *uncorrectable, unsigned *pending,
                                       unsigned *failed) {
  ENTER(remap);
  *correctable = 2;
  *uncorrectable = 0;
  *pending = g->remap_pending;
  *failed = g->remap_failed;
  bool retires_pages = g->retired_pages >= 0;
  return (g->mig || retires_pages) ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state) {
  ENTER(nvlink);
  *state = link < g->nvlinks_down ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
  return link < g->nvlinks ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, reasons, unsigned long long, paged_signals(device).reasons)
// On a real H100, this power is a one-second average, so here it shows no burst.
GETTER(nvmlDeviceGetPowerUsage, power, unsigned, g->power * 1000)
GETTER(nvmlDeviceGetTotalEnergyConsumption, energy, unsigned long long, joules(g) * 1000)
GETTER(nvmlDeviceGetEnforcedPowerLimit, limit, unsigned, g->limit * 1000)
GETTER(nvmlDeviceGetPowerManagementDefaultLimit, limit, unsigned, g->default_limit * 1000)
GETTER(nvmlDeviceGetPowerManagementLimit, limit, unsigned, (g->requested_limit ? g->requested_limit : g->limit) * 1000)
GETTER(nvmlDeviceGetPerformanceState, pstate, nvmlPstates_t, g->pstate)
GETTER(nvmlDeviceGetFanSpeed, fan, unsigned, 45)
GETTER(nvmlDeviceGetCurrPcieLinkGeneration, pcie, unsigned, g->pcie_generation)
GETTER(nvmlDeviceGetMaxPcieLinkGeneration, pcie, unsigned, g->pcie_max_generation)
GETTER(nvmlDeviceGetCurrPcieLinkWidth, pcie, unsigned, g->pcie_width)
GETTER(nvmlDeviceGetMaxPcieLinkWidth, pcie, unsigned, g->pcie_max_width)

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned *count) {
  ENTER_WITH(pcie, ONLY(pcie_counters));
  *count = g->pcie_replays;
  return g->fail[ON_pcie_counters];
}

#define APPLICATIONS_CLOCK(call, mhz) \
  nvmlReturn_t call(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) { \
    ENTER(applications); \
    *clock = type == NVML_CLOCK_MEM ? g->max_memory_clock : mhz; \
    return mhz ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED; \
  }
APPLICATIONS_CLOCK(nvmlDeviceGetApplicationsClock, g->applications_clock)
APPLICATIONS_CLOCK(nvmlDeviceGetDefaultApplicationsClock, g->default_applications_clock)
APPLICATIONS_CLOCK(nvmlDeviceGetMaxCustomerBoostClock, g->customer_boost_clock)

GETTER(nvmlDeviceGetVirtualizationMode, licence, nvmlGpuVirtualizationMode_t,
       g->vgpu ? NVML_GPU_VIRTUALIZATION_MODE_VGPU : NVML_GPU_VIRTUALIZATION_MODE_NONE)

nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t device, nvmlGridLicensableFeatures_t *features) {
  ENTER(licence);
  features->isGridLicenseSupported = g->vgpu;
  features->licensableFeaturesCount = g->vgpu;
  features->gridLicensableFeatures[0].featureState = g->licensed;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t device) {
  ENTER(inforom);
  return g->inforom_corrupt ? NVML_ERROR_CORRUPTED_INFOROM : NVML_SUCCESS;
}

#ifndef R470
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *info) {
  ENTER(fabric);
  if (info->version != nvmlGpuFabricInfo_v3) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  info->state = g->fabric_state;
  info->status = g->fabric_status;
  info->healthSummary = g->fabric_health;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t *status) {
  ENTER(sram);
  status->bThresholdExceeded = g->sram_exceeded;
  return status->version == nvmlEccSramErrorStatus_v1 ? NVML_SUCCESS : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t device, nvmlUnrepairableMemoryStatus_v1_t *status) {
  ENTER(unrepairable);
  status->bUnrepairableMemory = g->unrepairable;
  return NVML_SUCCESS;
}

GETTER(nvmlDeviceGetCurrentClocksEventReasons, reasons, unsigned long long, paged_signals(device).reasons)

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature) {
  ENTER(temperature);
  temperature->temperature = (long long)paged_signals(device).temperature;
  return temperature->version == nvmlTemperature_v1 ? NVML_SUCCESS : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetMarginTemperature(nvmlDevice_t device, nvmlMarginTemperature_t *margin) {
  ENTER(margin);
  // The margin does not come from the shared page, so it can be newer than the temperature.
  margin->marginTemperature = (long long)(g->max_operating - present_signals(device).temperature);
  return g->absolute_thresholds ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t device, nvmlRepairStatus_t *status) {
  ENTER(repair);
  status->bChannelRepairPending = g->channel_repair;
  status->bTpcRepairPending = g->tpc_repair;
  return status->version == nvmlRepairStatus_v1 ? NVML_SUCCESS : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  ENTER(memory);
  memory->total = total_memory(device, g);
  memory->used = g->memory_used;
  memory->reserved = g->memory_reserved;
  return NVML_SUCCESS;
}
#endif
