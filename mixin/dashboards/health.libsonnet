// Panels about errors and episodes, for both dashboards.
local diagnosis = import '../diagnosis.json';
local causes = import '../lib/causes.libsonnet';
local p = import '../lib/panels.libsonnet';

// scope has the matchers that select the targets. labels are the table columns
// that identify a GPU, and filter is added to a query to drop some GPUs.
function(q, scope, labels, filter='')
  local raw(name, more='') = q.raw(name, q.list([scope, more]));
  local gpu = q.list([label.label for label in labels]);
  local latest(name, more='') = 'max by (%s) (%s)' % [gpu, raw(name, more)];
  local added(name, more='') = 'round(max by (%s) (sum without (type) (increase(%s[$__range]))))' % [gpu, raw(name, more)];

  local errors = [
    { title: 'Uncorrectable ECC', expr: latest('ecc_errors_total', 'type="uncorrectable"'), color: 'red', width: 150 },
    { title: 'Correctable ECC', expr: added('ecc_errors_total', 'type="correctable"'), color: 'yellow', width: 135 },
    { title: 'Remap failed', expr: latest('row_remap_failed'), color: 'red' },
    { title: 'Remap pending', expr: latest('row_remap_pending'), color: 'orange', width: 130 },
    { title: 'NVLinks down', expr: latest('nvlink_links', 'state="down"'), color: 'orange', onlyWithCondition: true },
    { title: 'NVLink errors', expr: added('nvlink_errors_total'), color: 'yellow' },
    { title: 'PCIe replays', expr: added('pcie_replays_total'), color: 'yellow' },
  ];
  // Some cards have links that are unused by design, so the exporter decides whether they matter.
  local troubled = '(%s)' % std.join(' or ', [
    '%s > 0' % counter.expr
    for counter in errors
    if !('onlyWithCondition' in counter)
  ] + [latest('condition_info', 'condition=~"nvlink_down|pcie_degraded"')]);
  local errorTable(title, keep) = p.table(
    title,
    'Uncorrectable ECC errors count since the driver was loaded. Correctable ones, NVLink errors and PCIe replays count within the time range. The rest is the latest state. PCIe links get narrower and slower at idle. An empty cell was not reported.',
    labels,
    [counter + p.column(counter.title, 'none', counter.expr + keep, p.from(1, counter.color)) for counter in errors] + [
      p.column('PCIe lanes', 'none', latest('pcie_link_width') + keep, { width: 100 }),
      p.column('PCIe gen', 'none', latest('pcie_link_generation') + keep, { width: 90 }),
    ],
  );

  // increase() cannot see the first error of a code, but its timestamp can.
  local lastXid = '(max by (%s, xid) (max_over_time(%s[$__range])) >= $__from / 1000)%s' % [gpu, raw('xid_last_timestamp_seconds'), filter];
  // A counter can begin anew with the exporter, so this counts how often the timestamp changed. For one target that is
  // exact. Across targets it can be counted only step by step. The larger count is shown.
  local timesRaised =
    local times(range) = 'changes(%s) + (min_over_time(%s) >= bool $__from / 1000)' % [range, range];
    local ofOne = 'max by (%s, xid) (%s)' % [gpu, times(raw('xid_last_timestamp_seconds') + '[$__range]')];
    local ofAll = times('max by (%s, xid) (%s)[$__range:$__interval]' % [gpu, raw('xid_last_timestamp_seconds')]);
    '(%s > %s or %s)' % [ofAll, ofOne, ofOne];

  {
    xids:: p.table(
      'Xid errors',
      'The Xid codes that were reported in the time range, the latest first. Codes in red point at the GPU. Errors between two scrapes count once.',
      labels + [{ label: 'xid', title: 'Xid', cell: { type: 'color-text' } } + p.mapped({
        [std.toString(xid.code)]: { text: '%d: %s' % [xid.code, xid.meaning], color: if xid.severity == 'problem' then 'red' else 'text' }
        for xid in diagnosis.xids
      })],
      [
        p.column('Latest', 'dateTimeAsIso', '1000 * (%s)' % lastXid, { width: 170 }),
        p.column('Count', 'none', '%s and %s' % [timesRaised, lastXid], { width: 80 }),
      ],
    ) { maxDataPoints: 1000 },

    errorsOfEveryGPU:: errorTable('Memory and link errors', ''),
    gpusWithErrors:: errorTable('GPUs with memory or link errors', ' and %s%s' % [troubled, filter]),

    // Only thermal and power cap episodes have a histogram. Grafana finds its
    // exemplars through the selectors of the query.
    episodes(title, more='')::
      local rate(name, labels='cause') = 'sum by (%s) (rate(%s[$__rate_interval])%s)' % [labels, raw(name, more), filter];
      local median(rates) = 'histogram_quantile(0.5, %s) > 0' % rates;
      p.timeseries(
        title,
        'The median length of thermal and power cap episodes, and the mean length of others. Each diamond is one episode, drawn at its start, and shows its lowest clock. Diamonds need exemplar storage in Prometheus.',
        's',
        [p.query(std.join(' or ', [
          median(rate('throttle_episode_duration_seconds')),
          median(rate('throttle_episode_duration_seconds_bucket', 'cause, le')),
          '%s / (%s > 0) > 0' % [rate('throttled_seconds_total'), rate('throttle_episodes_total')],
        ]), '{{cause}}') { exemplar: true }],
      ) + p.logarithmic + p.points + p.colors(causes) + p.whenEmpty('No episode began or ended'),
  }
