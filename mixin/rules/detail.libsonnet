// Each GPU's throttling and load. No alert or dashboard needs these.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local r = (import '../lib/rates.libsonnet')(config);

  [
    r.rate('throttled_seconds', by='cause'),
    r.rate('throttled_busy_seconds', by='cause'),
    r.rate('throttle_episodes', by='cause'),
    r.signalTime('reasons'),
    r.ratio('gpu_cause:gpupulse_throttled:ratio_rate5m', 'gpu_cause:gpupulse_throttled_seconds:rate5m', 'gpu:gpupulse_reasons_observed_seconds:rate5m'),
    r.ratio('gpu_cause:gpupulse_clock_lost:ratio_rate5m', 'gpu_cause:gpupulse_clock_lost_seconds:rate5m', 'gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m'),
    // No counter has the busy time in which the reasons were known, so this is an estimate.
    q.record('gpu:gpupulse_reasons_observed_busy_seconds:rate5m', |||
      gpu:gpupulse_busy:ratio_rate5m * gpu:gpupulse_reasons_observed_seconds:rate5m
    |||),

    r.rate('utilization_seconds'),
    r.rate('idle_gap_seconds'),
    r.rate('sm_active_seconds'),
    r.rate('work_clock_lost_seconds'),
    r.signalTime('utilization'),
    // The exporter does not say for how long SM activity was known.
    r.rate('sm_activity_observed_seconds', counter=q.raw('observed_seconds_total')),

    r.ratio('gpu:gpupulse_utilization:ratio_rate5m', 'gpu:gpupulse_utilization_seconds:rate5m', 'gpu:gpupulse_utilization_observed_seconds:rate5m'),
    r.ratio('gpu:gpupulse_sm_active:ratio_rate5m', 'gpu:gpupulse_sm_active_seconds:rate5m', 'gpu:gpupulse_sm_activity_observed_seconds:rate5m'),
    r.ratio('gpu:gpupulse_work_clock_lost:ratio_rate5m', 'gpu:gpupulse_work_clock_lost_seconds:rate5m', q.clockKnownWork),
  ]
