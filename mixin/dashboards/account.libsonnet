// Tables of where the time went, for the fleet dashboard. They read the same sums as `fleet`.
local p = import '../lib/panels.libsonnet';
local states = import '../lib/states.libsonnet';

// `chosen` selects a recorded series by the dashboard's filters. `targets` has those filters for the exporter's own series.
function(q, chosen, targets)
  local wasted = std.join('|', [state.name for state in states if 'wasted' in state]);
  // The hours of the time range that were booked for the states that match.
  local booked(level, matching) = 'sum_over_time(%s[$__range]) / 3600' % chosen(level + ':gpupulse_time_seconds:increase1m', 'state=~"%s"' % matching);

  // `named` adds to each series of hours the label of its row, if that is missing.
  local table(title, description, labels, named=function(hours) hours, more=[]) =
    local hours(matching) = 'sum by (%s) (%s)' % [q.list([label.label for label in labels]), named(booked('rack_holder_state', matching))];
    local all = hours('.+');
    p.table(
      title,
      description + ' Wasted is the time that was neither work, nor lost by design, nor unknown. The states are shares of all hours.',
      labels,
      [
        p.column('Wasted', 'suffix: h', '%s or 0 * %s' % [hours(wasted), all], { decimals: 1 }),
        p.column('Its cost', 'currencyUSD', '$price * (%s or 0 * %s)' % [hours(wasted), all], { decimals: 2 }),
        p.column('Hours', 'suffix: h', all, { decimals: 1 }),
      ] + [
        p.column(state.title, 'percentunit', '(%s or 0 * %s) / (%s > 0)' % [hours(state.name), all, all], { decimals: 0 })
        for state in states
      ] + more,
    ) { interval: '1m', maxDataPoints: 100 };

  local ofHolders(title, label) =
    local name = label.label;
    local held = 'group by (%s, %s) (%s)' % [q.key, name, chosen('gpu_holder:gpupulse_holder:present', name + '!=""')];
    local tensor = 'rate(%s[$__rate_interval])' % q.raw('tensor_cycles_total', targets);
    local total(rates) = q.format(
      'sum_over_time(sum by (%(row)s) (%(held)s * on (%(key)s) group_left () max by (%(key)s) (%(rates)s))[$__range:$__interval])',
      { row: q.list([q.fleet, name]), held: held, rates: rates },
    );
    table(
      title,
      'The time of the GPUs that it held. Holders that share a GPU share its time. The row (none) has the time that no %s held.' % std.asciiLower(label.title),
      [label] + if q.fleet == '' then [] else [{ label: q.fleet, title: 'Cluster' }],
      function(hours) 'label_replace(%s, "%s", "(none)", "%s", "")' % [hours, name, name],
      [p.column('Peak FLOP/s', 'percentunit', '%s / %s' % [
        total('%s / %s' % [tensor, q.raw('sm_clock_reference_hertz', targets)]),
        total('0 * %s + 1' % tensor),
      ], { decimals: 0 })],
    );

  {
    wasted:: wasted,
    booked:: booked,
    table:: table,
    jobs:: ofHolders('Time by Slurm job', { label: 'slurm_job', title: 'Job' }),
    namespaces:: ofHolders('Time by namespace', { label: 'namespace', title: 'Namespace' }),
  }
