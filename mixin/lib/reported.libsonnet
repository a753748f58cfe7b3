// Builds an alert that passes on a condition that the exporter reports. PromQL only decides how severe the condition is.
function(config)
  local q = (import 'promql.libsonnet')(config);
  local alert = (import 'alert.libsonnet')(config);

  // Only a GPU that is served fills an alert's wait. Once the alert fires, it goes on while the GPU is not
  // served, and for the first two minutes of a new exporter, which must find a slowdown again.
  local keptThroughOutages(lastReported, name) = q.fragment(|||
    (
      %(lastReported)s and on (%(slot)s) %(up)s
      or last_over_time(%(lastReported)s[4m]) and on (%(slot)s) %(firing)s unless on (%(key)s) %(observed)s >= 120
    )
  |||, {
    lastReported: lastReported,
    up: q.raw('gpu_up'),
    observed: q.raw('observed_seconds_total'),
    firing: 'ALERTS{alertname="%s", alertstate="firing"}' % name,
  });

  // A node can crash before the condition of an event is scraped. The counter of incidents still shows the event.
  local orNewIncident(lastReported, condition) =
    '(%s or gpu_condition:gpupulse_incidents:new5m{condition="%s"})' % [lastReported, condition];

  // This gives each GPU the share of its work that faults took as its value, or 0.
  local withCost(gpus) = q.fragment(|||
    (
      %(gpus)s * on (%(key)s) group_left () max by (%(key)s) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m)
      or 0 * %(gpus)s
    )
  |||, { gpus: gpus });

  // The arguments that alert.libsonnet does not have:
  //   grade   is PromQL that narrows %(holds)s, the GPUs for which one of the conditions holds.
  //   notice  makes the conditions count even if the exporter reports them only as notices.
  //   cause   is the value of the alert's label `cause`. "$1" stands for the name of the condition.
  //   costly  adds the share of work lost to the alert's value and description.
  function(conditions, name, severity, pending, summary, finding, action, grade='%(holds)s', more={}, notice=false, cause=null, costly=false)
    local lastReported = q.condition(conditions, notice);
    local condition =
      if std.member(q.events, conditions[0]) then orNewIncident(lastReported, conditions[0])
      else if pending != null then keptThroughOutages(lastReported, name)
      else lastReported;
    local gpus =
      if cause == null then 'group by (%s) (%s)' % [q.gpu, condition]
      else 'group by (%s, cause) (label_replace(%s, "cause", "%s", "condition", "(.*)"))' % [q.gpu, condition, cause];
    local firing = 'ALERTS{alertname="%s", severity="%s", alertstate="firing"}' % [name, severity];
    alert(
      name,
      severity,
      pending,
      expr=grade,
      summary=summary,
      finding=finding + if costly then '%(cost)s' else '',
      action=action,
      more=more {
        holds: if costly then withCost(gpus) else gpus,
        // A grade that needs readings adds this, because a GPU that has stopped giving readings has not got better.
        firingAndUnreadable: '(%s unless on (%s) %s == 1)' % [firing, q.key, q.raw('gpu_up')],
      },
      conditions=conditions,
    )
