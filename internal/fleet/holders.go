package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// These rows complete an account by jobs.
const (
	// nobody has the time in which no one held the GPU.
	nobody = "(nobody)"
	// unnamed has the time of holders without the label, such as Slurm jobs in an account by namespace.
	unnamed = "(unnamed)"
)

// heldLabel is not empty in a booking that has any holder.
const heldLabel = "held"

// jobLabels returns the labels that name the holder of a GPU.
func jobLabels() []string { return []string{"slurm_job", "pod_uid", "pod", "namespace"} }

// markHeld adds heldLabel, so that the holder's other labels can be summed away.
func markHeld(expression string) string {
	joined := fmt.Sprintf(`label_join(%s, %q, "", "%s")`, expression, heldLabel, strings.Join(jobLabels(), `", "`))
	return fmt.Sprintf(`label_replace(%s, %[2]q, "yes", %[2]q, ".+")`, joined, heldLabel)
}

func (r Request) namesJobs() bool {
	return r.Selector.namesAny(jobLabels()...) || slices.Contains(jobLabels(), r.By)
}

// jobFilter says which holders count, and which of them form one job.
type jobFilter struct {
	// matchers select the holders. If there are none, all time counts, also that which nobody held.
	matchers Selector
	// by is the label that separates jobs. If it is empty, all selected holders are one job.
	by string
}

// jobFilter separates what the request says about jobs from the rest.
func (r Request) jobFilter() (*jobFilter, Request) {
	filter := &jobFilter{}
	filter.matchers, r.Selector = r.Selector.split(jobLabels()...)
	if filter.matchers.namesAny("slurm_job") {
		// A Slurm job is complete by itself, but a Kubernetes job is often many pods.
		filter.by = "slurm_job"
	}
	if slices.Contains(jobLabels(), r.By) {
		filter.by = r.By
	}
	return filter, r
}

// labels lists the labels that a query must keep for jobFilter.job.
func (f *jobFilter) labels() string {
	switch f.by {
	case "":
		return heldLabel
	case "pod":
		return heldLabel + ", namespace, pod"
	default:
		return heldLabel + ", " + f.by
	}
}

// jobKey identifies a job. Job ids, namespaces and pod names repeat across clusters.
type jobKey struct{ cluster, namespace, name string }

// isRest is true for the rows (nobody) and (unnamed), which have the rest of the time.
func (k jobKey) isRest() bool { return k.name == nobody || k.name == unnamed }

// job returns the row of a recorded series that has passed markHeld.
func (f *jobFilter) job(request Request, labels model.Metric) jobKey {
	key := jobKey{cluster: string(labels[request.clusterLabel()])}
	switch {
	case labels[heldLabel] == "":
		key.name = nobody
	case f.by == "":
		key.name = f.matchers.String()
	default:
		key.name = cmp.Or(string(labels[model.LabelName(f.by)]), unnamed)
		if f.by == "pod" {
			key.namespace = string(labels["namespace"])
		}
	}
	return key
}

// noJobsError says why no selected job was found.
type noJobsError struct{ cause string }

func (e *noJobsError) Error() string { return e.cause }

// bookJobs charges the time account to the jobs and their GPUs, and removes the other GPUs from the roster.
func (c *Client) bookJobs(ctx context.Context, request Request, filter *jobFilter, gpus roster) (*ledger, error) {
	bookings, err := c.readBookings(ctx, request, filter, gpus)
	if err != nil {
		return nil, err
	}
	book := &ledger{gpus: gpus, jobs: map[jobKey]*JobUsage{}, latest: map[identity]latestLoss{}}
	for _, booking := range bookings {
		key := filter.job(request, booking.labels)
		if key.isRest() && len(filter.matchers) > 0 {
			continue
		}
		book.usageOf(key, booking.gpu).StateSeconds[booking.state] += booking.seconds
		booking.gpu.StateSeconds[booking.state] += booking.seconds
		if !key.isRest() {
			book.heldSeconds += booking.seconds
		}
	}
	if book.heldSeconds == 0 {
		return nil, &noJobsError{fmt.Sprintf("nothing with %s held a GPU for a minute %s: check --selector, --range and --time. "+
			"The exporter finds holders with --kubelet.socket, --slurm.job-dir or --collector.workloads",
			cmp.Or(filter.matchers.String(), "a "+filter.by), request.describe())}
	}
	maps.DeleteFunc(gpus, func(_ identity, gpu *record) bool { return len(gpu.usage.StateSeconds) == 0 })
	return book, nil
}

// blindSources warns of nodes that could not tell who held their GPUs, at the end of the range or for a part of it.
func (c *Client) blindSources(ctx context.Context, request Request) ([]string, error) {
	blind := fmt.Sprintf("gpupulse_allocation_source_up%[1]s == 0 or gpupulse_allocations_unmapped%[1]s > 0", request.nodeSelector())
	// A single step is not enough, because each exporter is blind for a moment when it starts.
	inRange := fmt.Sprintf("count_over_time((%s)[%s:%s]) > 1", blind, model.Duration(request.Range), model.Duration(request.step()))
	nodes, err := c.nodesWhere(ctx, request, blind+" or "+inRange)
	if len(nodes) == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("not all holders are known on %s, so their time may count for %s", words.Count(len(nodes), "node"), nobody)}, nil
}
