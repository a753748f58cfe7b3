// The kinds of promtool test. Each also checks that no other alert fired at any time.
local s = import 'series.libsonnet';

local mixin = (import '../mixin.libsonnet') { _config+:: { enableStarvedAlert: true, enableFewSMsActiveAlert: true } };
local rules = [rule for group in mixin.prometheusAlerts.groups for rule in group.rules];
local id(rule) = rule.alert + '/' + rule.labels.severity;
local find(wanted) =
  local found = [rule for rule in rules if wanted == rule.alert || wanted == id(rule)];
  assert std.length(found) == 1 : wanted + ' does not name one alerting rule';
  found[0];

// The expected description: the template with its labels filled in, and the figure for $value.
local expand(template, alert) =
  local valueOf(action) = if std.startsWith(action, '$labels.') then std.get(alert.labels, std.strReplace(action, '$labels.', '')) else alert.figure;
  local step(done, part) =
    local action = std.splitLimit(part, ' }}', 1);
    if std.startsWith(action[0], 'with ') then
      local dot = valueOf(std.strReplace(action[0], 'with ', ''));
      done { dot: dot, text+: if dot == null then '' else action[1] }
    else if action[0] == 'end' then done { text+: action[1] }
    else if std.startsWith(action[0], '.') then done { text+: if done.dot == null then '' else done.dot + action[1] }
    else done { text+: valueOf(action[0]) + action[1] };
  local parts = std.split(template, '{{ ');
  std.foldl(step, parts[1:], { text: parts[0], dot: null }).text;

local end = s.minutes + 'm';

{
  ids:: std.map(id, rules),

  // name is an alert's name, followed by /severity if it has two rules.
  alert(name, figure=null, labels=s.place()):: { rule: find(name), figure: figure, labels: labels + self.rule.labels },

  // At the end these alerts fire, with these figures. Those in earlier fired and resolved.
  fires(name, series, alerts, earlier=[]):: {
    fired:: [id(alert.rule) for alert in alerts],
    spared:: [],
    name: name,
    interval: s.interval,
    input_series: series,
    alert_rule_test: [
      {
        eval_time: end,
        alertname: alertname,
        exp_alerts: [
          { exp_labels: alert.labels, exp_annotations: alert.rule.annotations { description: if 'description' in alert then alert.description else expand(super.description, alert) } }
          for alert in alerts
          if alert.rule.alert == alertname
        ],
      }
      for alertname in std.set([alert.rule.alert for alert in alerts + earlier])
    ],
    promql_expr_test: [{
      eval_time: end,
      expr: 'group without (alertstate) (last_over_time(ALERTS{alertstate="firing"}[1h]))',
      exp_samples: [{ labels: s.selector(alert.labels { alertname: alert.rule.alert }), value: 1 } for alert in alerts + earlier],
    }],
  },

  // A near miss of the alert `spared`. Only the others fire.
  spares(spared, name, series, others=[]):: $.fires(name, series, others) {
    assert !std.member(self.fired, self.spared[0]) : name + ' expects the alert that it spares',
    spared:: [id(find(spared))],
  },

  // No alert is ever pending or firing.
  silent(name, series):: $.fires(name, series, []) {
    promql_expr_test: [{ eval_time: end, expr: 'last_over_time(ALERTS[1h])', exp_samples: [] }],
  },

  // To be added to a test: expr gives these [labels, value] pairs, to four decimals.
  gives(expr, samples, at=end):: {
    promql_expr_test+: [{
      eval_time: at,
      expr: 'round(10000 * (' + expr + '))',
      exp_samples: [{ labels: s.selector(sample[0]), value: std.round(10000 * sample[1]) } for sample in samples],
    }],
  },
  // To be added to a test: the alert fires in every evaluation from that minute on.
  neverResolves(name, from):: $.gives(
    'count_over_time(group(ALERTS{alertname="%s", severity="critical", alertstate="firing"})[%dm30s:1m])' % [name, s.minutes - from],
    [[{}, s.minutes - from + 1]],
  ),
  records(name, series):: { fired:: [], spared:: [], name: name, interval: s.interval, input_series: series, promql_expr_test: [] },
}
