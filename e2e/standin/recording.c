// Plays a recording of a real GPU. ../testdata/h100_580/README.md describes its files.
#include "standin.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_COLUMNS = 8 };

// The first column of every file is the time. Each of the other enums has the further columns of one file.
enum { SECONDS };
enum { MHZ = 1, REASONS, MILLIWATTS, CELSIUS, UTILIZATION, CAP_NANOSECONDS }; // readings.csv
enum { RING_MILLIWATTS = 1 };                                                 // power_ring.csv
enum { GRAPHICS = 1, SM, OCCUPANCY, TENSOR, DRAM, PCIE_TX, PCIE_RX };         // gpm.csv
enum { MILLIJOULES = 1 };                                                     // energy.csv

typedef struct {
  double (*rows)[MAX_COLUMNS];
  int count;
} table;

struct recording {
  table readings, ring, gpm, energy;
};

// parse_row gives 0 for the columns that the line lacks.
static void parse_row(char *line, double *row) {
  for (int column = 0; column < MAX_COLUMNS; column++) {
    row[column] = strtod(line, &line);
    if (*line == ',') line++;
  }
}

static table read_table(const char *folder, const char *name) {
  char path[600];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "r");
  char line[256];
  bool has_header = file && fgets(line, sizeof line, file);
  if (!has_header) reject("cannot read", path);

  table t = {};
  while (fgets(line, sizeof line, file)) {
    t.rows = realloc(t.rows, (t.count + 1) * sizeof *t.rows);
    double *row = t.rows[t.count];
    parse_row(line, row);
    // A ring entry that the recorder read twice has two timestamps, less than a millisecond apart.
    bool is_repeat = t.count > 0 && row[SECONDS] - t.rows[t.count - 1][SECONDS] < 0.001;
    if (!is_repeat) t.count++;
  }
  fclose(file);
  if (t.count < 2) reject("too few rows in", path);
  return t;
}

// Each row of the table has the means since the row before. integrate turns those means into running totals.
static void integrate(table *t) {
  for (int column = 1; column < MAX_COLUMNS; column++) t->rows[0][column] = 0;
  for (int i = 1; i < t->count; i++) {
    const double *previous = t->rows[i - 1];
    double *row = t->rows[i];
    double seconds = row[SECONDS] - previous[SECONDS];
    for (int column = 1; column < MAX_COLUMNS; column++) row[column] = previous[column] + row[column] * seconds;
  }
}

const recording *load_recording(const char *folder) {
  recording *r = malloc(sizeof *r);
  r->readings = read_table(folder, "readings.csv");
  r->ring = read_table(folder, "power_ring.csv");
  r->gpm = read_table(folder, "gpm.csv");
  r->energy = read_table(folder, "energy.csv");
  integrate(&r->gpm);
  return r;
}

// index_at finds the latest row up to that time, or else the first row.
static int index_at(const table *t, double time) {
  int low = 0;
  int high = t->count;
  while (high - low > 1) {
    int middle = (low + high) / 2;
    if (t->rows[middle][SECONDS] <= time) low = middle;
    else high = middle;
  }
  return low;
}

static const double *row_at(const table *t, double time) { return t->rows[index_at(t, time)]; }

signals recorded_signals(const recording *r, double time) {
  const double *row = row_at(&r->readings, time);
  return (signals){row[MHZ], row[REASONS], row[MILLIWATTS] / 1000, row[CELSIUS], row[UTILIZATION]};
}

signals last_recorded_signals(const recording *r) { return recorded_signals(r, INFINITY); }

double recorded_cap_seconds(const recording *r, double time) { return row_at(&r->readings, time)[CAP_NANOSECONDS] / 1e9; }

double recorded_joules(const recording *r, double time) { return row_at(&r->energy, time)[MILLIJOULES] / 1000; }

static int gpm_column(nvmlGpmMetricId_t metric) {
  switch (metric) {
  case NVML_GPM_METRIC_SM_UTIL: return SM;
  case NVML_GPM_METRIC_SM_OCCUPANCY: return OCCUPANCY;
  case NVML_GPM_METRIC_ANY_TENSOR_UTIL: return TENSOR;
  case NVML_GPM_METRIC_DRAM_BW_UTIL: return DRAM;
  case NVML_GPM_METRIC_PCIE_TX_PER_SEC: return PCIE_TX;
  case NVML_GPM_METRIC_PCIE_RX_PER_SEC: return PCIE_RX;
  default: return GRAPHICS;
  }
}

double recorded_gpm_integral(const recording *r, nvmlGpmMetricId_t metric, double time) {
  int column = gpm_column(metric);
  int i = index_at(&r->gpm, time);
  const double *row = r->gpm.rows[i];
  if (i == r->gpm.count - 1) return row[column];
  // The total grows evenly from one row to the next.
  const double *next = r->gpm.rows[i + 1];
  double since_row = fmax(time - row[SECONDS], 0);
  return row[column] + (next[column] - row[column]) * since_row / (next[SECONDS] - row[SECONDS]);
}

bool recorded_ring_entry(const recording *r, double time, ring_entry *entry) {
  double start = r->ring.rows[0][SECONDS];
  double end = r->ring.rows[r->ring.count - 1][SECONDS] + RING_PERIOD;
  if (time < start || time >= end) return false;
  const double *row = row_at(&r->ring, time);
  *entry = (ring_entry){.time = row[SECONDS], .watts = row[RING_MILLIWATTS] / 1000};
  return true;
}
