// The processes on a GPU.
#include "standin.h"

// list_processes fills as much of the buffer as *count allows, and sets *count to the length of the whole list.
static nvmlReturn_t list_processes(nvmlDevice_t device, char list, unsigned *count, nvmlProcessInfo_v2_t *infos) {
  ENTER(processes);
  unsigned capacity = *count;
  unsigned found = 0;
  for (const process *p = g->processes; p < g->processes + g->process_count; p++) {
    if (p->list != list) continue;
    if (found < capacity) {
      infos[found] = (nvmlProcessInfo_v2_t){
          .pid = p->pid,
          .usedGpuMemory = (unsigned long long)p->mebibytes << 20,
          .gpuInstanceId = p->mig_instance,
          .computeInstanceId = NO_INSTANCE,
      };
    }
    found++;
  }
  *count = found;
  return found <= capacity ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

// nvml.h says that a call without a buffer asks for the size, and that only a process that ran kernels has a sample.
// The equal shares of the GPU's utilisation are made up.
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples, unsigned *count,
                                             unsigned long long since_us) {
  ENTER(process_utilization);
  if (g->mig) return NVML_ERROR_NOT_SUPPORTED;
  unsigned long long now_us = unix_time(elapsed()) * 1e6;
  bool kernels_ran = g->process_count > 0 && g->utilization != 0;
  if (!kernels_ran || since_us >= now_us) return NVML_ERROR_NOT_FOUND;

  unsigned capacity = samples ? *count : 0;
  *count = g->process_count;
  if (g->process_count > capacity) return NVML_ERROR_INSUFFICIENT_SIZE;
  unsigned share = g->utilization / g->process_count;
  for (unsigned i = 0; i < g->process_count; i++)
    samples[i] = (nvmlProcessUtilizationSample_t){.pid = g->processes[i].pid, .timeStamp = now_us, .smUtil = share};
  return NVML_SUCCESS;
}

#define LIST(call, list) \
  nvmlReturn_t call(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v2_t *infos) { \
    return list_processes(device, list, count, infos); \
  }
LIST(nvmlDeviceGetComputeRunningProcesses_v2, 'c')
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, 'g')
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, 'm')

#ifndef R470
LIST(nvmlDeviceGetComputeRunningProcesses_v3, 'c')
LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, 'g')
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, 'm')
#endif
