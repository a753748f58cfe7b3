package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// jobLabels returns the labels that name the owner of a process on a GPU.
func jobLabels() []string { return []string{"slurm_job", "pod_uid", "pod", "namespace"} }

func (r Request) namesJobs() bool {
	matchers, _ := r.Selector.split(jobLabels()...)
	return len(matchers) > 0 || slices.Contains(jobLabels(), r.By)
}

// jobFilter says which owners count, and which of them form one job.
type jobFilter struct {
	matchers Selector
	matches  func(model.LabelSet) bool
	// needs lists the labels that an owner must have.
	needs []string
	// by is the label that separates jobs. If it is empty, all selected owners are one job.
	by string
	// pods has the name and namespace of each pod UID.
	pods map[model.LabelValue]model.LabelSet
}

// jobFilter separates what the request says about jobs from the rest.
func (r Request) jobFilter() (*jobFilter, Request) {
	f := &jobFilter{}
	f.matchers, r.Selector = r.Selector.split(jobLabels()...)
	f.matches = f.matchers.compile()
	for _, m := range f.matchers {
		f.needs = append(f.needs, m.label)
	}
	if slices.Contains(jobLabels(), r.By) {
		f.by, f.needs = r.By, append(f.needs, r.By)
	} else if slices.Contains(f.needs, "slurm_job") {
		// A Slurm job is complete by itself, but a Kubernetes job is often many pods.
		f.by = "slurm_job"
	}
	return f, r
}

func (f *jobFilter) needsPods() bool {
	return slices.Contains(f.needs, "pod") || slices.Contains(f.needs, "namespace")
}

func (f *jobFilter) selects(labels model.LabelSet) bool {
	return f.matches(labels) && !slices.ContainsFunc(f.needs, func(name string) bool { return labels[model.LabelName(name)] == "" })
}

// jobKey identifies a job. Job ids, namespaces and pod names repeat across clusters.
type jobKey struct{ cluster, namespace, name string }

// job returns the job of a workload series, or false if the series is not selected.
func (f *jobFilter) job(request Request, workload model.Metric) (jobKey, bool) {
	owner := model.LabelSet{"slurm_job": workload["slurm_job"], "pod_uid": workload["pod_uid"]}.Merge(f.pods[workload["pod_uid"]])
	key := jobKey{cluster: string(workload[request.clusterLabel()]), name: string(owner[model.LabelName(f.by)])}
	switch f.by {
	case "":
		key.name = f.matchers.String()
	case "pod":
		key.namespace = string(owner["namespace"])
	}
	return key, f.selects(owner)
}

// noJobsError says why no selected job was found.
type noJobsError struct {
	cause string
	// targetsMatch is true if the targets have labels of the same names that do match.
	targetsMatch bool
}

func (e *noJobsError) Error() string { return e.cause }

// workloads has one series for each GPU and owner.
func (r Request) workloads(expression string) string {
	return fmt.Sprintf("max by (%s, slurm_job, pod_uid) (%s)", r.gpuLabels(), expression)
}

// findJobs returns the selected jobs that held any of the GPUs in the range, however briefly.
func (c *Client) findJobs(ctx context.Context, request Request, f *jobFilter, gpus roster) (jobs map[jobKey]bool, warnings []string, err error) {
	seen := request.lastInRange(request.series("workload_memory_bytes"))
	workloads, err := c.vector(ctx, request.workloads(seen), request.End)
	if err == nil && f.needsPods() {
		f.pods, err = c.pods(ctx, request, seen)
	}
	if err != nil {
		return nil, nil, err
	}

	jobs = map[jobKey]bool{}
	unnamed := map[model.LabelValue]bool{}
	for _, workload := range workloads {
		if gpus[request.identify(workload.Metric)] == nil {
			continue
		}
		if key, selected := f.job(request, workload.Metric); selected {
			jobs[key] = true
		}
		if uid := workload.Metric["pod_uid"]; f.needsPods() && uid != "" && f.pods[uid] == nil {
			unnamed[uid] = true
		}
	}
	if len(unnamed) > 0 {
		warnings = append(warnings, fmt.Sprintf("left out: %s on GPUs that kube_pod_info does not name (try --by=pod_uid)", words.Count(len(unnamed), "pod")))
	}
	if len(jobs) > 0 {
		return jobs, warnings, nil
	}

	missing := &noJobsError{}
	for _, r := range gpus {
		missing.targetsMatch = missing.targetsMatch || f.selects(r.Labels)
	}
	period := fmt.Sprintf("in the %s up to %s", model.Duration(request.Range), describeEnd(request.End))
	switch {
	case len(workloads) == 0:
		missing.cause = fmt.Sprintf("%s has no gpupulse_workload_memory_bytes %s: jobs need the exporter's --collector.workloads", c.name, period)
	case len(unnamed) > 0 && len(f.pods) == 0:
		missing.cause = fmt.Sprintf("%s has no kube_pod_info for the pods on the GPUs: pod and namespace need kube-state-metrics (or use pod_uid)", c.name)
	default:
		missing.cause = fmt.Sprintf("no process with %s held a GPU %s: check --selector, --range and --time", cmp.Or(f.matchers.String(), "a "+f.by), period)
	}
	return nil, nil, missing
}

// pods asks kube-state-metrics for the pods that have workload series.
func (c *Client) pods(ctx context.Context, request Request, workloads string) (map[model.LabelValue]model.LabelSet, error) {
	answer, err := c.vector(ctx, fmt.Sprintf(
		`max by (uid, namespace, pod, exported_namespace, exported_pod) (%s and on (uid) label_replace(%s, "uid", "$1", "pod_uid", "(.+)"))`,
		request.lastInRange(`kube_pod_info{uid!=""}`), workloads), request.End)
	pods := map[model.LabelValue]model.LabelSet{}
	for _, sample := range answer {
		// Without honor_labels, the plain labels name the pod of kube-state-metrics itself.
		labels := sample.Metric
		pods[labels["uid"]] = model.LabelSet{
			"namespace": cmp.Or(labels["exported_namespace"], labels["namespace"]), "pod": cmp.Or(labels["exported_pod"], labels["pod"]),
		}
	}
	return pods, err
}
