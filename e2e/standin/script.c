// Reads the script, and again whenever its file is replaced.
#define _GNU_SOURCE
#include "standin.h"
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Old scripts are never freed. A call may still be using one, and counters and the ring look back at them.
static _Atomic(const script *) published;

const script *current_script(void) { return published; }

const script *script_at(double time) {
  const script *s = published;
  while (s->previous && s->since > time) s = s->previous;
  return s;
}

void reject(const char *what, const char *text) {
  fprintf(stderr, "stand-in: %s %s\n", what, text);
  _exit(99);
}

static bool equals(const char *a, const char *b) { return strcmp(a, b) == 0; }

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

// set_calls applies `fail`, `hang` or `latency`, to one subject if the key ends with ".SUBJECT", and otherwise to all.
// It returns false if the key is none of these.
static bool set_calls(gpu *g, const char *key, const char *value) {
  static const char *const names[] = {
#define X(name, microseconds) #name,
      SUBJECTS(X)
#undef X
  };
  const char *dot = strchr(key, '.');
  bool matched = false;
  for (int on = 0; on < SUBJECT_COUNT; on++) {
    if (dot && !equals(dot + 1, names[on])) continue;
    if (starts_with(key, "fail")) g->fail[on] = atoi(value);
    else if (starts_with(key, "hang")) g->hang[on] = atoi(value);
    else if (starts_with(key, "latency")) g->latency_ms[on] = atof(value);
    else return false;
    matched = true;
  }
  return matched;
}

// set_number returns false if the key is not in NUMBERS.
static bool set_number(gpu *g, const char *key, const char *value) {
#define X(name, initial) \
  if (equals(key, #name)) { \
    g->name = strtod(value, NULL); \
    return true; \
  }
  NUMBERS(X)
#undef X
  return false;
}

static void add_dip(gpu *g, const char *value) {
  if (g->dip_count == MAX_DIPS) reject("no room for the dip", value);
  dip *added = &g->dips[g->dip_count++];
  signals *during = &added->values;
  *during = (signals){.reasons = nvmlClocksEventReasonSwThermalSlowdown, .power = g->power, .utilization = g->utilization};
  int given = sscanf(value, "%lf %lf %lf %lf %lf %lf", &added->start_ms, &added->length_ms, &during->clock, &during->temperature,
                     &during->power, &during->reasons);
  if (given < 4) reject("too few numbers in the dip", value);
}

static void add_fault(gpu *g, const char *key, const char *value) {
  if (g->fault_count == MAX_FAULTS) reject("no room for the fault", value);
  fault *added = &g->faults[g->fault_count++];
  added->of_switch = equals(key, "sxid");
  sscanf(value, "%u %15s", &added->code, added->word);
}

static void add_process(gpu *g, const char *value) {
  if (g->process_count == MAX_PROCESSES) reject("no room for the process", value);
  process *added = &g->processes[g->process_count++];
  added->mig_instance = NO_INSTANCE;
  sscanf(value, "%c %u %u %u", &added->list, &added->pid, &added->mebibytes, &added->mig_instance);
}

static void set_gpu(gpu *g, const char *key, const char *value) {
  if (set_number(g, key, value)) return;
  if (set_calls(g, key, value)) return;
  if (equals(key, "name")) snprintf(g->name, TEXT_SIZE, "%.*s", TEXT_SIZE - 1, value);
  else if (equals(key, "dip")) add_dip(g, value);
  else if (equals(key, "play")) g->playing = load_recording(value);
  else if (equals(key, "xid") || equals(key, "sxid")) add_fault(g, key, value);
  else if (equals(key, "process")) add_process(g, value);
  else reject("unknown setting", key);
}

static void set_node(script *s, const char *key, const char *value) {
  if (equals(key, "gpus")) s->gpu_count = atoi(value) < MAX_GPUS ? atoi(value) : MAX_GPUS;
  else if (equals(key, "driver")) snprintf(s->driver, TEXT_SIZE, "%.*s", TEXT_SIZE - 1, value);
  else if (equals(key, "module")) snprintf(s->module, TEXT_SIZE, "%.*s", TEXT_SIZE - 1, value);
  else if (equals(key, "stats")) snprintf(s->stats, PATH_SIZE, "%s", value);
  else if (equals(key, "kmsg")) snprintf(s->kmsg, PATH_SIZE, "%s", value);
  else if (equals(key, "shared_lock")) s->shared_lock = atoi(value);
  else if (equals(key, "real_costs")) s->real_costs = atoi(value);
  else if (equals(key, "wall_step")) s->wall_step_ms = atof(value);
  else if (equals(key, "keep_stamps")) s->keep_stamps = atoi(value);
  else if (equals(key, "cue")) s->cue = atoi(value) ? 0 : INFINITY;
  else set_gpu(&s->node, key, value);
}

static script *default_script(void) {
  script *s = calloc(1, sizeof *s);
  s->gpu_count = 1;
#ifdef R470
  strcpy(s->driver, "470.256.02");
#else
  strcpy(s->driver, "580.105.08");
#endif
  for (int index = 0; index < MAX_GPUS; index++) {
    gpu *g = &s->gpus[index];
#define X(name, initial) g->name = initial;
    NUMBERS(X)
#undef X
    g->id = index;
    strcpy(g->name, "Stand-in H100");
  }
  return s;
}

static void apply_line(script *s, const char *line) {
  char who[16], key[64], value[400];
  if (sscanf(line, "%15s %63s %399[^\n]", who, key, value) != 3) return;
  if (who[0] == '#') return;
  if (equals(who, "node")) {
    set_node(s, key, value);
    return;
  }
  for (int index = 0; index < MAX_GPUS; index++)
    if (who[0] == '*' || atoi(who) == index) set_gpu(&s->gpus[index], key, value);
}

// read_script gives the default script if there is no such file.
static script *read_script(const char *path) {
  script *s = default_script();
  FILE *file = path ? fopen(path, "r") : NULL;
  if (!file) return s;
  char line[512];
  while (fgets(line, sizeof line, file)) apply_line(s, line);
  fclose(file);
  return s;
}

static void publish(script *s) {
  s->previous = published;
  if (s->previous) {
    s->since = elapsed();
    // The cue is given once, by the first script that does not hold it back.
    bool holds_back = isinf(s->cue);
    s->cue = holds_back ? s->previous->cue : fmin(s->previous->cue, s->since);
  }
  log_faults(s);
  published = s;
}

// This is the state of the script's file when it was last read.
static struct stat last_read;

static void *follow(void *path) {
  for (;;) {
    struct stat now;
    bool exists = stat(path, &now) == 0;
    if (exists && (now.st_ino != last_read.st_ino || now.st_size != last_read.st_size)) {
      last_read = now;
      publish(read_script(path));
      publish_cue(current_script()->cue);
    }
    usleep(50000);
  }
  return NULL;
}

void load_script(void) {
  char *path = getenv("STANDIN_SCRIPT");
  if (path) stat(path, &last_read);
  publish(read_script(path));
  // A benchmark does without the thread, because the thread's wake-ups would count as the exporter's.
  if (!path || getenv("STANDIN_FIXED")) return;
  pthread_t thread;
  pthread_create(&thread, NULL, follow, path);
}
