// The pieces of PromQL that rules, alerts and dashboards share.
function(config) {
  local q = self,
  local present(items) = std.filter(function(item) item != '', items),

  list(items):: std.join(', ', present(items)),
  select(metric, matchers):: metric + (if present(matchers) == [] then '' else '{%s}' % q.list(matchers)),
  // One of the exporter's own metrics, named without its prefix.
  raw(name, matchers=''):: q.select('gpupulse_' + name, [config.gpupulseSelector, matchers]),

  // The exporter's targets, for series that lack its prefix.
  targets: if config.gpupulseSelector == '' then 'job="gpupulse"' else config.gpupulseSelector,

  // The labels that name a cluster, a rack and a node.
  fleet: config.clusterLabel,
  rack: q.list([q.fleet, config.rackLabel]),
  node: q.list([q.rack, config.nodeLabel]),
  // The labels that identify a GPU. Its index and its target can change, and two targets serve it during a rollout.
  key: q.list([q.fleet, 'uuid']),
  // The labels that tell a reader where a GPU is, and which card it is.
  place: q.list([config.rackLabel, config.nodeLabel, 'gpu', 'model', 'serial']),
  // The labels of a GPU in recorded series and alerts.
  gpu: q.list([q.key, q.place]),
  // The labels that a GPU's recorded series share with the exporter's series. They also tell apart GPUs without a UUID.
  slot: q.list([q.node, 'gpu', 'uuid']),
  // The labels that name the job or pod that holds a GPU.
  holder: 'slurm_job, namespace, pod, pod_uid',

  faults: 'cause=~"thermal|power_brake|hw_slowdown"',

  // If the ruler restarts just as a GPU's labels change, the old recorded series
  // stays for five minutes. So recorded series too are made unique before a join.
  onePerGPU(expr):: 'topk by (%s) (1, %s)' % [q.key, expr],
  // Multiply a series that has only the key by this, to add the GPU's place.
  withPlace: 'on (%s) group_left (%s) %s' % [q.key, q.place, q.onePerGPU('gpu:gpupulse_gpu_info:current')],

  // A condition as its exporter last reported it. A notice does not count unless it is asked for.
  condition(names, notice=false):: q.select(
    'gpu_condition:gpupulse_condition_info:last',
    ['condition=~"%s"' % std.join('|', names), if notice then '' else 'severity!="notice"'],
  ),

  // The conditions that are events. A reboot or a reset ends them, but the fault has still happened.
  events:: ['serious_xid', 'uncorrectable_ecc', 'switch_error'],

  // What was last reported keeps an alert firing while its source is silent, but cannot fill the alert's wait.
  // Otherwise whatever a node said while it shut down would page during its reboot.
  confirmed(expr, alert, labels, source)::
    local firing = 'ALERTS{alertname="%s", alertstate="firing"}' % alert;
    '(%s and on (%s) (%s or %s))' % [expr, labels, source, firing],

  // The rate in the latest scrape interval. The "and" drops a target as soon as it is gone.
  latestRate(counter):: 'irate(%s[5m]) and %s' % [counter, counter],
  // The rate since the scrape that was the latest some seconds ago. If a rule runs at that interval, each second counts
  // in exactly one result. rate() and irate() count some seconds twice or not at all, which misjudges whatever repeats
  // in step with the rule. After a restart, or if there was no scrape in between, this is the latest rate.
  rateOverLast(seconds, counter):: q.fragment(|||
    (%(now)s - %(before)s) / (timestamp(%(now)s) - timestamp(%(before)s) > 0) >= 0
    or %(latestRate)s
  |||, { now: counter, before: '%s offset %ds' % [counter, seconds], latestRate: q.latestRate(counter) }),
  // Copies labels. sources maps each new label to the label that it copies.
  copyLabels(expr, sources):: std.foldl(
    function(inner, label) 'label_replace(%s, "%s", "$1", "%s", "(.*)")' % [inner, label, sources[label]],
    [label for label in std.objectFields(sources) if sources[label] != label],
    expr,
  ),
  // The time in which kernels ran and the clock was known.
  clockKnownWork: '(gpu:gpupulse_utilization_seconds:rate5m * gpu:gpupulse_sm_clock_observed_busy_seconds:rate5m / (gpu:gpupulse_busy_seconds:rate5m > 0))',

  // Fills %(name)s from the config, from the fields above and from more.
  format(template, more={})::
    local text(value) = if std.isNumber(value) then '%g' % value else value;
    local values = config + q + more;
    template % { [name]: text(values[name]) for name in std.objectFieldsAll(values) },
  // The same for a part of a larger expression, which must not end in a line break.
  fragment(template, more={}):: std.rstripChars(q.format(template, more), '\n'),
  record(name, template, more={}):: { record: name, expr: q.format(template, more) },
}
