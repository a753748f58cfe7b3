// Builds an alert that passes on what the exporter reports. PromQL only grades it.
function(config)
  local q = (import 'promql.libsonnet')(config);
  local alert = (import 'alert.libsonnet')(config);

  // grade is PromQL around %(holds)s. cause adds that label, and costly makes the value the share of work lost.
  function(conditions, name, severity, pending, summary, finding, action, grade='%(holds)s', more={}, notice=false, cause=null, costly=false)
    local condition = q.condition(conditions, notice);
    // An exporter without a state needs some time after a restart to find a slow fault again.
    local recent = if pending == null then condition else 'last_over_time(%s[2m])' % condition;
    local labelled = if cause == null then recent else 'label_replace(%s, "cause", "%s", "condition", "(.*)")' % [recent, cause];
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
