// The least that sampling can cost: a thread per GPU that makes the exporter's
// fast calls, on shared deadlines, and does nothing with the answers.
#include <nvml.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

enum { INTERVAL_NANOSECONDS = 10000000, NANOSECONDS_PER_SECOND = 1000000000 };

// All threads count their deadlines from this moment.
static struct timespec origin;

// Like go-nvml, this asks for the ring's size first, and then for its entries.
static void read_power_ring(nvmlDevice_t device) {
  nvmlValueType_t type;
  unsigned count;
  nvmlReturn_t code = nvmlDeviceGetSamples(device, NVML_TOTAL_POWER_SAMPLES, 0, &type, &count, NULL);
  if (code != NVML_SUCCESS || count == 0) return;
  nvmlSample_t entries[count];
  nvmlDeviceGetSamples(device, NVML_TOTAL_POWER_SAMPLES, 0, &type, &count, entries);
}

static void read_fields(nvmlDevice_t device) {
  nvmlFieldValue_t fields[] = {
      {.fieldId = NVML_FI_DEV_POWER_INSTANT},
      {.fieldId = NVML_FI_DEV_PERF_POLICY_POWER},
      {.fieldId = NVML_FI_DEV_PERF_POLICY_SYNC_BOOST},
      // These are the two thermal counters and the power brake's, in driver 580.82.07 and later.
      {.fieldId = 269},
      {.fieldId = 270},
      {.fieldId = 271},
  };
  nvmlDeviceGetFieldValues(device, sizeof fields / sizeof *fields, fields);
}

static void sample(nvmlDevice_t device, unsigned tick) {
  unsigned mhz;
  unsigned long long reasons;
  nvmlTemperature_t temperature = {.version = nvmlTemperature_v1};
  nvmlUtilization_t utilization;
  nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &mhz);
  nvmlDeviceGetCurrentClocksEventReasons(device, &reasons);
  if (tick % 2 == 0) read_fields(device);
  if (tick % 5 == 0) nvmlDeviceGetTemperatureV(device, &temperature);
  if (tick % 10 == 0) nvmlDeviceGetUtilizationRates(device, &utilization);
  if (tick % 100 == 0) read_power_ring(device);
}

static void add_interval(struct timespec *time) {
  time->tv_nsec += INTERVAL_NANOSECONDS;
  if (time->tv_nsec >= NANOSECONDS_PER_SECOND) {
    time->tv_nsec -= NANOSECONDS_PER_SECOND;
    time->tv_sec++;
  }
}

static void *sample_for_ever(void *index) {
  nvmlDevice_t device;
  if (nvmlDeviceGetHandleByIndex_v2((uintptr_t)index, &device) != NVML_SUCCESS) _exit(1);
  struct timespec deadline = origin;
  for (unsigned tick = 0;; tick++) {
    sample(device, tick);
    add_interval(&deadline);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
  }
  return NULL;
}

int main(void) {
  unsigned count;
  if (nvmlInit_v2() != NVML_SUCCESS) return 1;
  if (nvmlDeviceGetCount_v2(&count) != NVML_SUCCESS) return 1;
  clock_gettime(CLOCK_MONOTONIC, &origin);
  for (uintptr_t index = 0; index < count; index++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, sample_for_ever, (void *)index) != 0) return 1;
  }
  pause();
}
