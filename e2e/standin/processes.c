// The processes on a GPU.
#include "standin.h"

static nvmlReturn_t list(nvmlDevice_t device, char which, unsigned *count, nvmlProcessInfo_v2_t *infos) {
  ENTER(processes);
  unsigned room = *count;
  *count = 0;
  for (const process *p = g->processes; p < g->processes + g->process_count; p++)
    if (p->list == which && ++*count <= room)
      infos[*count - 1] = (nvmlProcessInfo_v2_t){p->pid, (unsigned long long)p->mebibytes << 20, p->instance, ~0u};
  return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

// As nvml.h has it: a call without a buffer asks for the size, and only a process that ran kernels has a sample.
// That the processes share the GPU's utilisation equally is made up.
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples, unsigned *count, unsigned long long since) {
  ENTER(process_utilization);
  if (g->mig) return NVML_ERROR_NOT_SUPPORTED;
  unsigned long long now = wall_clock(elapsed()) * 1e6;
  if (g->process_count == 0 || g->utilization == 0 || since >= now) return NVML_ERROR_NOT_FOUND;
  unsigned room = samples ? *count : 0;
  if ((*count = g->process_count) > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < *count; i++)
    samples[i] = (nvmlProcessUtilizationSample_t){.pid = g->processes[i].pid, .timeStamp = now, .smUtil = g->utilization / *count};
  return NVML_SUCCESS;
}

#define LIST(call, which) \
  nvmlReturn_t call(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v2_t *infos) { return list(device, which, count, infos); }
LIST(nvmlDeviceGetComputeRunningProcesses_v2, 'c')
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, 'g')
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, 'm')

#ifndef R470
LIST(nvmlDeviceGetComputeRunningProcesses_v3, 'c')
LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, 'g')
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, 'm')
#endif
