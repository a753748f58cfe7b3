// Xids and SXids, which take the routes that they have in NVIDIA's open kernel modules.
#define _GNU_SOURCE
#include "standin.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#ifdef R470
static const unsigned long long supported_types = nvmlEventTypeXidCriticalError;
#else
static const unsigned long long supported_types = nvmlEventTypeXidCriticalError | nvmlEventTypePState | nvmlEventTypeClock | 0xfe00;
#endif

struct nvmlEventSet_st { nvmlDevice_t device; unsigned long long types; };
// Each fault has two turns: one for an event of its own type, and one for an ordinary event.
static unsigned turns_taken[MAX_GPUS];

static unsigned long long own_type(const fault *f) {
  switch (f->code) {
  case 63: return nvmlEventTypeDramRetirementEvent;
  case 64: return nvmlEventTypeDramRetirementFailure;
  case 92: return nvmlEventTypeSingleBitEccErrorStorm;
  case 94: return nvmlEventTypeNonFatalPoisonError;
  case 95: return nvmlEventTypeFatalPoisonError;
  case 154: return nvmlEventTypeGpuRecoveryAction;
  case 79: return nvmlEventTypeGpuUnavailableError;
  case 119: return strcmp(f->word, "Fatal") == 0 ? nvmlEventTypeGpuUnavailableError : 0;
  default: return 0;
  }
}

static unsigned long long ordinary_type(const fault *f, const gpu *g) {
  switch (f->code) {
  case 79:
  case 120: return g->channels > 0 ? nvmlEventTypeXidCriticalError : 0;
  case 62: case 110: case 119: case 136: case 140: case 154: return 0;
  default: return nvmlEventTypeXidCriticalError;
  }
}

GETTER(nvmlDeviceGetSupportedEventTypes, xid, unsigned long long, supported_types)

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) { return set->handle = calloc(1, sizeof *set->handle), NVML_SUCCESS; }
nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) { return free(set.handle), NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
  ENTER(xid);
  *set.handle = (struct nvmlEventSet_st){device, types};
  return types & ~supported_types ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

// Events wait in the kernel, so reading them takes no lock, and they outlive their GPU.
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms) {
  int index = set.handle->device.handle->gpu;
  enter(-1, ON_xid, 0);
  const gpu *g = &current_script()->gpus[index];
  while (turns_taken[index] < 2 * g->fault_count) {
    unsigned turn = turns_taken[index]++;
    const fault *f = &g->faults[turn / 2];
    unsigned long long type = (turn % 2 ? ordinary_type(f, g) : own_type(f)) & set.handle->types;
    // Under MIG, a client without the monitor capability gets none.
    if (type == 0 || f->of_switch || g->mig) continue;
    bool has_code = type == nvmlEventTypeXidCriticalError || (type == nvmlEventTypeGpuUnavailableError && !g->bare_events);
    *event = (nvmlEventData_t){.device = set.handle->device, .eventType = type, .eventData = has_code ? f->code : 0};
    if (g->events_name >= 0) nvmlDeviceGetHandleByIndex_v2(g->events_name, &event->device);
    return NVML_SUCCESS;
  }
  if (timeout_ms) usleep(timeout_ms * 1000);
  return g->fail[ON_xid] ?: NVML_ERROR_TIMEOUT;
}

// log_fault reports whether the log had the fault already. Several processes can share one log.
static bool log_fault(FILE *log, const gpu *g, unsigned number) {
  char mark[64], line[512];
  snprintf(mark, sizeof mark, "(fault %u of card %d)", number, (int)g->id);
  unsigned sequence = 0;
  for (rewind(log); fgets(line, sizeof line, log); sequence++)
    if (strstr(line, mark)) return true;

  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  const fault *f = &g->faults[number];
  fprintf(log, "4,%u,%lld,-;", sequence, now.tv_sec * 1000000LL + now.tv_nsec / 1000);
  if (f->of_switch)
    fprintf(log, "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): %u, %s, Link 1 %s\n", f->code, f->word, mark);
  else if (f->code == 154 && f->word[0])
    fprintf(log, "NVRM: Xid (PCI:0000:%02x:00): 154, GPU recovery action changed from 0x0 (None) to %s %s\n", BUS(g), f->word, mark);
  else
    fprintf(log, "NVRM: Xid (PCI:0000:%02x:00): %u, %s %s\n", BUS(g), f->code, f->word, mark);
  return false;
}

void log_faults(const script *s) {
  FILE *log = s->kmsg[0] ? fopen(s->kmsg, "a+") : NULL;
  if (!log) return;
  flock(fileno(log), LOCK_EX);
  for (unsigned index = 0; index < s->count; index++)
    for (unsigned number = 0; number < s->gpus[index].fault_count; number++)
      // The events of a fault from before this process went to others.
      if (log_fault(log, &s->gpus[index], number) && !s->previous) turns_taken[index] = 2 * (number + 1);
  fclose(log);
}
