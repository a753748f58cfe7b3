// Each GPU against others of its model. The arithmetic is that of `fleet`.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local judged = q.format('gpu:gpupulse_sm_busy_clock_hertz:mean5m > 0 and gpu:gpupulse_busy:ratio_rate5m >= %(peerMinBusyShare)s');
  // Under these conditions, a GPU's clock is not that of a sound GPU.
  local slowdowns =
    ['power_brake', 'hw_slowdown', 'power_sensor_fault', '.*thermal.*']
    + ['clock_held', 'power_limit_lowered', 'capped_below_limit', 'memory_clock_low', 'vgpu_unlicensed'];

  [
    // Every judged GPU is among peers="all". Heavy load caps a healthy GPU too, so
    // GPUs that lose clock only to the power cap also form a group of their own.
    // The capped time is divided by an estimate of the busy time in which the throttle reasons were known.
    q.record('gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m', |||
      label_replace(%(judged)s, "peers", "all", "", "")
      or
      label_replace(
        %(judged)s
        and on (%(key)s) (
          rate(%(capped)s[5m]) / ignoring (cause) (rate(%(busy)s[5m]) / rate(%(observed)s[5m]) * ignoring (signal) rate(%(reasons)s[5m]))
          >= %(peerCappedShare)s
        )
        unless on (%(key)s) %(slowed)s,
        "peers", "power_capped", "", ""
      )
    |||, {
      judged: judged,
      capped: q.raw('throttled_busy_seconds_total', 'cause="power_cap"'),
      busy: q.raw('busy_seconds_total'),
      observed: q.raw('observed_seconds_total'),
      reasons: q.raw('signal_observed_seconds_total', 'signal="reasons"'),
      slowed: q.condition(slowdowns),
    }),
    q.record('model_peers:gpupulse_sm_busy_clock_hertz:median5m', |||
      quantile by (model, peers) (0.5, gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m)
    |||),
    q.record('gpu:gpupulse_sm_busy_clock:ratio_to_model_median', |||
      gpu:gpupulse_sm_busy_clock_hertz:mean5m
      / on (model) group_left ()
      max by (model) (model_peers:gpupulse_sm_busy_clock_hertz:median5m{peers="all"})
    |||),
    q.record('gpu_peers:gpupulse_peer_score:ratio5m', |||
      max by (model, peers) (model_peers:gpupulse_sm_busy_clock_hertz:median5m)
      / on (model, peers) group_right ()
      gpu_peers:gpupulse_sm_busy_clock_hertz:mean5m
    |||),
    // The fence is some median absolute deviations above the median, so slow GPUs do not move it until they are half of
    // all. peerMaxFence finds a very slow GPU even then. It does not apply to capped GPUs, because different heavy jobs
    // alone cause such differences. A group that is too small has no fence.
    q.record('model_peers:gpupulse_peer_score:fence5m', |||
      (
        clamp_max(1 + %(peerFenceDeviations)s * quantile by (model, peers) (0.5, abs(gpu_peers:gpupulse_peer_score:ratio5m{peers="all"} - 1)), %(peerMaxFence)s)
        or
        1 + %(peerFenceDeviations)s * quantile by (model, peers) (0.5, abs(gpu_peers:gpupulse_peer_score:ratio5m{peers!="all"} - 1))
      )
      and count by (model, peers) (gpu_peers:gpupulse_peer_score:ratio5m) >= %(peerMinCount)s
    |||),
  ]
