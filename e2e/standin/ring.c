// The driver's ring of power readings.
#include "standin.h"
#include <math.h>

enum { RING_ENTRIES = 119 };

// mean_watts returns the mean power in the period that ends at that time, from a few evenly spaced points.
static double mean_watts(int index, double end) {
  enum { POINTS = 4 };
  double watts = 0;
  for (int i = 0; i < POINTS; i++) watts += signals_at(index, end - (i + 0.5) * RING_PERIOD / POINTS).power / POINTS;
  return watts;
}

// latest_entry returns the ring's latest entry up to that time.
static ring_entry latest_entry(int index, double time) {
  const script *s = script_at(time);
  const gpu *g = &s->gpus[index];
  ring_entry entry;
  if (in_played_part(s, g, time) && recorded_ring_entry(g->playing, time - s->cue, &entry)) {
    entry.time += s->cue;
    return entry;
  }

  // Each GPU's ring has its own phase.
  double phase = 0.0031 * index;
  entry.time = floor((time - phase) / RING_PERIOD) * RING_PERIOD + phase;
  entry.watts = g->playing ? last_recorded_signals(g->playing).power : mean_watts(index, entry.time);
  return entry;
}

// newest_time returns the present, or the moment at which the ring got stuck.
static double newest_time(int index) {
  double time = elapsed();
  for (const script *s = current_script(); s && s->gpus[index].ring_stuck; s = s->previous) time = s->since;
  return time;
}

// read_ring gives all the entries, oldest first.
static void read_ring(int index, nvmlSample_t ring[RING_ENTRIES]) {
  // The driver computes the timestamps again on each read, so they differ by up to 0.1 ms between reads.
  double jitter = fmod(elapsed() * 1000, 1) * 1e-4;
  double unix_offset = unix_time(0) + jitter;
  const script *current = current_script();
  double time = newest_time(index);
  for (int i = RING_ENTRIES - 1; i >= 0; i--) {
    ring_entry entry = latest_entry(index, time);
    const script *stamping = current->keep_stamps ? script_at(entry.time) : current;
    double unix_seconds = entry.time + unix_offset + stamping->wall_step_ms / 1000;
    ring[i] = (nvmlSample_t){.timeStamp = unix_seconds * 1e6, .sampleValue.uiVal = llround(entry.watts * 1000)};
    // The next older entry is the latest one just before this one.
    time = entry.time - 1e-6;
  }
}

nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t type, unsigned long long after_us,
                                  nvmlValueType_t *value_type, unsigned *count, nvmlSample_t *samples) {
  ENTER(samples);
  *value_type = NVML_VALUE_TYPE_UNSIGNED_INT;
  if (type != NVML_TOTAL_POWER_SAMPLES) return NVML_ERROR_NOT_FOUND;
  // A call without a buffer asks for the size. The answer is one more than the ring ever gives.
  if (!samples) {
    *count = RING_ENTRIES + 1;
    return NVML_SUCCESS;
  }

  nvmlSample_t ring[RING_ENTRIES];
  read_ring(device.handle->index, ring);
  unsigned capacity = *count;
  unsigned given = 0;
  for (int i = 0; i < RING_ENTRIES && given < capacity; i++)
    if (ring[i].timeStamp > after_us) samples[given++] = ring[i];
  *count = given;
  return given > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
