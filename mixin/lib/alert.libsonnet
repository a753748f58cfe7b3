// Builds an alerting rule. promql.format fills in its expression, with `more`, and its description, with `words`.
// `pending` is how long the alert waits before it fires, or null. The description is `finding` followed by `action`.
// `conditions` are the names that `check` has for the same problem.
function(config)
  local q = (import 'promql.libsonnet')(config);
  local label(name) = '{{ $labels.%s }}' % name;
  local words = {
    theNode: label(config.nodeLabel),
    theRack: label(config.rackLabel),
    theGPU: 'GPU %s of %s{{ with $labels.serial }} (serial {{ . }}){{ end }}' % [label('gpu'), self.theNode],
    // This is empty where the value is 0.
    cost: '{{ with $value }} Faults took {{ . | humanizePercentage }} of its work in the last 5 minutes.{{ end }}',
    percent: '{{ $value | humanizePercentage }}',
    number: '{{ $value | printf "%.0f" }}',
  };

  function(name, severity, pending, expr, summary, finding, action, more={}, conditions=[]) {
    alert: name,
    expr: q.format(expr, more),
    [if pending != null then 'for']: pending,
    labels: { severity: severity },
    annotations: {
      summary: summary,
      description: q.format(finding + ' ' + action, words),
      runbook_url: config.runbookURLPattern % std.asciiLower(name),
      [if conditions != [] then 'conditions']: std.join(',', conditions),
    },
  }
