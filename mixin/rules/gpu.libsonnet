// Where each GPU is, how fast its clock runs, and what lowers it.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local r = (import '../lib/rates.libsonnet')(config);
  local clockKnown = 'gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m';

  [
    // Of several targets, one where the GPU is up is preferred, and then the youngest.
    // The five-minute range keeps the GPU and its alerts while an exporter restarts.
    q.record('gpu:gpupulse_gpu_info:current', |||
      max by (%(gpu)s) (
        last_over_time(%(info)s[5m])
        and on (%(slot)s)
        topk by (%(key)s) (1, last_over_time(%(up)s[5m]) + 1 / (2 + last_over_time(%(observed)s[5m])))
      )
    |||, { info: q.raw('gpu_info', 'uuid!=""'), up: q.raw('gpu_up'), observed: q.raw('observed_seconds_total') }),
    q.record('gpu:gpupulse_exporter_overlap:ratio_rate5m', |||
      clamp_min(sum by (%(key)s) (rate(%(observed)s[5m])), 1)
      * %(withPlace)s
    |||, { observed: q.raw('observed_seconds_total') }),

    r.rate('observed_seconds'),
    r.rate('busy_seconds'),
    r.rate('sm_busy_cycles'),
    r.rate('throttled_seconds', byCause=true),
    r.rate('throttled_busy_seconds', byCause=true),
    r.rate('throttle_episodes', byCause=true),
    r.rate('clock_lost_seconds', byCause=true),
    r.rate('sm_clock_observed_busy_seconds'),
    r.signalTime('reasons'),

    r.ratio('gpu:gpupulse_busy:ratio_rate5m', 'gpu:gpupulse_busy_seconds:rate5m', 'gpu:gpupulse_observed_seconds:rate5m'),
    r.ratio('gpu_cause:gpupulse_throttled:ratio_rate5m', 'gpu_cause:gpupulse_throttled_seconds:rate5m', 'gpu:gpupulse_reasons_observed_seconds:rate5m'),
    r.ratio('gpu_cause:gpupulse_clock_lost:ratio_rate5m', 'gpu_cause:gpupulse_clock_lost_seconds:rate5m', clockKnown),
    r.ratio('gpu:gpupulse_sm_busy_clock_hertz:mean5m', 'gpu:gpupulse_sm_busy_cycles:rate5m', clockKnown),
    // No counter has the busy time in which the reasons were known, so this is an estimate.
    q.record('gpu:gpupulse_reasons_observed_busy_seconds:rate5m', |||
      gpu:gpupulse_busy:ratio_rate5m * gpu:gpupulse_reasons_observed_seconds:rate5m
    |||),
  ]
