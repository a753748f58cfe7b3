// Which GPUs there are, and what their exporters last reported. A node that crashes stops reporting its faults,
// so these rules repeat their own last result until the node is scraped again.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local more = {
    info: q.raw('gpu_info', 'uuid!=""'),
    up: q.raw('gpu_up'),
    observed: q.raw('observed_seconds_total'),
    driver: q.raw('driver_up'),
    gpus: q.raw('gpus'),
    expected: q.raw('gpus_expected'),
    saved: q.raw('state_saved'),
    target: 'up{%s}' % q.targets,
    recentTarget: q.format('last_over_time(up{%(targets)s}[%(eventAlertSeconds)ss])'),
  };
  // Every condition that has an alert: all that are more than notices, and some notices.
  local conditions(matcher) = '%s or %s' % [
    q.raw('condition_info', matcher + ', severity!="notice"'),
    q.raw('condition_info', matcher + ', condition=~"thermal|running_hot|errors_rising|inforom_corrupt|stalled|starved|few_sms_active"'),
  ];

  [
    // If several targets serve a GPU, one where the GPU is up is preferred, and then the exporter that started last:
    // the fraction is always under 1, and falls as an exporter gets older.
    // The five-minute range keeps the GPU while an exporter restarts.
    q.record('gpu:gpupulse_gpu_info:current', |||
      max by (%(gpu)s) (
        last_over_time(%(info)s[5m])
        and on (%(slot)s)
        topk by (%(key)s) (1, last_over_time(%(up)s[5m]) + 1 / (2 + last_over_time(%(observed)s[5m])))
      )
    |||, more),
    q.record('node:gpupulse_driver_up:last', |||
      max by (%(node)s) (%(driver)s)
      or (node:gpupulse_driver_up:last and on (%(node)s) %(recentTarget)s)
    |||, more),
    // The expected count is the exporter's own. An exporter that saves its state and gives no count expects just the
    // GPUs that it has. For other exporters, it is the highest count that the node has had.
    q.record('node:gpupulse_gpus_missing:last', |||
      (
        max by (%(node)s) (%(expected)s)
        or max by (%(node)s) (%(gpus)s) and max by (%(node)s) (%(saved)s) == 1
        or max by (%(node)s) (max_over_time(%(gpus)s[%(gpuCountLookback)s]))
      )
      - max by (%(node)s) (%(gpus)s)
      and max by (%(node)s) (%(driver)s) == 1
      or (node:gpupulse_gpus_missing:last and on (%(node)s) %(recentTarget)s)
    |||, more),
    // A GPU is absent if its node is still a target, cannot serve it, and has no other card in its slot.
    q.record('gpu:gpupulse_gpu_absent:info', |||
      topk by (%(key)s) (1, group by (%(gpu)s, pci_bus_id) (
        last_over_time(%(info)s[10m]) or last_over_time(gpu:gpupulse_gpu_absent:info[10m])
      ))
      unless on (%(key)s) %(up)s
      unless on (%(node)s, pci_bus_id) %(withBus)s
      and on (%(node)s) (
        max by (%(node)s) (%(target)s) == 0
        or node:gpupulse_driver_up:last == 0 and on (%(node)s) %(target)s
        or node:gpupulse_gpus_missing:last > 0 and on (%(node)s) %(target)s
      )
    |||, more { withBus: q.raw('gpu_info', 'pci_bus_id!=""') }),
    // The four parts are the conditions of:
    //   1. GPUs that are served now;
    //   2. GPUs that were dead when their exporter started, which have no UUID and are known by their index;
    //   3. absent GPUs, as last recorded;
    //   4. GPUs on a node that reports neither GPUs nor a working driver, or has just left service discovery.
    q.record('gpu_condition:gpupulse_condition_info:last', |||
      group by (%(key)s, condition, severity) (%(withUUID)s) * %(withPlace)s
      or group by (%(slot)s, condition, severity) (%(withoutUUID)s)
      or (
        gpu_condition:gpupulse_condition_info:last
        unless on (%(key)s) %(upByUUID)s
        and on (%(key)s) gpu:gpupulse_gpu_absent:info
      )
      or (
        gpu_condition:gpupulse_condition_info:last
        unless on (%(key)s) %(upByUUID)s
        and on (%(node)s) (%(recentTarget)s unless on (%(node)s) (%(up)s or %(driver)s == 1))
      )
    |||, more { withUUID: conditions('uuid!=""'), withoutUUID: conditions('uuid=""'), upByUUID: q.raw('gpu_up', 'uuid!=""') }),
    // This series exists for five minutes after Prometheus has first seen an event, however long its node was away.
    // The counter tells what is new. The timestamp only leaves out what happened long before the first scrape.
    q.record('gpu_condition:gpupulse_incidents:new5m', |||
      group by (%(key)s, condition) (
        max by (%(key)s, condition) (max_over_time(%(count)s[5m]))
        unless
          max by (%(key)s, condition) (max_over_time(%(count)s[5m]))
          <= max by (%(key)s, condition) (max_over_time(%(count)s[1d] offset 5m))
        and on (%(key)s, condition) time() - max_over_time(%(lastTime)s[5m]) < 24 * 3600
      ) * %(withPlace)s
    |||, {
      local events = 'uuid!="", condition=~"%s"' % std.join('|', q.events),
      count: q.raw('incidents_total', events),
      lastTime: q.raw('incident_last_timestamp_seconds', events),
    }),
    // The pods of one job differ only in a role, a number and a random ending. pod_group is the rest of their name.
    q.record('gpu_holder:gpupulse_holder:present', |||
      label_replace(
        (%(holders)s) * %(withPlace)s,
        "pod_group", "$1", "pod", "(.+?)(-(master|worker|launcher|chief))?(-[0-9]+)?(-[b-df-hj-np-tv-xz24-9]{5})?"
      )
    |||, { holders: (import '../lib/holders.libsonnet')(config).all }),
    q.record('gpu_cause:gpupulse_harmful_throttling:present', |||
      group by (%(gpu)s, cause) (
        label_replace(%(heat)s, "cause", "thermal", "", "")
        or label_replace(%(hardware)s, "cause", "$1", "condition", "(.*)")
      )
    |||, { heat: q.condition(['thermal', 'memory_thermal', 'thermal_flag_when_cool']), hardware: q.condition(['power_brake', 'hw_slowdown']) }),
  ]
