// Builds the recording rules for one GPU's rates and ratios. Each GPU gets one
// series, however many targets serve it.
function(config)
  local q = (import 'promql.libsonnet')(config);

  // The sum of the targets' rates is right when one exporter follows another. Dividing by the overlap
  // also makes it right when two exporters run at once, or when two replicas scrape one exporter.
  local perGPU(name, rates, by) = q.record(
    '%s:gpupulse_%s:rate5m' % [if by == '' then 'gpu' else 'gpu_' + by, name],
    |||
      sum by (%(labels)s) (%(rates)s)
      / on (%(key)s) group_left (%(place)s)
      %(overlap)s
    |||,
    {
      labels: q.list([q.key, by]),
      rates: rates,
      overlap: q.onePerGPU('gpu:gpupulse_exporter_overlap:ratio_rate5m'),
    },
  );

  {
    rate(name, by='', counter=q.raw(name + '_total')):: perGPU(name, 'rate(%s[5m])' % counter, by),

    // The time in which a signal was known.
    signalTime(signal):: self.rate(signal + '_observed_seconds', counter=q.raw('signal_observed_seconds_total', 'signal="%s"' % signal)),

    // The denominator must be the time in which the numerator was known.
    // Otherwise a reading that fails looks like a low value.
    ratio(name, numerator, denominator):: q.record(name, |||
      %(numerator)s
      / %(matching)s(%(denominator)s > 0)
    |||, {
      numerator: numerator,
      matching: if std.startsWith(name, 'gpu_cause:') then 'ignoring (cause) group_left () ' else '',
      denominator: denominator,
    }),
  }
