// GPU performance monitoring (GPM), which R470 does not have.
#include "standin.h"
#include <math.h>
#include <stdlib.h>

#ifndef R470
struct nvmlGpmSample_st {
  int index;
  double time;
};

// Samples that are closer together than this give NaN, with a success code.
static const double SHORTEST_SPAN = 0.1;

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample) {
  sample->handle = calloc(1, sizeof *sample->handle);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  free(sample.handle);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support) {
  ENTER(gpm);
  support->isSupportedDevice = 1;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  ENTER(gpm);
  *sample.handle = (struct nvmlGpmSample_st){.index = device.handle->index, .time = elapsed()};
  return g->mig ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance_id, nvmlGpmSample_t sample) {
  ENTER(gpm);
  *sample.handle = (struct nvmlGpmSample_st){.index = device.handle->index, .time = elapsed()};
  unsigned first_id = first_mig_instance_id(g->mig_layout);
  bool exists = instance_id >= first_id && instance_id < first_id + g->mig;
  return exists ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static nvmlReturn_t metric_code(const gpu *g, unsigned metric) {
  bool is_pcie = metric == NVML_GPM_METRIC_PCIE_TX_PER_SEC || metric == NVML_GPM_METRIC_PCIE_RX_PER_SEC;
  if (!is_pcie) return NVML_SUCCESS;
  if (g->fail[ON_pcie]) return g->fail[ON_pcie];
  return g->fail[ON_gpm_pcie];
}

static double metric_mean(int index, unsigned metric, double from, double to) {
  if (to - from < SHORTEST_SPAN) return NAN;
  return (gpm_integral(index, metric, to) - gpm_integral(index, metric, from)) / (to - from);
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *request) {
  // This call is arithmetic on two samples, which needs no GPU.
  enter(NODE, ON_gpm, 0);
  int index = request->sample2.handle->index;
  double from = request->sample1.handle->time;
  double to = request->sample2.handle->time;
  for (unsigned i = 0; i < request->numMetrics; i++) {
    nvmlGpmMetric_t *metric = &request->metrics[i];
    metric->nvmlReturn = metric_code(&current_script()->gpus[index], metric->metricId);
    metric->value = metric_mean(index, metric->metricId, from, to);
  }
  return NVML_SUCCESS;
}
#endif
