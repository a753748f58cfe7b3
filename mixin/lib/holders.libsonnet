// Who holds each GPU. The scheduler's allocations count first. For a GPU without any, its processes name the holder.
function(config)
  local q = (import 'promql.libsonnet')(config);

  // Without honor_labels, `pod` names the pod that was scraped, and `exported_pod` the pod that the series is about.
  local withTruePodLabels(metric, matchers) = '(%s or %s)' % [
    q.select(metric, matchers + ['pod!="", exported_pod=""']),
    q.copyLabels(q.select(metric, matchers + ['exported_pod!=""']), { [label]: 'exported_' + label for label in ['namespace', 'pod', 'container'] }),
  ];

  {
    // A series for each GPU and container that the kubelet has given it to.
    containers: q.format('group by (%(key)s, namespace, pod, container) %(allocations)s', {
      allocations: withTruePodLabels('gpupulse_allocation_info', [config.gpupulseSelector, 'slurm_job=""']),
    }),
    // A series for each GPU and holder. kube-state-metrics, if it is there, names the pod of a process.
    all: q.format(|||
      (group by (%(key)s, namespace, pod) (%(containers)s) or group by (%(key)s, slurm_job) (%(jobs)s))
      or on (%(key)s) (
        group by (%(key)s, slurm_job, pod_uid) (%(processes)s)
        * on (pod_uid) group_left (namespace, pod) topk by (pod_uid) (1, group by (pod_uid, namespace, pod) (%(pods)s))
        or on (%(key)s, slurm_job, pod_uid) group by (%(key)s, slurm_job, pod_uid) (%(processes)s)
      )
    |||, {
      containers: $.containers,
      jobs: q.raw('allocation_info', 'slurm_job!=""'),
      processes: '%s or %s' % [q.raw('workload_memory_bytes', label + '!=""') for label in ['slurm_job', 'pod_uid']],
      pods: q.copyLabels(withTruePodLabels('kube_pod_info', ['uid!=""']), { pod_uid: 'uid' }),
    }),
  }
