// The per-GPU figures for each node and for the fleet, weighted by time. A GPU
// that does not report a numerator is left out of the denominator too.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);

  local rollups(level, labels) =
    local more = { labels: labels, byCause: q.list([labels, 'cause']) };
    local share(name, over) = q.record('%s_cause:gpupulse_%s:ratio_rate5m' % [level, name], |||
      sum by (%(byCause)s) (gpu_cause:gpupulse_%(name)s_seconds:rate5m)
      / ignoring (cause) group_left ()
      (sum by (%(labels)s) (gpu:gpupulse_%(over)s_seconds:rate5m and ignoring (cause) gpu_cause:gpupulse_%(name)s_seconds:rate5m) > 0)
    |||, more { name: name, over: over });
    [
      share('throttled', over='reasons_observed'),
      share('clock_lost', over='sm_clock_observed_busy'),
      q.record(level + ':gpupulse_sm_busy_clock_hertz:mean5m', |||
        sum by (%(labels)s) (gpu:gpupulse_sm_busy_cycles:rate5m)
        /
        (sum by (%(labels)s) (gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m and gpu:gpupulse_sm_busy_cycles:rate5m) > 0)
      |||, more),
      q.record(level + ':gpupulse_work_clock_lost:ratio_rate5m', |||
        sum by (%(labels)s) (gpu:gpupulse_work_clock_lost_seconds:rate5m)
        /
        (sum by (%(labels)s) (%(clockKnownWork)s and gpu:gpupulse_work_clock_lost_seconds:rate5m) > 0)
      |||, more),
    ];

  rollups('node', q.node) + rollups('fleet', q.fleet) + [
    q.record('node_cause:gpupulse_clock_lost_seconds:rate5m', |||
      sum by (%(node)s, cause) (gpu_cause:gpupulse_clock_lost_seconds:rate5m)
    |||),
  ]
