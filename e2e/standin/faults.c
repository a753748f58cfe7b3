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
// LATER_TYPES has the seven bits from nvmlEventTypeSingleBitEccErrorStorm to nvmlEventTypeGpuRecoveryAction.
enum { LATER_TYPES = 0xfe00 };
static const unsigned long long supported_types = nvmlEventTypeXidCriticalError | nvmlEventTypePState | nvmlEventTypeClock | LATER_TYPES;
#endif

enum { NO_EVENT = 0 };

// An event set watches one GPU.
struct nvmlEventSet_st {
  nvmlDevice_t device;
  unsigned long long types;
};

// Each fault has two turns to send an event: first one of its own type, and then an ordinary one.
enum { OWN_TURN, ORDINARY_TURN, TURNS_PER_FAULT };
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
  case 119: return strcmp(f->word, "Fatal") == 0 ? nvmlEventTypeGpuUnavailableError : NO_EVENT;
  default: return NO_EVENT;
  }
}

static unsigned long long ordinary_type(const fault *f, const gpu *g) {
  switch (f->code) {
  case 79:
  case 120: return g->channels > 0 ? nvmlEventTypeXidCriticalError : NO_EVENT;
  case 62:
  case 110:
  case 119:
  case 136:
  case 140:
  case 154: return NO_EVENT;
  default: return nvmlEventTypeXidCriticalError;
  }
}

GETTER(nvmlDeviceGetSupportedEventTypes, xid, unsigned long long, supported_types)

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
  set->handle = calloc(1, sizeof *set->handle);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
  free(set.handle);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
  ENTER(xid);
  *set.handle = (struct nvmlEventSet_st){.device = device, .types = types};
  return (types & ~supported_types) ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

static unsigned long long type_in_turn(const fault *f, const gpu *g, unsigned turn) {
  if (f->of_switch) return NO_EVENT;
  // Under MIG, a client without the monitor capability gets no events.
  if (g->mig) return NO_EVENT;
  return turn == OWN_TURN ? own_type(f) : ordinary_type(f, g);
}

static bool carries_code(unsigned long long type, const gpu *g) {
  if (type == nvmlEventTypeGpuUnavailableError) return !g->bare_events;
  return type == nvmlEventTypeXidCriticalError;
}

// Events wait in the kernel, so reading them takes no lock, and they outlive their GPU. This call therefore enters as the node.
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms) {
  int index = set.handle->device.handle->index;
  enter(NODE, ON_xid, 0);
  const gpu *g = &current_script()->gpus[index];
  while (turns_taken[index] < TURNS_PER_FAULT * g->fault_count) {
    unsigned turn = turns_taken[index]++;
    const fault *f = &g->faults[turn / TURNS_PER_FAULT];
    unsigned long long type = type_in_turn(f, g, turn % TURNS_PER_FAULT);
    bool wanted = (type & set.handle->types) != 0;
    if (!wanted) continue;
    *event = (nvmlEventData_t){.device = set.handle->device, .eventType = type};
    if (carries_code(type, g)) event->eventData = f->code;
    if (g->events_name >= 0) nvmlDeviceGetHandleByIndex_v2(g->events_name, &event->device);
    return NVML_SUCCESS;
  }
  if (timeout_ms > 0) usleep(timeout_ms * 1000);
  if (g->fail[ON_xid]) return g->fail[ON_xid];
  return NVML_ERROR_TIMEOUT;
}

// write_record appends a fault to the log, in the format of /dev/kmsg. The level 4 is a warning.
static void write_record(FILE *log, unsigned sequence, const gpu *g, const fault *f, const char *mark) {
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  long long microseconds = now.tv_sec * 1000000LL + now.tv_nsec / 1000;
  fprintf(log, "4,%u,%lld,-;", sequence, microseconds);
  if (f->of_switch)
    fprintf(log, "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): %u, %s, Link 1 %s\n", f->code, f->word, mark);
  else if (f->code == 154 && f->word[0])
    fprintf(log, "NVRM: Xid (PCI:0000:%02x:00): 154, GPU recovery action changed from 0x0 (None) to %s %s\n", pci_bus(g), f->word, mark);
  else
    fprintf(log, "NVRM: Xid (PCI:0000:%02x:00): %u, %s %s\n", pci_bus(g), f->code, f->word, mark);
}

// log_once writes the GPU's fault with that number, and returns false if the log had the fault already.
// Several processes can share one log, so each line ends with a mark by which the others recognise its fault.
static bool log_once(FILE *log, const gpu *g, unsigned number) {
  char mark[64];
  snprintf(mark, sizeof mark, "(fault %u of card %d)", number, (int)g->id);
  rewind(log);
  unsigned lines = 0;
  char line[512];
  while (fgets(line, sizeof line, log)) {
    if (strstr(line, mark)) return false;
    lines++;
  }
  write_record(log, lines, g, &g->faults[number], mark);
  return true;
}

void log_faults(const script *s) {
  if (!s->kmsg[0]) return;
  FILE *log = fopen(s->kmsg, "a+");
  if (!log) return;
  flock(fileno(log), LOCK_EX);
  bool process_is_starting = s->previous == NULL;
  for (unsigned index = 0; index < s->gpu_count; index++) {
    const gpu *g = &s->gpus[index];
    for (unsigned number = 0; number < g->fault_count; number++) {
      bool is_new = log_once(log, g, number);
      // A fault that is older than this process sent its events to other processes.
      if (process_is_starting && !is_new) turns_taken[index] = TURNS_PER_FAULT * (number + 1);
    }
  }
  fclose(log);
}
