// Writes the series that an exporter would serve, in promtool's notation.
local allCauses = std.objectFields(import '../lib/causes.libsonnet');
local throttleCauses = ['thermal', 'power_brake', 'hw_slowdown', 'power_cap', 'sync_boost'];
local scrapeSeconds = 30;
local referenceHertz = 2e9;

// Concatenation, because % is slow in go-jsonnet and there are thousands of series.
local name(metric, labels) =
  metric + '{' + std.join(', ', [label + '="' + labels[label] + '"' for label in std.objectFields(labels)]) + '}';

// A story is a list of phases, each a state that lasts for its minutes. In a phase
// that is `gone` nothing is scraped; one with `restart` begins with counters at zero.
// read gives a gauge's value or a counter's rate, or null if the series is absent.
local series(metric, labels, story, read, isCounter) =
  local values = [if 'gone' in phase then null else read(phase) for phase in story];
  local write(index, before) =
    local phase = story[index], value = values[index];
    local scrapes = phase.minutes * 60 / scrapeSeconds;
    local total = if 'restart' in phase then 0 else before;
    local step = if isCounter && value != null then value * scrapeSeconds else 0;
    if index == std.length(story) then []
    else [
      if value != null then (if isCounter then total else value) + '+' + step + 'x' + (scrapes - 1)
      else if scrapes == 1 then 'stale'
      else 'stale _x' + (scrapes - 1),
    ] + write(index + 1, total + step * scrapes);
  if [value for value in values if value != null] == [] then []
  else [{ series: name(metric, labels), values: std.join(' ', write(0, 0)), changes:: std.length(story) > 1 }];

local story(states) = if std.isArray(states) then states else [states];

{
  interval: scrapeSeconds + 's',
  minutes: 40,
  selector(labels):: name('', labels),

  gauge(metric, labels, states, read=function(s) s.value):: series(metric, labels, story(states), read, false),
  counter(metric, labels, states, read=function(s) s.value):: series(metric, labels, story(states), read, true),
  // A counter that is scraped every 15 s, for a test with that interval. `rates` has its rate in each quarter of every minute.
  counterByQuarters(metric, labels, rates)::
    local value(scrape) = 15 * (std.floor(scrape / 4) * std.sum(rates) + std.sum(rates[:scrape % 4]));
    [{ series: name(metric, labels), values: std.join(' ', ['' + value(scrape) for scrape in std.range(0, 4 * $.minutes)]), changes:: true }],
  lasting(minutes, value):: { minutes: minutes, value: value },
  gone(minutes):: { minutes: minutes, gone: true },

  // A healthy GPU under full load. Shares are of wall time; null is not reported.
  healthy:: {
    minutes: $.minutes + 1,
    up: 1,
    busy: 1,
    utilization: self.busy,
    gaps: 0,
    smActive: self.busy * 0.85,
    // By cause: its share of the time, the share of the clock that it takes
    // meanwhile, and its episodes per minute.
    causes: {},
    // The severity of each condition that the exporter reports.
    conditions: {},
    limit: 700,
    remapFailed: 0,
    samples: 100,
    missed: 0,
    // The share of the time in which each reading succeeds.
    clockKnown: 1,
    reasonsKnown: 1,
    utilizationKnown: 1,
    // The share of the time that is lost while kernels run.
    workLost: 0,
  },
  idle:: $.healthy { busy: 0 },
  cause(cause, share, depth, perMinute=0):: { causes+: { [cause]: { share: share, depth: depth, perMinute: perMinute } } },
  reports(condition, severity='problem'):: { conditions+: { [condition]: severity } },
  down:: $.healthy { up: 0 } + $.reports('no_answer'),

  target(node='a', more={}):: { job: 'gpupulse', instance: node } + more,
  // The labels of a GPU in recorded series and alerts.
  place(index=0, node='a'):: { instance: node, gpu: std.toString(index), uuid: 'GPU-%s%d' % [node, index], model: 'H100' },

  // more overrides the labels of place, or adds target labels.
  gpu(states, index=0, node='a', more={})::
    local all = $.target(node) + $.place(index, node) + more;
    local labels = { [label]: all[label] for label in std.objectFields(all) if !std.member(['model', 'serial', 'pci_bus_id'], label) };
    local gauge(metric, read, extra={}) = $.gauge('gpupulse_' + metric, labels + extra, states, read);
    local whileUp(metric, read) = gauge(metric, function(s) if s.up == 1 then read(s));
    local counter(metric, read, extra={}) =
      $.counter('gpupulse_' + metric + '_total', labels + extra, states, function(s) if read(s) != null then read(s) * s.up);
    local of(s, cause) = if cause in s.causes then s.causes[cause] else { share: 0, depth: 0, perMinute: 0 };
    local loss(s, cause) = s.busy * s.clockKnown * of(s, cause).share * of(s, cause).depth;
    local allLost(s) = std.sum([loss(s, cause) for cause in std.objectFields(s.causes)]);
    local lost(s, cause) = s.reasonsKnown * loss(s, cause) + if cause == 'unknown' then (1 - s.reasonsKnown) * allLost(s) else 0;
    local faultLoss(s) = std.sum([loss(s, cause) for cause in ['thermal', 'power_brake', 'hw_slowdown', 'setting']]);
    local reported = std.set([condition for phase in story(states) for condition in std.objectFields(std.get(phase, 'conditions', {}))]);
    local part(value, known) = if value != null then value * known;
    std.flattenArrays([
      gauge('gpu_info', function(s) 1, { [label]: all[label] for label in ['model', 'serial', 'pci_bus_id'] if label in all } + { source: 'nvml' }),
      gauge('gpu_up', function(s) s.up),
      counter('observed_seconds', function(s) 1),
      counter('busy_seconds', function(s) s.busy),
      counter('utilization_seconds', function(s) part(s.utilization, s.utilizationKnown)),
      counter('idle_gap_seconds', function(s) s.gaps),
      counter('sm_active_seconds', function(s) s.smActive),
      counter('sm_busy_cycles', function(s) referenceHertz * (s.busy * s.clockKnown - allLost(s))),
      counter('sm_clock_observed_busy_seconds', function(s) s.busy * s.clockKnown),
      counter('signal_observed_seconds', function(s) s.reasonsKnown, { signal: 'reasons' }),
      counter('signal_observed_seconds', function(s) s.utilizationKnown, { signal: 'utilization' }),
      counter('work_clock_lost_seconds', function(s) if s.utilization != null then s.workLost * s.clockKnown),
      counter('time_seconds', function(s) s.busy - faultLoss(s), { state: 'working' }),
      counter('time_seconds', faultLoss, { state: 'slowed_by_fault' }),
      counter('time_seconds', function(s) 1 - s.busy, { state: 'idle' }),
      $.counter('gpupulse_time_seconds_total', labels { state: 'down' }, states, function(s) 1 - s.up),
      counter('sampler_samples', function(s) s.samples),
      counter('sampler_missed_ticks', function(s) s.missed),
      whileUp('power_limit_watts', function(s) s.limit),
      whileUp('power_default_limit_watts', function(s) 700),
      whileUp('row_remap_failed', function(s) s.remapFailed),
    ] + [
      gauge('condition_info', function(s) if std.get(s.conditions, condition) == severity then 1, { condition: condition, severity: severity, action: 'reset' })
      for condition in reported
      for severity in ['problem', 'unknown', 'notice']
    ] + [
      counter('clock_lost_seconds', function(s) lost(s, cause), { cause: cause })
      for cause in allCauses
    ] + [
      counter('throttled_seconds', function(s) s.reasonsKnown * of(s, cause).share, { cause: cause })
      + counter('throttled_busy_seconds', function(s) s.reasonsKnown * s.busy * of(s, cause).share, { cause: cause })
      + counter('throttle_episodes', function(s) of(s, cause).perMinute / 60, { cause: cause })
      for cause in throttleCauses
    ]),

  // The labels of a scraped series of the GPU with that index on node a.
  of(index=0, more={}):: $.target() { gpu: std.toString(index), uuid: 'GPU-a%d' % index } + more,

  // One GPU for each entry, from index 0.
  node(gpus, node='a', more={}):: std.flattenArrays(std.mapWithIndex(function(index, states) $.gpu(states, index, node, more), gpus)),

  // A gauge without GPU labels. value is a number or a story.
  process(metric, value, more={})::
    $.gauge(metric, $.target('a', more), if std.isNumber(value) then $.lasting($.minutes + 1, value) else value),
}
