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
