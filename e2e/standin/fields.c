// Field values, which fail one by one while the call succeeds.
#include "standin.h"
#include <math.h>
#include <string.h>

static subjects subjects_of(unsigned id) {
  switch (id) {
  case NVML_FI_DEV_POWER_INSTANT: return ONLY(power) | ONLY(instant_power);
  case NVML_FI_DEV_MEMORY_TEMP: return ONLY(memory_temperature);
  case NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT: return ONLY(margin);
  case NVML_FI_DEV_RESET_STATUS:
  case NVML_FI_DEV_DRAIN_AND_RESET_STATUS:
  case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION: return ONLY(recovery);
  case NVML_FI_DEV_RETIRED_SBE ... NVML_FI_DEV_RETIRED_PENDING: return ONLY(retired);
  case NVML_FI_DEV_PERF_POLICY_THERMAL: return ONLY(counters) | ONLY(thermal_policy);
  case NVML_FI_DEV_PERF_POLICY_POWER:
  case NVML_FI_DEV_PERF_POLICY_SYNC_BOOST:
  case 251 ... 253:
  case 269 ... 271: return ONLY(counters);
  case NVML_FI_DEV_PCIE_COUNT_TX_BYTES:
  case NVML_FI_DEV_PCIE_COUNT_RX_BYTES: return ONLY(pcie) | ONLY(pcie_counters);
  default: return ONLY(nvlink);
  }
}

static nvmlReturn_t small(nvmlFieldValue_t *f, long long value) {
  f->valueType = value < 0 ? NVML_VALUE_TYPE_SIGNED_INT : NVML_VALUE_TYPE_UNSIGNED_INT;
  f->value.ullVal = 0xdeadbeefULL << 32 | (unsigned)value; // the rest of the union is not cleared
  return NVML_SUCCESS;
}

static nvmlReturn_t large(nvmlFieldValue_t *f, double value) {
  f->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
  f->value.ullVal = llround(value);
  return NVML_SUCCESS;
}

// A query is one call for fields. All its paged values come from the same refresh.
typedef struct { int index; const gpu *g; double page_time; } query;

static nvmlReturn_t reason_time(nvmlFieldValue_t *f, query q, unsigned bit, double initial_seconds) {
  return large(f, (initial_seconds + reason_seconds(q.index, bit, q.page_time)) * 1e9);
}

// The thermal and brake counters moved in 580.82.07. In each driver the other ids mean power smoothing.
static nvmlReturn_t slowdown_time(nvmlFieldValue_t *f, query q) {
  const char *driver = current_script()->driver;
  if (strncmp(driver, "575", 3) < 0) return NVML_ERROR_NOT_SUPPORTED;
  bool renumbered = strncmp(driver, "575", 3) > 0 && strncmp(driver, "580.6", 5) != 0 && strncmp(driver, "580.7", 5) != 0;
  unsigned which = f->fieldId - (renumbered ? 269 : 251);
  if (which > 2) return large(f, 777e9);
  return reason_time(f, q, 0x20 << which, which == 0 ? q.g->thermal_seconds : 0);
}

// The PCIe byte counters have 32 bits, so they wrap.
static nvmlReturn_t pcie_bytes(nvmlFieldValue_t *f, query q, nvmlGpmMetricId_t rate) {
  return small(f, q.g->pcie_bytes + gpm_integral(q.index, rate, elapsed()) * (1 << 20));
}

static nvmlReturn_t optional_count(nvmlFieldValue_t *f, bool supported, double value) { return supported ? large(f, value) : NVML_ERROR_NOT_SUPPORTED; }

static nvmlReturn_t read_field(nvmlFieldValue_t *f, query q) {
#ifdef R470
  if (f->fieldId > 160) return NVML_ERROR_INVALID_ARGUMENT;
#endif
  const gpu *g = q.g;
  for (subjects left = subjects_of(f->fieldId); left; left &= left - 1)
    if (g->fail[__builtin_ctzll(left)]) return g->fail[__builtin_ctzll(left)];
  switch (f->fieldId) {
  case NVML_FI_DEV_POWER_INSTANT: return small(f, llround(signals_at(q.index, q.page_time).power * 1000));
  case NVML_FI_DEV_MEMORY_TEMP: return small(f, g->memory_temperature);
  case NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT: return g->absolute_thresholds ? NVML_ERROR_NOT_SUPPORTED : small(f, 0);
  case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION: return small(f, g->recovery);
  case NVML_FI_DEV_RETIRED_SBE: return optional_count(f, g->retired_pages >= 0, g->retired_pages);
  case NVML_FI_DEV_RETIRED_DBE: return optional_count(f, g->retired_pages >= 0, 0);
  case NVML_FI_DEV_RETIRED_PENDING: return optional_count(f, g->retired_pages >= 0, g->remap_pending);
  case NVML_FI_DEV_PERF_POLICY_POWER: return reason_time(f, q, nvmlClocksEventReasonSwPowerCap, g->cap_seconds);
  case NVML_FI_DEV_PERF_POLICY_THERMAL: return large(f, 75e9);
  case NVML_FI_DEV_PERF_POLICY_SYNC_BOOST: return reason_time(f, q, nvmlClocksEventReasonSyncBoost, 0);
  case 251 ... 253:
  case 269 ... 271: return slowdown_time(f, q);
  case NVML_FI_DEV_PCIE_COUNT_TX_BYTES: return pcie_bytes(f, q, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
  case NVML_FI_DEV_PCIE_COUNT_RX_BYTES: return pcie_bytes(f, q, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
  case NVML_FI_DEV_NVLINK_LINK_COUNT: return small(f, g->nvlinks);
  case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX:
  case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX: return optional_count(f, !g->nvlink5, 10);
  case NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY: return optional_count(f, !g->nvlink5, g->nvlink_replays);
  case NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY ... NVML_FI_DEV_NVLINK_ERROR_DL_CRC: return optional_count(f, !g->nvlink5, 1);
  case NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES:
  case NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES: return optional_count(f, g->nvlink5, 10);
  case NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS: return optional_count(f, g->nvlink5, g->nvlink_receive_errors);
  case NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS: return optional_count(f, g->nvlink5, 2);
  default: return NVML_ERROR_NOT_SUPPORTED;
  }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values) {
  subjects asked = 0;
  for (int i = 0; i < count; i++) asked |= subjects_of(values[i].fieldId);
  ENTER_WITH(fields, asked);
  query q = {device.handle->gpu, g, page_time(device.handle->gpu)};
  for (int i = 0; i < count; i++) values[i].nvmlReturn = read_field(&values[i], q);
  return NVML_SUCCESS;
}
