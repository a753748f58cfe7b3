// One GPU that runs slower than it should.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local reported = (import '../lib/reported.libsonnet')(config);

  local hardlyBusy = q.format('gpu:gpupulse_busy:ratio_rate5m < %(minBusyShare)s');
  local thermal(conditions, severity, pending, grade, action) = reported(
    conditions,
    'GPUThermalThrottling',
    severity,
    pending,
    summary='A GPU is losing clock to heat.',
    finding='%(theGPU)s is throttled for heat.',
    action=action,
    grade=grade,
    more={ hardlyBusy: hardlyBusy },
    cause='thermal',
    costly=true,
  );
  local hardware(severity, grade, summary, action) = reported(
    ['power_brake', 'hw_slowdown'],
    'GPUHardwareSlowdown',
    severity,
    pending=null,
    summary=summary,
    finding='The clock of %(theGPU)s is cut by {{ $labels.cause }}.',
    action=action,
    grade=grade,
    more={ throttled: q.raw('throttled_seconds_total', 'cause=~"power_brake|hw_slowdown"') },
    cause='$1',
    costly=true,
  );

  [
    thermal(['thermal'], 'warning', '10m', |||
      %(holds)s
      unless on (%(key)s) %(hardlyBusy)s
    |||, 'Check its airflow or coolant, and compare its temperature with its neighbours.'),
    thermal(['thermal', 'memory_thermal', 'thermal_flag_when_cool'], 'critical', '5m', |||
      %(holds)s
      and on (%(key)s) (gpu:gpupulse_work_lost_to_faults:ratio_rate5m >= %(thermalCostCritical)s or %(firingAndUnreadable)s)
    |||, 'Move work off it, then check its airflow or coolant.'),
    reported(
      ['thermal'],
      'GPUOverheated',
      'warning',
      '10m',
      grade=|||
        %(holds)s
        and on (%(key)s) %(hardlyBusy)s
      |||,
      more={ hardlyBusy: hardlyBusy },
      summary='A GPU is so hot that it is slowed down, even with little or no load.',
      finding='%(theGPU)s is throttled for heat, although it is hardly busy.',
      action='Keep work off it, and check its fan or coolant.',
    ),
    reported(
      ['thermal'],
      'GPUThermalBursts',
      'warning',
      '15m',
      grade=|||
        %(holds)s
        and on (%(key)s) (60 * rate(%(episodes)s[5m]) >= %(thermalBurstsPerMinute)s and rate(%(seconds)s[5m]) < rate(%(episodes)s[5m]))
      |||,
      more={ episodes: q.raw('throttle_episodes_total', 'cause="thermal"'), seconds: q.raw('throttled_seconds_total', 'cause="thermal"') },
      summary='Heat keeps cutting the clock of a GPU for fractions of a second.',
      finding='%(theGPU)s throttles for heat many times a minute, for under a second on average.',
      action='Check its cooling before the bursts become continuous.',
      notice=true,
      cause='thermal',
    ),
    reported(
      ['running_hot'],
      'GPUThermalMarginLow',
      'warning',
      '15m',
      summary='A loaded GPU is at or near its maximum operating temperature.',
      finding='A little more heat will slow %(theGPU)s down.',
      action='Check the inlet temperature and the fans.',
      notice=true,
    ),

    // Even one second of a power brake or a hardware slowdown shows a fault of the power supply or the cooling.
    // So the warning has no wait.
    hardware(
      'warning',
      grade='%(holds)s',
      summary='A power brake or a hardware slowdown is cutting the clock of a GPU.',
      action='Look for power supply events in the BMC log.',
    ),
    hardware(
      'critical',
      grade=|||
        %(holds)s
        and on (%(key)s, cause) (rate(%(throttled)s[5m]) >= %(hardwareShareCritical)s or %(firingAndUnreadable)s)
      |||,
      summary='A power brake or a hardware slowdown holds a GPU down.',
      action='Look for power supply events in the BMC log, and check the power cables.',
    ),

    reported(
      ['clock_held'],
      'GPUClockLow',
      'warning',
      '15m',
      summary='A loaded GPU runs far below its reference clock, and neither heat nor its power limit explains it.',
      finding='%(theGPU)s runs far below its reference clock.',
      action='Look for locked or application clocks with nvidia-smi -q -d CLOCK,PERFORMANCE.',
      costly=true,
    ),
    reported(
      ['power_limit_lowered'],
      'GPUPowerLimitLowered',
      'warning',
      '15m',
      summary='A power limit that is set below its default holds a GPU back.',
      finding='%(theGPU)s is held back by a lowered power limit.',
      action='Find out whether that is intended; nvidia-smi -q -d POWER shows both limits.',
      costly=true,
    ),
  ]
