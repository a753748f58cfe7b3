// Tables of where the time went, for the fleet dashboard.
local p = import '../lib/panels.libsonnet';
local states = import '../lib/states.libsonnet';

// hours integrates GPUs over the time range. targets and ofModel filter the exporter's own series.
function(q, hours, targets, ofModel)
  local wasted = std.join('|', [state.name for state in states if 'wasted' in state]);

  // gpus gives the GPUs' worth of time in the states that match, for each row.
  local table(title, description, labels, gpus, more=[]) = p.table(
    title,
    description + ' Wasted is the time that was neither work, nor lost by design, nor unknown. The states are shares of all hours.',
    labels,
    local all = hours(gpus('.+'));
    [
      p.column('Wasted', 'suffix: h', '%s or 0 * %s' % [hours(gpus(wasted)), all], { decimals: 1 }),
      p.column('Its cost', 'currencyUSD', '$price * (%s or 0 * %s)' % [hours(gpus(wasted)), all], { decimals: 2 }),
      p.column('Hours', 'suffix: h', all, { decimals: 1 }),
    ] + [
      p.column(state.title, 'percentunit', '(%s or 0 * %s) / (%s > 0)' % [hours(gpus(state.name)), all, all], { decimals: 0 })
      for state in states
    ] + more,
  ) { interval: '1m', maxDataPoints: 100 };

  local perGPU(rates) = 'max by (%s) (%s)' % [q.key, rates];
  local rate(name, more='') = 'rate(%s[$__rate_interval])' % q.raw(name, q.list([targets, more]));
  local holders(label) = 'group by (%s, %s) (%s%s)' % [q.key, label, q.raw('workload_memory_bytes', q.list([targets, label + '!=""'])), ofModel];
  // Without honor_labels, the plain label names the namespace of kube-state-metrics itself.
  local pods = 'topk by (pod_uid) (1, group by (pod_uid, namespace) (%s))' % q.copyLabels(
    'label_replace(kube_pod_info, "namespace", "$1", "exported_namespace", "(.+)")',
    { pod_uid: 'uid' },
  );
  local ofHolders(title, label, held) =
    local total(rates) = 'sum by (%s) (%s * on (%s) group_left () %s)' % [q.list([q.fleet, label.label]), held, q.key, perGPU(rates)];
    table(
      title,
      "The time of the GPUs on which it had a process. A shared GPU counts in full for each holder. It needs the exporter's workloads collector.",
      [label] + if q.fleet == '' then [] else [{ label: q.fleet, title: 'Cluster' }],
      function(matching) total('sum without (state) (%s)' % rate('time_seconds_total', 'state=~"%s"' % matching)),
      [p.column('Peak FLOP/s', 'percentunit', '(%s) / (%s > 0)' % [
        hours(total('%s / %s' % [rate('tensor_cycles_total'), q.raw('sm_clock_reference_hertz', targets)])),
        hours(total('0 * %s + 1' % rate('tensor_cycles_total'))),
      ], { decimals: 0 })],
    );

  {
    table:: table,
    jobs:: ofHolders('Time by Slurm job', { label: 'slurm_job', title: 'Job' }, holders('slurm_job')),
    namespaces:: ofHolders(
      'Time by namespace',
      { label: 'namespace', title: 'Namespace' },
      'group by (%s, namespace) (%s * on (pod_uid) group_left (namespace) %s)' % [q.key, holders('pod_uid'), pods],
    ),
  }
