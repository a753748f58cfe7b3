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

static void set_subjects(gpu *g, const char *key, const char *value) {
  static const char *const names[] = {
#define X(name, microseconds) #name,
      SUBJECTS(X)
#undef X
  };
  const char *only = strchr(key, '.');
  bool matched = false;
  for (int on = 0; on < SUBJECT_COUNT; on++) {
    if (only && strcmp(only + 1, names[on]) != 0) continue;
    matched = true;
    if (key[0] == 'f') g->fail[on] = atoi(value);
    if (key[0] == 'h') g->hang[on] = atoi(value);
    if (key[0] == 'l') g->latency[on] = atof(value);
  }
  if (!matched) reject("unknown setting", key);
}

static void add_dip(gpu *g, const char *value) {
  if (g->dip_count == MAX_DIPS) reject("no room for the dip", value);
  dip *d = &g->dips[g->dip_count++];
  signals *v = &d->values;
  *v = (signals){.reasons = nvmlClocksEventReasonSwThermalSlowdown, .power = g->power, .utilization = g->utilization};
  if (sscanf(value, "%lf %lf %lf %lf %lf %lf", &d->start, &d->length, &v->clock, &v->temperature, &v->power, &v->reasons) < 4)
    reject("too few numbers in the dip", value);
}

static void set(gpu *g, const char *key, const char *value) {
#define X(name, initial) \
  if (strcmp(key, #name) == 0) { g->name = strtod(value, NULL); return; }
  NUMBERS(X)
#undef X
  if (strcmp(key, "name") == 0) {
    snprintf(g->name, TEXT, "%s", value);
  } else if (strcmp(key, "dip") == 0) {
    add_dip(g, value);
  } else if (strcmp(key, "play") == 0) {
    g->playing = load_recording(value);
  } else if ((strcmp(key, "xid") == 0 || strcmp(key, "sxid") == 0) && g->fault_count < MAX_LIST) {
    fault *f = &g->faults[g->fault_count++];
    f->of_switch = key[0] == 's';
    sscanf(value, "%u %15s", &f->code, f->word);
  } else if (strcmp(key, "process") == 0 && g->process_count < MAX_LIST) {
    process *p = &g->processes[g->process_count++];
    p->instance = ~0u;
    sscanf(value, "%c %u %u %u", &p->list, &p->pid, &p->mebibytes, &p->instance);
  } else if (!strncmp(key, "fail", 4) || !strncmp(key, "hang", 4) || !strncmp(key, "latency", 7)) {
    set_subjects(g, key, value);
  } else {
    reject("unknown setting", key);
  }
}

static void set_node(script *s, const char *key, const char *value) {
  if (strcmp(key, "gpus") == 0) s->count = atoi(value) < MAX_GPUS ? atoi(value) : MAX_GPUS;
  else if (strcmp(key, "driver") == 0) snprintf(s->driver, TEXT, "%.*s", TEXT - 1, value);
  else if (strcmp(key, "module") == 0) snprintf(s->module, TEXT, "%.*s", TEXT - 1, value);
  else if (strcmp(key, "stats") == 0) snprintf(s->stats, sizeof s->stats, "%s", value);
  else if (strcmp(key, "kmsg") == 0) snprintf(s->kmsg, sizeof s->kmsg, "%s", value);
  else if (strcmp(key, "shared_lock") == 0) s->shared_lock = atoi(value);
  else if (strcmp(key, "real_costs") == 0) s->real_costs = atoi(value);
  else if (strcmp(key, "wall_step") == 0) s->wall_step = atof(value);
  else if (strcmp(key, "keep_stamps") == 0) s->keep_stamps = atoi(value);
  else if (strcmp(key, "cue") == 0) s->cue = atoi(value) ? 0 : INFINITY;
  else set(&s->node, key, value);
}

static void publish(const char *path) {
  script *s = calloc(1, sizeof *s);
  s->count = 1;
#ifdef R470
  strcpy(s->driver, "470.256.02");
#else
  strcpy(s->driver, "580.105.08");
#endif
  for (int i = 0; i < MAX_GPUS; i++) {
#define X(name, initial) s->gpus[i].name = initial;
    NUMBERS(X)
#undef X
    s->gpus[i].id = i;
    strcpy(s->gpus[i].name, "Stand-in H100");
  }

  FILE *file = path ? fopen(path, "r") : NULL;
  char line[512], who[16], key[64], value[400];
  while (file && fgets(line, sizeof line, file)) {
    if (sscanf(line, "%15s %63s %399[^\n]", who, key, value) != 3 || who[0] == '#') continue;
    if (strcmp(who, "node") == 0) {
      set_node(s, key, value);
      continue;
    }
    for (int i = 0; i < MAX_GPUS; i++)
      if (who[0] == '*' || atoi(who) == i) set(&s->gpus[i], key, value);
  }
  if (file) fclose(file);

  s->previous = published;
  if (s->previous) {
    s->since = elapsed();
    // The cue is given once, by the first script that does not hold it back.
    s->cue = fmin(s->previous->cue, s->cue + s->since);
  }
  log_faults(s);
  published = s;
}

static struct stat loaded;

static void *follow(void *path) {
  for (struct stat now;; usleep(50000)) {
    if (stat(path, &now) == 0 && (now.st_ino != loaded.st_ino || now.st_size != loaded.st_size)) {
      loaded = now;
      publish(path);
      publish_cue(current_script()->cue);
    }
  }
  return NULL;
}

void load_script(void) {
  char *path = getenv("STANDIN_SCRIPT");
  if (path) stat(path, &loaded);
  publish(path);
  // A benchmark does without the thread, whose wake-ups would count as its own.
  pthread_t thread;
  if (path && !getenv("STANDIN_FIXED")) pthread_create(&thread, NULL, follow, path);
}
