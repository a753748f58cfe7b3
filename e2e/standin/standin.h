// A stand-in for libnvidia-ml.so.1. README.md describes its script.
#pragma once
#include <nvml.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum { MAX_GPUS = 64, MAX_LIST = 64, MAX_DIPS = 8, TEXT = 96 };

// Every call and every field belongs to one subject, by which the script makes it fail or wait.
// The number is what it costs, in microseconds, on an H100 with driver 580. It is 0 where that was not measured.
#define SUBJECTS(X) \
  X(init, 0) X(count, 0) X(handle, 0) X(identity, 0) X(max_clock, 0) X(clock, 12) X(reasons, 12) X(power, 12) \
  X(instant_power, 14) X(temperature, 12) X(utilization, 12) X(codecs, 0) X(memory, 150) X(energy, 3400) X(limit, 12) \
  X(pstate, 12) X(fan, 0) X(memory_temperature, 14) X(margin, 1200) X(threshold, 0) X(fields, 0) X(counters, 14) \
  X(thermal_policy, 1200) X(ecc, 12) X(remap, 12) X(repair, 0) X(sram, 0) X(unrepairable, 0) X(retired, 0) X(inforom, 0) \
  X(fabric, 0) X(licence, 0) X(applications, 0) X(recovery, 150) X(pcie, 12) X(pcie_counters, 400) X(nvlink, 0) \
  X(mig, 0) X(gpm, 300) X(gpm_pcie, 0) X(xid, 0) X(processes, 150) X(process_utilization, 0) X(samples, 600)
#define X(name, microseconds) ON_##name,
typedef enum { SUBJECTS(X) SUBJECT_COUNT } subject;
#undef X

// A set of subjects has a bit for each.
typedef unsigned long long subjects;
#define ONLY(name) (1ULL << ON_##name)

// The numbers that a script can set, and what they are on a healthy, busy H100.
#define NUMBERS(X) \
  X(id, -1) X(slot, -1) X(max_clock, 1980) X(clock, 1980) X(reasons, 0) X(power, 400) X(temperature, 60) X(utilization, 100) \
  X(burst_every, 0) X(burst_length, 0) X(burst_count, 0) X(burst_clock, 495) X(burst_reasons, 0x20) X(burst_power, 400) \
  X(burst_temperature, 60) X(burst_utilization, 100) \
  X(play_from, 0) X(play_until, 1e9) X(page, 0) X(ring_stuck, 0) X(counters_stuck, 0) X(cap_creep, 0) X(cap_seconds, 0) X(thermal_seconds, 0) \
  X(limit, 700) X(default_limit, 700) X(max_operating, 87) X(absolute_thresholds, 0) X(energy, 5000) X(pstate, 0) \
  X(memory_temperature, 55) X(memory_clock, 2619) X(max_memory_clock, 2619) X(memory_used, 1 << 30) \
  X(memory_reserved, 480 << 20) X(memory_utilization, 32) X(encoder, 0) X(decoder, 0) \
  X(pcie_bytes, 1000) X(pcie_transmit, 0) X(pcie_receive, 0) \
  X(pcie_width, 16) X(pcie_max_width, 16) X(pcie_generation, 5) X(pcie_max_generation, 5) \
  X(nvlinks, 18) X(nvlinks_down, 0) X(nvlink5, 0) \
  X(ecc_enabled, 1) X(ecc_uncorrectable, 0) X(remap_pending, 0) X(remap_failed, 0) X(channel_repair, 0) X(tpc_repair, 0) X(recovery, 0) \
  X(ecc_correctable, 3) X(pcie_replays, 150) X(nvlink_replays, 1) X(sram_exceeded, 0) X(unrepairable, 0) X(retired_pages, -1) \
  X(inforom_corrupt, 0) X(fabric_state, 0) X(fabric_status, 0) X(fabric_health, 0) X(vgpu, 0) X(licensed, 1) \
  X(requested_limit, 0) X(applications_clock, 0) X(default_applications_clock, 0) X(customer_boost_clock, 0) X(channels, 1) X(bare_events, 0) \
  X(events_name, -1) X(nvlink_receive_errors, 2) \
  X(sm_active, 90) X(mig, 0) X(mig_layout, 0) X(spike_every, 0) X(spike_length, 0)

typedef struct { unsigned pid, instance, mebibytes; char list; } process;

// A fault is an Xid, or an SXid of the node's switch. Its word is what the kernel log says of a link.
typedef struct { unsigned code; bool of_switch; char word[16]; } fault;

// The values of a GPU's signals at one moment.
typedef struct { double clock, reasons, power, temperature, utilization; } signals;

// A dip happens once. Its start and length are in milliseconds, from the cue.
typedef struct { double start, length; signals values; } dip;

typedef struct recording recording;

typedef struct {
#define X(name, initial) double name;
  NUMBERS(X)
#undef X
  char name[TEXT];
  int fail[SUBJECT_COUNT];
  bool hang[SUBJECT_COUNT];
  double latency[SUBJECT_COUNT];
  fault faults[MAX_LIST];
  unsigned fault_count;
  process processes[MAX_LIST];
  unsigned process_count;
  dip dips[MAX_DIPS];
  unsigned dip_count;
  const recording *playing;
} gpu;

// All times are in seconds since the library was loaded, unless a comment says otherwise.
typedef struct script {
  const struct script *previous;
  double since; // when this script replaced the previous one
  double cue;   // when bursts, dips and recordings start; infinite until the script gives the cue
  unsigned count;
  char driver[TEXT], module[TEXT], stats[512], kmsg[512];
  bool shared_lock, real_costs, keep_stamps;
  double wall_step; // in milliseconds
  gpu node;         // for the calls that take no GPU
  gpu gpus[MAX_GPUS];
} script;

// A card is in the slot of its id, unless the script says otherwise.
#define BUS(g) (0x10 + (int)((g)->slot < 0 ? (g)->id : (g)->slot))

// A handle is a GPU, or with a slot, one of its MIG devices.
struct nvmlDevice_st { int gpu, slot, layout; };

// script.c
const script *current_script(void);
const script *script_at(double time);
void load_script(void);
_Noreturn void reject(const char *what, const char *text);

// calls.c
double elapsed(void);
// wall_clock returns the Unix time of a moment.
double wall_clock(double time);
void publish_cue(double time);
// enter does all that the script says a call does, and returns its code. `also` has the subjects of the call's fields.
nvmlReturn_t enter(int gpu, subject on, subjects also);

// load.c
// played returns the time within the GPU's recording, limited to the part that it plays.
double played(const script *s, const gpu *g, double time);
bool in_played_part(const script *s, const gpu *g, double time);
signals signals_at(int gpu, double time);
// page_time is when the driver last refreshed the GPU's shared page.
double page_time(int gpu);
// reason_seconds is the driver's count of the time for which a reason's bit was set.
double reason_seconds(int gpu, unsigned bit, double time);
// gpm_integral is the integral of a GPM metric up to that time.
double gpm_integral(int gpu, nvmlGpmMetricId_t metric, double time);

// recording.c. Its times are in seconds since the start of the recording.
const recording *load_recording(const char *folder);
signals recorded_signals(const recording *r, double time);
double recorded_cap_seconds(const recording *r, double time);
double recorded_joules(const recording *r, double time);
double recorded_gpm_integral(const recording *r, nvmlGpmMetricId_t metric, double time);
// recorded_ring_entry finds the latest entry up to *time, and moves *time to it. It fails outside the recording.
bool recorded_ring_entry(const recording *r, double *time, double *watts);

// faults.c
// log_faults writes the faults that the script has gained to its kernel log.
void log_faults(const script *s);

// device.c
nvmlReturn_t open_handle(int gpu, int slot, nvmlDevice_t *device);

#pragma GCC visibility pop

// ENTER begins a call on `device`, and declares its GPU as g.
#define ENTER(on) ENTER_WITH(on, 0)
#define ENTER_WITH(on, also) \
  nvmlReturn_t entered = enter(device.handle->gpu, ON_##on, also); \
  if (entered != NVML_SUCCESS) return entered; \
  const gpu *g = &current_script()->gpus[device.handle->gpu]; \
  if (device.handle->slot >= 0 && device.handle->layout != (int)g->mig_layout) return NVML_ERROR_INVALID_ARGUMENT

// NOW is a signal's present value, and PAGED its value in the driver's shared page.
#define NOW(signal) signals_at(device.handle->gpu, elapsed()).signal
#define PAGED(signal) signals_at(device.handle->gpu, page_time(device.handle->gpu)).signal

// GETTER defines a call that gives one value.
#define GETTER(call, on, type, value) \
  nvmlReturn_t call(nvmlDevice_t device, type *out) { ENTER(on); *out = (type)(value); return NVML_SUCCESS; }
