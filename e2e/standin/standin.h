// A stand-in for libnvidia-ml.so.1. README.md describes its script.
//
// A time is in seconds since the library was loaded, unless its name or a comment says otherwise.
// An `index` is the index of a GPU, and `g` is always what a script says about one GPU.
#pragma once
#include "settings.h"
#include <nvml.h>
#include <stdbool.h>

// Only NVML's own functions are exported.
#pragma GCC visibility push(hidden)

enum { MAX_GPUS = 64, MAX_FAULTS = 64, MAX_PROCESSES = 64, MAX_DIPS = 8, TEXT_SIZE = 96, PATH_SIZE = 512 };

// NODE stands in place of an index, for the calls that take no GPU.
enum { NODE = -1 };

// WHOLE_GPU stands in place of a MIG slot, in the handle of a GPU.
enum { WHOLE_GPU = -1 };

// NVML gives this as the instance id of a process that does not run under MIG.
#define NO_INSTANCE 0xffffffffu

#define X(name, microseconds) ON_##name,
typedef enum { SUBJECTS(X) SUBJECT_COUNT } subject;
#undef X

// A subject_set has a bit for each subject.
typedef unsigned long long subject_set;
#define ONLY(name) (1ULL << ON_##name)

// take_subject removes the first subject from a set that is not empty, and returns that subject.
static inline subject take_subject(subject_set *set) {
  subject first = __builtin_ctzll(*set);
  *set &= ~(1ULL << first);
  return first;
}

typedef struct {
  unsigned pid, mig_instance, mebibytes;
  char list; // 'c' for compute, 'g' for graphics or 'm' for MPS
} process;

// A fault is an Xid, or an SXid of the node's switch.
typedef struct {
  unsigned code;
  bool of_switch;
  char word[16]; // the script's WORD, such as "Fatal"
} fault;

// These are the values of a GPU's signals at one moment.
typedef struct {
  double clock, reasons, power, temperature, utilization;
} signals;

// A dip gives the signals other values, once.
typedef struct {
  double start_ms; // counted from the cue
  double length_ms;
  signals values;
} dip;

// The driver's power ring gets an entry every RING_PERIOD seconds.
#define RING_PERIOD 0.02
typedef struct {
  double time, watts;
} ring_entry;

typedef struct recording recording;

typedef struct {
#define X(name, initial) double name;
  NUMBERS(X)
#undef X
  char name[TEXT_SIZE];
  int fail[SUBJECT_COUNT];
  bool hang[SUBJECT_COUNT];
  double latency_ms[SUBJECT_COUNT];
  fault faults[MAX_FAULTS];
  unsigned fault_count;
  process processes[MAX_PROCESSES];
  unsigned process_count;
  dip dips[MAX_DIPS];
  unsigned dip_count;
  const recording *playing; // NULL if the GPU plays no recording
} gpu;

typedef struct script {
  const struct script *previous;
  double since; // when this script replaced the previous one
  double cue;   // when bursts, dips and recordings start; infinite until the script gives the cue
  unsigned gpu_count;
  char driver[TEXT_SIZE], module[TEXT_SIZE];
  char stats[PATH_SIZE], kmsg[PATH_SIZE];
  bool shared_lock, real_costs, keep_stamps;
  double wall_step_ms;
  gpu node; // how the calls that take no GPU fail, hang or wait
  gpu gpus[MAX_GPUS];
} script;

// A handle is that of a GPU, or of one of its MIG devices.
struct nvmlDevice_st {
  int index;
  int mig_slot;
  int mig_layout; // the GPU's mig_layout when the handle was given out
};

static inline bool is_mig_device(nvmlDevice_t device) { return device.handle->mig_slot != WHOLE_GPU; }

// A GPU is in the PCI slot of its id, unless the script gives it another slot.
static inline int pci_bus(const gpu *g) { return 0x10 + (int)(g->slot < 0 ? g->id : g->slot); }

// The ids of MIG instances start at 1. Each layout has ids of its own.
static inline unsigned first_mig_instance_id(unsigned mig_layout) { return 1 + 4 * mig_layout; }

// script.c

const script *current_script(void);
// script_at returns the script that was in force at that time.
const script *script_at(double time);
void load_script(void);
// reject ends the process because of a mistake in the script.
_Noreturn void reject(const char *what, const char *text);

// calls.c

// elapsed returns the present time.
double elapsed(void);
// unix_time converts a time to seconds on the wall clock.
double unix_time(double time);
// publish_cue writes the time of the cue to the tally.
void publish_cue(double time);
// enter counts a call, and lets it hang or wait as the script says. It returns the call's scripted code.
// `also` has further subjects, such as those of the call's fields. They can delay the call, but do not decide its code.
nvmlReturn_t enter(int index, subject on, subject_set also);

// load.c

// played returns the position in the GPU's recording at that time, limited to the part that the GPU plays.
double played(const script *s, const gpu *g, double time);
bool in_played_part(const script *s, const gpu *g, double time);
signals signals_at(int index, double time);
// page_time returns when the driver last refreshed the GPU's shared page, from which it answers the fast calls.
double page_time(int index);
// reason_seconds returns the driver's count of the time for which a reason's bit was set.
double reason_seconds(int index, unsigned bit, double time);
// gpm_integral returns the integral of a GPM metric up to that time.
double gpm_integral(int index, nvmlGpmMetricId_t metric, double time);

// recording.c. Its times are in seconds since the start of the recording.

const recording *load_recording(const char *folder);
signals recorded_signals(const recording *r, double time);
signals last_recorded_signals(const recording *r);
double recorded_cap_seconds(const recording *r, double time);
double recorded_joules(const recording *r, double time);
double recorded_gpm_integral(const recording *r, nvmlGpmMetricId_t metric, double time);
// recorded_ring_entry finds the power ring's latest entry up to that time. It returns false outside the recording.
bool recorded_ring_entry(const recording *r, double time, ring_entry *entry);

// faults.c

// log_faults writes the faults that the script has gained to its kernel log.
void log_faults(const script *s);

#pragma GCC visibility pop

// ENTER begins a call that has a parameter named `device`. If the call is to fail, ENTER returns from it.
// Otherwise, ENTER declares the device's GPU as `g`. The handle of a MIG device fails once its layout is gone.
#define ENTER(on) ENTER_WITH(on, 0)
#define ENTER_WITH(on, also) \
  nvmlReturn_t entered = enter(device.handle->index, ON_##on, also); \
  if (entered != NVML_SUCCESS) return entered; \
  const gpu *g = &current_script()->gpus[device.handle->index]; \
  if (is_mig_device(device) && device.handle->mig_layout != (int)g->mig_layout) return NVML_ERROR_INVALID_ARGUMENT

// GETTER defines a call that gives one value. The value may use `device` and `g`.
#define GETTER(call, on, type, value) \
  nvmlReturn_t call(nvmlDevice_t device, type *out) { \
    ENTER(on); \
    *out = (type)(value); \
    return NVML_SUCCESS; \
  }
