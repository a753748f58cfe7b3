// Builds an alert that passes on what the exporter reports. PromQL only grades it.
function(config)
  local q = (import 'promql.libsonnet')(config);
  local alert = (import 'alert.libsonnet')(config);

  // Only a GPU that is served fills an alert's wait. Once the alert fires, it goes on while the GPU is not
  // served, and for the first two minutes of a new exporter, which must find a slowdown again.
  local lasting(last, name) = q.format(
    '(%(last)s and on (%(slot)s) %(up)s or last_over_time(%(last)s[4m]) and on (%(slot)s) %(firing)s unless on (%(key)s) %(observed)s >= 120)',
    { last: last, up: q.raw('gpu_up'), observed: q.raw('observed_seconds_total'), firing: 'ALERTS{alertname="%s", alertstate="firing"}' % name },
  );

  // grade is PromQL around %(holds)s. cause adds that label, and costly makes the value the share of work lost.
  function(conditions, name, severity, pending, summary, finding, action, grade='%(holds)s', more={}, notice=false, cause=null, costly=false)
    local last = q.condition(conditions, notice);
    local condition =
      if std.member(q.events, conditions[0]) then '(%s or gpu_condition:gpupulse_incidents:new5m{condition="%s"})' % [last, conditions[0]]
      else if pending != null then lasting(last, name)
      else last;
    local labelled = if cause == null then condition else 'label_replace(%s, "cause", "%s", "condition", "(.*)")' % [condition, cause];
    local holds = 'group by (%s) (%s)' % [q.list([q.gpu, if cause == null then '' else 'cause']), labelled];
    local withCost = q.format('%(holds)s * on (%(key)s) group_left () max by (%(key)s) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m) or 0 * %(holds)s', { holds: holds });
    alert(
      name,
      severity,
      pending,
      grade,
      summary,
      finding + if costly then '%(cost)s' else '',
      action,
      more {
        holds: if costly then '(%s)' % withCost else holds,
        // A grade needs readings. A GPU that stops giving them has not got better.
        wasSoUntilItFailed: '(ALERTS{alertname="%s", severity="%s", alertstate="firing"} unless on (%s) %s == 1)' % [name, severity, q.key, q.raw('gpu_up')],
      },
      conditions,
    )
