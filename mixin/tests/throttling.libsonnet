local t = import 'cases.libsonnet';
local s = import 'series.libsonnet';

local hot(share, depth, perMinute=1) = s.healthy + s.cause('thermal', share, depth, perMinute) + s.reports('thermal');
local braked(share, perMinute=10) = s.cause('power_brake', share, 0.75, perMinute) + s.reports('power_brake');
local on(cause) = s.place() { cause: cause };
local warning(figure) = t.alert('GPUThermalThrottling/warning', figure, on('thermal'));
local critical(figure) = t.alert('GPUThermalThrottling/critical', figure, on('thermal'));
local brake(severity, figure=null) = t.alert('GPUHardwareSlowdown/' + severity, figure, on('power_brake'));
local mild = s.reports('thermal', 'notice');

[
  t.fires('heat costs 2.1%', s.gpu(hot(0.1, 0.21)), [warning('2.1%')]),
  t.spares('GPUThermalThrottling/warning', 'heat that is only a notice', s.gpu(hot(0.1, 0.19) + mild)),
  t.fires('heat costs 21%', s.gpu(hot(0.3, 0.7)), [warning('21%'), critical('21%')]),
  t.spares('GPUThermalThrottling/critical', 'heat costs 19%', s.gpu(hot(0.38, 0.5)), [warning('19%')]),
  t.fires(
    'hot memory costs 50%',
    s.gpu(hot(1, 0.5) { conditions: { memory_thermal: 'problem' } }),
    [critical('50%'), t.alert('GPUMemoryThermalThrottling')],
  ),
  t.spares('GPUThermalThrottling/critical', 'one hot minute', s.gpu([s.healthy { minutes: 10 }, hot(1, 0.7) { minutes: 1 }, hot(0, 0) { minutes: 1 }, s.healthy])),
  t.fires('an idle GPU overheats', s.gpu(hot(1, 0.7) { busy: 0.04 }), [t.alert('GPUOverheated')]),
  t.spares('GPUOverheated', 'a busy GPU overheats', s.gpu(hot(1, 0.1)), [warning('10%')]),
  t.fires(
    'the exporter of a hot GPU dies',
    s.gpu([hot(1, 0.7) { minutes: 15 }, s.gone(1)]) + s.process('up', [s.lasting(15, 1), s.lasting(26, 0)]),
    [warning(null), critical(null), t.alert('GPUExporterDown', labels={ instance: 'a' })],
  ) + t.neverResolves('GPUThermalThrottling', 12),

  t.fires('bursts that cost little', s.gpu(hot(0.01, 0.7, 4) + mild), [t.alert('GPUThermalBursts', labels=on('thermal'))]),
  t.spares('GPUThermalBursts', 'bursts too rare', s.gpu(hot(0.01, 0.7, 2.5) + mild)),
  t.spares('GPUThermalBursts', 'episodes of 1.05 s', s.gpu(hot(0.07, 0.25, 4) + mild)),
  t.spares('GPUThermalBursts', 'flags that the exporter finds harmless', s.gpu(s.healthy + s.cause('thermal', 0.01, 0.11, 60))),

  t.fires('brake blips cost 1.2%', s.gpu(s.healthy + braked(0.016)), [brake('warning', '1.2%')]),
  t.spares('GPUHardwareSlowdown/warning', 'blips that are only a notice', s.gpu(s.healthy + braked(0.012) + s.reports('power_brake', 'notice'))),
  t.fires('a brake stays on an idle GPU', s.gpu(s.idle + braked(1, 0)), [brake('warning'), brake('critical')]),
  t.spares('GPUHardwareSlowdown/critical', 'a brake for 19% of the time', s.gpu(s.idle + braked(0.19)), [brake('warning')]),
  t.fires(
    'one brake of 2 s on an idle GPU opens a ticket, and ends',
    s.gpu([s.idle { minutes: 10 }, s.idle { minutes: 0.5 } + braked(2 / 30, 2), s.idle { minutes: 4.5 } + braked(0, 0), s.idle]),
    [],
    earlier=[brake('warning')],
  ),
  t.fires('a setting costs half', s.gpu(s.healthy + s.cause('setting', 1, 0.5) + s.reports('clock_held')), [t.alert('GPUClockLow', '50%')]),

  t.silent('a healthy GPU', s.gpu(s.healthy)),
  t.silent('ordinary power capping', s.gpu(s.healthy + s.cause('power_cap', 0.95, 0.35, 120) + s.reports('power_capped', 'notice'))),
]
