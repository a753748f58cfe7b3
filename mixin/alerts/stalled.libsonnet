// A job that hangs is one alert, however many nodes it has. A GPU without a known holder has an alert of its own.
function(config)
  local q = (import '../lib/promql.libsonnet')(config);
  local reported = (import '../lib/reported.libsonnet')(config);
  local jobLabels = [label for label in [q.fleet, 'slurm_job', 'namespace', 'pod_group'] if label != ''];

  // A Go template that names the ranks on the smaller side: those that did not stall, or the few that did.
  // Its last query is: up to three of $others if they are not more than $stalled, and otherwise of $stalled.
  local ranksThatDiffer = std.strReplace(|||
    {{ $job := printf `gpu_holder:gpupulse_holder:present{%(matchers)s}` %(values)s }}
    {{ $stalled := printf `(%%s and on (%(key)s) %(stalled)s)` $job }}
    {{ $others := printf `(%%s unless on (%(key)s) %(stalled)s)` $job }}
    {{ range printf `topk(3, %%[2]s and on () count(%%[2]s) <= count(%%[1]s) or %%[1]s and on () count(%%[1]s) < count(%%[2]s))` $stalled $others | query }}
     GPU {{ .Labels.gpu }} of {{ .Labels.%(nodeLabel)s }} differs from the rest of the job.{{ end }}
  ||| % {
    matchers: q.list([label + '=%q' for label in jobLabels]),
    values: std.join(' ', ['$labels.' + label for label in jobLabels]),
    key: q.key,
    stalled: q.condition(['stalled'], notice=true),
    nodeLabel: config.nodeLabel,
  }, '\n', '');
  local job = '{{ with $labels.slurm_job }}Slurm job {{ . }}{{ else }}{{ $labels.namespace }}/{{ $labels.pod_group }}{{ end }}';

  [
    reported(
      ['stalled'],
      'GPUStalled',
      'warning',
      '10m',
      grade=|||
        count by (%(job)s) (%(held)s and on (%(key)s) %(holds)s)
        or %(holds)s unless on (%(key)s) %(held)s
      |||,
      more={
        job: q.list(jobLabels),
        held: '(gpu_holder:gpupulse_holder:present{slurm_job!=""} or gpu_holder:gpupulse_holder:present{pod!=""})',
      },
      summary='The job on a GPU seems to hang.',
      finding='{{ if $labels.gpu }}%(theGPU)s is fully utilised, but draws little power and moves no data.'
              + '{{ else }}' + job + ' seems to hang on %(number)s of its GPUs.' + std.strReplace(ranksThatDiffer, '%', '%%') + '{{ end }}',
      action='See whether the job still makes progress.',
      notice=true,
    ),
  ]
