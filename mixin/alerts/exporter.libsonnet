// Whether the measurements can be trusted.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local alert = (import '../lib/alert.libsonnet')(config);

  [
    // A large node can take a quarter of an hour to reboot.
    alert(
      'GPUExporterDown',
      'warning',
      '20m',
      expr=|||
        max by (%(node)s) (up{%(targets)s}) == 0
      |||,
      summary='A GPU exporter cannot be scraped.',
      finding='The exporter on %(theNode)s cannot be scraped, so no other alert can fire for its GPUs.',
      action='Check that the node is up and the exporter is running.',
    ),
    // A target that leaves discovery has no `up` at all. A node whose GPUs are now
    // served under another name was only renamed, as happens when its label is a pod's address.
    alert(
      'GPUNodeGone',
      'warning',
      '20m',
      expr=|||
        group by (%(node)s) (last_over_time(up{%(targets)s}[%(nodeLookback)s]))
        unless on (%(name)s) up{%(targets)s}
        unless on (%(name)s) (last_over_time(gpu:gpupulse_gpu_info:current[%(nodeLookback)s]) and on (%(key)s) %(up)s)
      |||,
      more={ name: q.list([q.fleet, config.nodeLabel]), up: q.raw('gpu_up') },
      summary='A GPU node is no longer a scrape target.',
      finding='%(theNode)s has left service discovery or stopped sending data, so its GPUs are not watched.',
      action='Find out whether it was removed on purpose, and which alerts it had before.',
    ),
    // The cause is usually the same on all nodes, so a cluster has one alert.
    alert(
      'GPUMonitoringIncomplete',
      'warning',
      '15m',
      expr=|||
        count by (%(fleet)s) (group by (%(node)s) (%(kernelLog)s == 0 or %(saved)s == 0 or %(holders)s == 0))
      |||,
      more={ kernelLog: q.raw('kernel_log_up'), saved: q.raw('state_saved'), holders: q.raw('allocation_source_up') },
      summary='Some GPU exporters cannot see every fault, remember faults, or tell who holds their GPUs.',
      finding='Nodes whose exporter cannot read the kernel log, save its state, or ask the scheduler for the holders of its GPUs: %(number)s.',
      action='Read the log of one such exporter, which names the error.',
    ),
    // When the driver budget lengthens the interval, there are fewer samples but no missed ticks.
    alert(
      'GPUSamplerMissingTicks',
      'warning',
      '15m',
      expr=|||
        sum by (%(node)s) (rate(%(missed)s[5m]))
        / sum by (%(node)s) (rate(%(missed)s[5m]) + rate(%(samples)s[5m]))
        > %(samplerMissedShare)s
      |||,
      more={ missed: q.raw('sampler_missed_ticks_total'), samples: q.raw('sampler_samples_total') },
      summary='A GPU exporter is too late for many of its samples.',
      finding='The exporter on %(theNode)s misses %(percent)s of its ticks, so brief events can go unseen.',
      action='Raise or remove its CPU limit.',
    ),
    // The time observed between two scrapes is the scrape interval. The window also
    // covers the second in progress, which is why one second is allowed.
    alert(
      'GPUWindowShorterThanScrapeInterval',
      'warning',
      '15m',
      expr=|||
        max by (%(node)s) (
          max without (gpu, uuid) (idelta(%(observed)s[15m])) - %(window)s
        ) > 1
      |||,
      more={ observed: q.raw('observed_seconds_total'), window: q.raw('window_seconds') },
      summary='The window of a GPU exporter is shorter than its scrape interval.',
      finding='The window on %(theNode)s is %(number)s s shorter than the scrape interval, so extremes fall between scrapes.',
      action='Raise --aggregate.window, or scrape more often.',
    ),
  ]
