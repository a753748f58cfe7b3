// What every call has in common: time, delays, faults and the tally.
#define _GNU_SOURCE
#include "standin.h"
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// The tally is mapped to the script's stats file, so that a test can read it at any time.
typedef struct {
  atomic_ullong calls, lock_nanoseconds, cue_unix_nanoseconds;
  struct {
    char name[24];
    atomic_ullong calls;
  } by_subject[SUBJECT_COUNT];
} tally;

// Without a stats file, the calls are counted in a tally that nobody reads.
static tally private_tally;
static tally *counts = &private_tally;

static const struct {
  const char *name;
  double microseconds;
} subject_table[] = {
#define X(name, microseconds) {#name, microseconds},
    SUBJECTS(X)
#undef X
};

static double loaded_at;
static char library_version[TEXT_SIZE];
static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint calls_toward_spike[MAX_GPUS];

static double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

double elapsed(void) { return seconds_on(CLOCK_MONOTONIC) - loaded_at; }

double unix_time(double time) {
  // If the thread is preempted between the two clocks, their difference is wrong. The loop then reads them again.
  for (;;) {
    double before = elapsed();
    double wall = seconds_on(CLOCK_REALTIME);
    if (elapsed() - before < 1e-4) return wall - before + time;
  }
}

void publish_cue(double time) {
  if (isfinite(time)) counts->cue_unix_nanoseconds = unix_time(time) * 1e9;
}

static void share_tally(const char *path) {
  int file = open(path, O_RDWR | O_CREAT, 0600);
  // The file is out of reach when a test runs the exporter as another user.
  if (file < 0 || ftruncate(file, sizeof(tally)) != 0) return;
  counts = mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  for (int on = 0; on < SUBJECT_COUNT; on++) strcpy(counts->by_subject[on].name, subject_table[on].name);
}

__attribute__((constructor)) static void load(void) {
  loaded_at = seconds_on(CLOCK_MONOTONIC);
  load_script();
  // Like the real library, this one keeps the version that it was loaded with.
  strcpy(library_version, current_script()->driver);
  if (current_script()->stats[0]) share_tally(current_script()->stats);
  publish_cue(current_script()->cue);
}

static void wait_ms(double milliseconds) {
  long long nanoseconds = milliseconds * 1e6;
  struct timespec left = {nanoseconds / 1000000000, nanoseconds % 1000000000};
  while (nanosleep(&left, &left) != 0) continue;
}

static void wait_on_lock(double milliseconds) {
  pthread_mutex_lock(&driver_lock);
  double start = elapsed();
  wait_ms(milliseconds);
  counts->lock_nanoseconds += (unsigned long long)((elapsed() - start) * 1e9);
  pthread_mutex_unlock(&driver_lock);
}

static void burn_cpu(double microseconds) {
  double end = elapsed() + microseconds / 1e6;
  while (elapsed() < end) continue;
}

static const gpu *settings(int index) { return index == NODE ? &current_script()->node : &current_script()->gpus[index]; }

// spike_ms counts a call, and returns its extra time if the call is due for a spike.
static double spike_ms(int index, const gpu *g) {
  if (g->spike_every <= 0) return 0;
  unsigned calls = ++calls_toward_spike[index];
  return calls % (unsigned)g->spike_every == 0 ? g->spike_length : 0;
}

static bool module_differs(const script *s) { return s->module[0] && strcmp(s->module, library_version) != 0; }

nvmlReturn_t enter(int index, subject on, subject_set also) {
  counts->calls++;
  // A call with several subjects takes as long as the slowest of them.
  double latency_ms = 0;
  double cost_us = 0;
  subject_set left = also | (1ULL << on);
  while (left) {
    subject each = take_subject(&left);
    counts->by_subject[each].calls++;
    while (settings(index)->hang[each]) wait_ms(20);
    latency_ms = fmax(latency_ms, settings(index)->latency_ms[each]);
    cost_us = fmax(cost_us, subject_table[each].microseconds);
  }

  // The script is looked up only now, because it can have changed while the call hung.
  const script *s = current_script();
  const gpu *g = settings(index);
  latency_ms += spike_ms(index, g);
  if (latency_ms > 0) {
    if (s->shared_lock) wait_on_lock(latency_ms);
    else wait_ms(latency_ms);
  }
  if (s->real_costs && index != NODE) burn_cpu(cost_us);

  if (on == ON_init && module_differs(s)) return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
  return g->fail[on];
}
