// How much work each GPU does, and how much clock it loses while it works.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local r = (import '../lib/rates.libsonnet')(config);

  [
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
