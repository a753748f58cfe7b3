// Starting the library, finding GPUs, and their identity and MIG layout.
#include "standin.h"
#include <stdio.h>
#include <string.h>

// A GPU has up to MIG_SLOTS MIG devices. Handles are never freed, and those of the last few layouts are kept apart,
// so that the handle of an old layout stays invalid.
enum { MIG_SLOTS = 7, KEPT_LAYOUTS = 4 };
static struct nvmlDevice_st gpu_handles[MAX_GPUS];
static struct nvmlDevice_st mig_handles[MAX_GPUS][KEPT_LAYOUTS][MIG_SLOTS];

static nvmlDevice_t gpu_handle(int index) {
  struct nvmlDevice_st *handle = &gpu_handles[index];
  *handle = (struct nvmlDevice_st){.index = index, .mig_slot = WHOLE_GPU};
  return (nvmlDevice_t){handle};
}

static nvmlDevice_t mig_handle(int index, int slot) {
  int layout = current_script()->gpus[index].mig_layout;
  struct nvmlDevice_st *handle = &mig_handles[index][layout % KEPT_LAYOUTS][slot];
  *handle = (struct nvmlDevice_st){.index = index, .mig_slot = slot, .mig_layout = layout};
  return (nvmlDevice_t){handle};
}

static void format_uuid(char *uuid, unsigned length, const gpu *g, int mig_slot) {
  unsigned id = g->id;
  if (mig_slot == WHOLE_GPU) snprintf(uuid, length, "GPU-57a9d190-0000-0000-0000-%012x", id);
  else snprintf(uuid, length, "MIG-57a9d190-0000-%04x-%04x-%012x", (unsigned)g->mig_layout, mig_slot + 1, id);
}

nvmlReturn_t nvmlInit_v2(void) { return enter(NODE, ON_init, 0); }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t result) { return result ? "stand-in error" : "success"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
  snprintf(version, length, "%s", current_script()->driver);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  nvmlReturn_t code = enter(NODE, ON_count, 0);
  *count = current_script()->gpu_count;
  return code;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
  if (index >= current_script()->gpu_count) return NVML_ERROR_INVALID_ARGUMENT;
  nvmlReturn_t code = enter(index, ON_handle, 0);
  if (code == NVML_SUCCESS) *device = gpu_handle(index);
  return code;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *wanted, nvmlDevice_t *device) {
  for (unsigned index = 0; index < current_script()->gpu_count; index++) {
    char uuid[TEXT_SIZE];
    format_uuid(uuid, TEXT_SIZE, &current_script()->gpus[index], WHOLE_GPU);
    if (strcmp(uuid, wanted) == 0) return nvmlDeviceGetHandleByIndex_v2(index, device);
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
  ENTER(identity);
  format_uuid(uuid, length, g, device.handle->mig_slot);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
  ENTER(identity);
  if (is_mig_device(device)) {
    int slices = MIG_SLOTS / (int)g->mig;
    snprintf(name, length, "%s MIG %dg.%dgb", g->name, slices, 10 * slices);
  } else {
    snprintf(name, length, "%s", g->name);
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned length) {
  ENTER(identity);
  snprintf(serial, length, "STANDIN%04d", (int)g->id);
  return NVML_SUCCESS;
}

// The minor numbers run backwards, because on real nodes they need not follow the indexes.
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor) {
  ENTER(identity);
  *minor = 254 - (unsigned)g->id;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  ENTER(identity);
  snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci_bus(g));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
  ENTER(mig);
  *current = g->mig > 0 ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
  *pending = *current;
  return NVML_SUCCESS;
}

GETTER(nvmlDeviceGetMaxMigDeviceCount, mig, unsigned, MIG_SLOTS)
GETTER(nvmlDeviceGetGpuInstanceId, mig, unsigned, first_mig_instance_id(device.handle->mig_layout) + device.handle->mig_slot)

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned slot, nvmlDevice_t *instance) {
  ENTER(mig);
  if (slot >= g->mig) return NVML_ERROR_NOT_FOUND;
  *instance = mig_handle(device.handle->index, slot);
  return NVML_SUCCESS;
}
