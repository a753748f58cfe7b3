// Starting the library, finding GPUs, and their identity and MIG layout.
#include "standin.h"
#include <stdio.h>
#include <string.h>

enum { MIG_SLOTS = 7, LAYOUTS = 4 };
static struct nvmlDevice_st handles[MAX_GPUS][LAYOUTS][MIG_SLOTS + 1];

nvmlReturn_t open_handle(int index, int slot, nvmlDevice_t *device) {
  int layout = slot < 0 ? 0 : (int)current_script()->gpus[index].mig_layout;
  device->handle = &handles[index][layout % LAYOUTS][slot + 1];
  *device->handle = (struct nvmlDevice_st){index, slot, layout};
  return NVML_SUCCESS;
}

static void format_uuid(char *uuid, unsigned length, const gpu *g, int slot) {
  snprintf(uuid, length, "%s-57a9d190-0000-%04x-%04x-%012x", slot < 0 ? "GPU" : "MIG",
           slot < 0 ? 0 : (unsigned)g->mig_layout, slot + 1, (unsigned)g->id);
}

nvmlReturn_t nvmlInit_v2(void) { return enter(-1, ON_init, 0); }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t result) { return result ? "stand-in error" : "success"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
  snprintf(version, length, "%s", current_script()->driver);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  nvmlReturn_t ret = enter(-1, ON_count, 0);
  *count = current_script()->count;
  return ret;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
  if (index >= current_script()->count) return NVML_ERROR_INVALID_ARGUMENT;
  nvmlReturn_t ret = enter(index, ON_handle, 0);
  return ret ? ret : open_handle(index, -1, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *wanted, nvmlDevice_t *device) {
  for (unsigned index = 0; index < current_script()->count; index++) {
    char uuid[TEXT];
    format_uuid(uuid, TEXT, &current_script()->gpus[index], -1);
    if (strcmp(uuid, wanted) == 0) return nvmlDeviceGetHandleByIndex_v2(index, device);
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
  ENTER(identity);
  format_uuid(uuid, length, g, device.handle->slot);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
  ENTER(identity);
  int slices = device.handle->slot < 0 ? 0 : MIG_SLOTS / (int)g->mig;
  snprintf(name, length, slices ? "%s MIG %dg.%dgb" : "%s", g->name, slices, 10 * slices);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned length) {
  ENTER(identity);
  snprintf(serial, length, "STANDIN%04d", (int)g->id);
  return NVML_SUCCESS;
}

// The numbers run backwards, because on real nodes they need not follow the indexes.
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor) {
  ENTER(identity);
  *minor = 254 - (unsigned)g->id;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  ENTER(identity);
  snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", BUS(g));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
  ENTER(mig);
  *current = *pending = g->mig > 0;
  return NVML_SUCCESS;
}

GETTER(nvmlDeviceGetMaxMigDeviceCount, mig, unsigned, MIG_SLOTS)
GETTER(nvmlDeviceGetGpuInstanceId, mig, unsigned, 1 + device.handle->slot + 4 * device.handle->layout)

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned slot, nvmlDevice_t *instance) {
  ENTER(mig);
  return slot < g->mig ? open_handle(device.handle->gpu, slot, instance) : NVML_ERROR_NOT_FOUND;
}
