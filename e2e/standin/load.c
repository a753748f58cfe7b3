// What really happens on a GPU over time. Every reading is derived from this, so all of them agree.
#include "standin.h"
#include <math.h>

// A burst comes at the end of each period, so that none is under way at the start.
// burst_ms returns the time spent in bursts up to `ms` after the cue.
static double burst_ms(const gpu *g, double ms) {
  if (g->burst_every <= 0 || ms <= 0) return 0;
  if (g->burst_count > 0) ms = fmin(ms, g->burst_count * g->burst_every);
  double periods = floor(ms / g->burst_every);
  return periods * g->burst_length + fmax(0, ms - (periods + 1) * g->burst_every + g->burst_length);
}

static bool bursting(const gpu *g, double ms) {
  if (g->burst_every <= 0 || ms < 0 || (g->burst_count > 0 && ms >= g->burst_count * g->burst_every)) return false;
  return ms - floor(ms / g->burst_every) * g->burst_every >= g->burst_every - g->burst_length;
}

double played(const script *s, const gpu *g, double time) { return fmin(fmax(time - s->cue, g->play_from / 1000), g->play_until / 1000); }

bool in_played_part(const script *s, const gpu *g, double time) { return g->playing && played(s, g, time) == time - s->cue; }

signals signals_at(int index, double time) {
  const script *s = script_at(time);
  const gpu *g = &s->gpus[index];
  if (g->playing) return recorded_signals(g->playing, in_played_part(s, g, time) ? time - s->cue : INFINITY);
  double ms = (time - s->cue) * 1000;
  for (const dip *d = g->dips; d < g->dips + g->dip_count; d++)
    if (ms >= d->start && ms < d->start + d->length) return d->values;
  if (bursting(g, ms)) return (signals){g->burst_clock, g->burst_reasons, g->burst_power, g->burst_temperature, g->burst_utilization};
  return (signals){g->clock, g->reasons, g->power, g->temperature, g->utilization};
}

double page_time(int index) {
  // The period is slightly long, so that the page does not meet a periodic load at the same phase for ever.
  double period = current_script()->gpus[index].page / 1000 * 1.003;
  return period > 0 ? floor(elapsed() / period) * period : elapsed();
}

// An integral gives a running total under one script. Only its differences matter.
typedef double integral(const script *s, const gpu *g, unsigned which, double time);

// total adds up an integral over all the scripts so far, so that a counter never jumps when the script changes.
static double total(integral *f, int index, unsigned which, double time) {
  double sum = 0;
  for (const script *s = script_at(time); s; time = s->since, s = s->previous)
    sum += f(s, &s->gpus[index], which, time) - f(s, &s->gpus[index], which, s->since);
  return sum;
}

static int has(double reasons, unsigned bit) { return ((unsigned long long)reasons & bit) != 0; }

static double reason_integral(const script *s, const gpu *g, unsigned bit, double time) {
  bool power_cap = bit == nvmlClocksEventReasonSwPowerCap;
  if (g->counters_stuck) return 0;
  if (g->playing) return power_cap ? recorded_cap_seconds(g->playing, played(s, g, time)) : 0;

  // Bursts and dips add time if only they have the bit, and take time away if only they lack it.
  int usually = has(g->reasons, bit);
  double ms = (time - s->cue) * 1000, extra_ms = (has(g->burst_reasons, bit) - usually) * burst_ms(g, ms);
  for (const dip *d = g->dips; d < g->dips + g->dip_count; d++)
    extra_ms += (has(d->values.reasons, bit) - usually) * fmin(fmax(ms - d->start, 0), d->length);
  return (usually + (power_cap ? g->cap_creep / 100 : 0)) * time + extra_ms / 1000;
}

double reason_seconds(int index, unsigned bit, double time) { return total(reason_integral, index, bit, time); }

static double metric_integral(const script *s, const gpu *g, unsigned metric, double time) {
  if (g->playing) return recorded_gpm_integral(g->playing, metric, played(s, g, time));
  switch (metric) {
  case NVML_GPM_METRIC_PCIE_TX_PER_SEC: return g->pcie_transmit * time;
  case NVML_GPM_METRIC_PCIE_RX_PER_SEC: return g->pcie_receive * time;
  case NVML_GPM_METRIC_SM_UTIL: return g->sm_active * time;
  case NVML_GPM_METRIC_DRAM_BW_UTIL: return g->memory_utilization * time;
  default: return g->sm_active / 2 * time;
  }
}

double gpm_integral(int index, nvmlGpmMetricId_t metric, double time) { return total(metric_integral, index, metric, time); }
