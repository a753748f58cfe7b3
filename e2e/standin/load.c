// What really happens on a GPU over time. Every reading is derived from this, so all of them agree.
#include "standin.h"
#include <math.h>

static double clamp(double value, double low, double high) { return fmin(fmax(value, low), high); }

// A burst comes at the end of each period, so that none is under way at the cue.
// ms_in_bursts returns the time spent in bursts up to `ms` after the cue.
static double ms_in_bursts(const gpu *g, double ms) {
  if (g->burst_every <= 0 || ms <= 0) return 0;
  if (g->burst_count > 0) ms = fmin(ms, g->burst_count * g->burst_every);
  double whole_periods = floor(ms / g->burst_every);
  double end_of_period = (whole_periods + 1) * g->burst_every;
  double in_this_burst = fmax(0, ms - end_of_period + g->burst_length);
  return whole_periods * g->burst_length + in_this_burst;
}

static bool is_bursting(const gpu *g, double ms) {
  if (g->burst_every <= 0 || ms < 0) return false;
  if (g->burst_count > 0 && ms >= g->burst_count * g->burst_every) return false;
  double into_period = ms - floor(ms / g->burst_every) * g->burst_every;
  return into_period >= g->burst_every - g->burst_length;
}

double played(const script *s, const gpu *g, double time) { return clamp(time - s->cue, g->play_from / 1000, g->play_until / 1000); }

bool in_played_part(const script *s, const gpu *g, double time) { return g->playing && played(s, g, time) == time - s->cue; }

signals signals_at(int index, double time) {
  const script *s = script_at(time);
  const gpu *g = &s->gpus[index];
  if (in_played_part(s, g, time)) return recorded_signals(g->playing, time - s->cue);
  if (g->playing) return last_recorded_signals(g->playing);

  double ms = (time - s->cue) * 1000;
  for (const dip *d = g->dips; d < g->dips + g->dip_count; d++)
    if (ms >= d->start_ms && ms < d->start_ms + d->length_ms) return d->values;
  if (is_bursting(g, ms)) return (signals){g->burst_clock, g->burst_reasons, g->burst_power, g->burst_temperature, g->burst_utilization};
  return (signals){g->clock, g->reasons, g->power, g->temperature, g->utilization};
}

double page_time(int index) {
  // The period is slightly long, so that the page does not meet a periodic load at the same phase for ever.
  double period = current_script()->gpus[index].page / 1000 * 1.003;
  return period > 0 ? floor(elapsed() / period) * period : elapsed();
}

// An integral gives a running total under one script. Only its differences matter. `which` is a reason's bit or a GPM metric.
typedef double integral(const script *s, const gpu *g, unsigned which, double time);

// total adds up an integral over all the scripts so far, so that a counter never jumps when the script changes.
static double total(integral *up_to, int index, unsigned which, double time) {
  double sum = 0;
  double end = time;
  for (const script *s = script_at(time); s; s = s->previous) {
    const gpu *g = &s->gpus[index];
    sum += up_to(s, g, which, end) - up_to(s, g, which, s->since);
    end = s->since;
  }
  return sum;
}

// reason_rate returns how fast a reason's counter grows under those reasons, in seconds per second.
static double reason_rate(double reasons, unsigned bit) { return ((unsigned long long)reasons & bit) ? 1 : 0; }

static double reason_integral(const script *s, const gpu *g, unsigned bit, double time) {
  bool is_power_cap = bit == nvmlClocksEventReasonSwPowerCap;
  if (g->counters_stuck) return 0;
  if (g->playing) return is_power_cap ? recorded_cap_seconds(g->playing, played(s, g, time)) : 0;

  // The counter grows at its usual rate all the time. A burst or a dip then corrects that by the difference of its own rate.
  double usual_rate = reason_rate(g->reasons, bit);
  double ms = (time - s->cue) * 1000;
  double correction_ms = (reason_rate(g->burst_reasons, bit) - usual_rate) * ms_in_bursts(g, ms);
  for (const dip *d = g->dips; d < g->dips + g->dip_count; d++) {
    double ms_in_dip = clamp(ms - d->start_ms, 0, d->length_ms);
    correction_ms += (reason_rate(d->values.reasons, bit) - usual_rate) * ms_in_dip;
  }
  double creep_rate = is_power_cap ? g->cap_creep / 100 : 0;
  return (usual_rate + creep_rate) * time + correction_ms / 1000;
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
