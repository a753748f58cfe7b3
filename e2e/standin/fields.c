// Field values, which fail one by one while the call succeeds.
#include "standin.h"
#include <math.h>
#include <string.h>

// Three fields in a row count the time of software thermal slowdown, hardware thermal slowdown and the power brake.
// They came with driver 575, and moved in 580.82.07. In each driver, the other three ids mean power smoothing.
enum { OLD_SLOWDOWN_FIELDS = 251, NEW_SLOWDOWN_FIELDS = 269 };

enum { LAST_FIELD_OF_R470 = 160 };

static subject_set subjects_of(unsigned id) {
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
  case OLD_SLOWDOWN_FIELDS ... OLD_SLOWDOWN_FIELDS + 2:
  case NEW_SLOWDOWN_FIELDS ... NEW_SLOWDOWN_FIELDS + 2: return ONLY(counters);
  case NVML_FI_DEV_PCIE_COUNT_TX_BYTES:
  case NVML_FI_DEV_PCIE_COUNT_RX_BYTES: return ONLY(pcie) | ONLY(pcie_counters);
  default: return ONLY(nvlink);
  }
}

static nvmlReturn_t give_int(nvmlFieldValue_t *field, long long value) {
  field->valueType = value < 0 ? NVML_VALUE_TYPE_SIGNED_INT : NVML_VALUE_TYPE_UNSIGNED_INT;
  // The other half of the union gets rubbish, so that a caller who reads 64 bits is found out.
  field->value.ullVal = (0xdeadbeefULL << 32) | (unsigned)value;
  return NVML_SUCCESS;
}

static nvmlReturn_t give_long(nvmlFieldValue_t *field, double value) {
  field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
  field->value.ullVal = llround(value);
  return NVML_SUCCESS;
}

// A query is one call for fields. All its paged values come from the same refresh.
typedef struct {
  int index;
  const gpu *g;
  double page_time;
} query;

static nvmlReturn_t give_reason_time(nvmlFieldValue_t *field, query q, unsigned bit, double initial_seconds) {
  return give_long(field, (initial_seconds + reason_seconds(q.index, bit, q.page_time)) * 1e9);
}

static bool has_old_slowdown_fields(const char *driver) {
  return strncmp(driver, "575", 3) == 0 || strncmp(driver, "580.6", 5) == 0 || strncmp(driver, "580.7", 5) == 0;
}

static nvmlReturn_t give_slowdown_time(nvmlFieldValue_t *field, query q) {
  const char *driver = current_script()->driver;
  if (strncmp(driver, "575", 3) < 0) return NVML_ERROR_NOT_SUPPORTED;
  unsigned first = has_old_slowdown_fields(driver) ? OLD_SLOWDOWN_FIELDS : NEW_SLOWDOWN_FIELDS;
  switch (field->fieldId - first) {
  case 0: return give_reason_time(field, q, nvmlClocksEventReasonSwThermalSlowdown, q.g->thermal_seconds);
  case 1: return give_reason_time(field, q, nvmlClocksThrottleReasonHwThermalSlowdown, 0);
  case 2: return give_reason_time(field, q, nvmlClocksThrottleReasonHwPowerBrakeSlowdown, 0);
  // A field of power smoothing gets a value that stands out if the caller takes it for a slowdown.
  default: return give_long(field, 777e9);
  }
}

// The PCIe byte counters have 32 bits, so they wrap.
static nvmlReturn_t give_pcie_bytes(nvmlFieldValue_t *field, query q, nvmlGpmMetricId_t rate) {
  double mebibytes = gpm_integral(q.index, rate, elapsed());
  return give_int(field, q.g->pcie_bytes + mebibytes * (1 << 20));
}

static nvmlReturn_t give_if(nvmlFieldValue_t *field, bool supported, double value) {
  return supported ? give_long(field, value) : NVML_ERROR_NOT_SUPPORTED;
}

static nvmlReturn_t read_field(nvmlFieldValue_t *field, query q) {
#ifdef R470
  if (field->fieldId > LAST_FIELD_OF_R470) return NVML_ERROR_INVALID_ARGUMENT;
#endif
  const gpu *g = q.g;
  subject_set left = subjects_of(field->fieldId);
  while (left) {
    subject each = take_subject(&left);
    if (g->fail[each]) return g->fail[each];
  }
  switch (field->fieldId) {
  case NVML_FI_DEV_POWER_INSTANT: return give_int(field, llround(signals_at(q.index, q.page_time).power * 1000));
  case NVML_FI_DEV_MEMORY_TEMP: return give_int(field, g->memory_temperature);
  case NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT: return g->absolute_thresholds ? NVML_ERROR_NOT_SUPPORTED : give_int(field, 0);
  case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION: return give_int(field, g->recovery);
  case NVML_FI_DEV_RETIRED_SBE: return give_if(field, g->retired_pages >= 0, g->retired_pages);
  case NVML_FI_DEV_RETIRED_DBE: return give_if(field, g->retired_pages >= 0, 0);
  case NVML_FI_DEV_RETIRED_PENDING: return give_if(field, g->retired_pages >= 0, g->remap_pending);
  case NVML_FI_DEV_PERF_POLICY_POWER: return give_reason_time(field, q, nvmlClocksEventReasonSwPowerCap, g->cap_seconds);
  case NVML_FI_DEV_PERF_POLICY_THERMAL: return give_long(field, 75e9);
  case NVML_FI_DEV_PERF_POLICY_SYNC_BOOST: return give_reason_time(field, q, nvmlClocksEventReasonSyncBoost, 0);
  case OLD_SLOWDOWN_FIELDS ... OLD_SLOWDOWN_FIELDS + 2:
  case NEW_SLOWDOWN_FIELDS ... NEW_SLOWDOWN_FIELDS + 2: return give_slowdown_time(field, q);
  case NVML_FI_DEV_PCIE_COUNT_TX_BYTES: return give_pcie_bytes(field, q, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
  case NVML_FI_DEV_PCIE_COUNT_RX_BYTES: return give_pcie_bytes(field, q, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
  case NVML_FI_DEV_NVLINK_LINK_COUNT: return give_int(field, g->nvlinks);
  case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX:
  case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX: return give_if(field, !g->nvlink5, 10);
  case NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY: return give_if(field, !g->nvlink5, g->nvlink_replays);
  case NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY ... NVML_FI_DEV_NVLINK_ERROR_DL_CRC: return give_if(field, !g->nvlink5, 1);
  case NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES:
  case NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES: return give_if(field, g->nvlink5, 10);
  case NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS: return give_if(field, g->nvlink5, g->nvlink_receive_errors);
  case NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS: return give_if(field, g->nvlink5, 2);
  default: return NVML_ERROR_NOT_SUPPORTED;
  }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values) {
  subject_set asked = 0;
  for (int i = 0; i < count; i++) asked |= subjects_of(values[i].fieldId);
  ENTER_WITH(fields, asked);
  query q = {.index = device.handle->index, .g = g, .page_time = page_time(device.handle->index)};
  for (int i = 0; i < count; i++) values[i].nvmlReturn = read_field(&values[i], q);
  return NVML_SUCCESS;
}
