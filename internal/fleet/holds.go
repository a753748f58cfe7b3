package fleet

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	// maxJobStep keeps short jobs visible in a long range.
	maxJobStep = time.Minute
	// A long range is read in slices of about this many steps times GPUs. That
	// bounds the size of each answer, and the memory of both server and command.
	gpuStepsPerSlice = 130_000
	maxSliceSteps    = 1440
	// maxNamedNodes is the most nodes that a query lists in order to read less.
	maxNamedNodes = 64
	// maxScrapeInterval is how long a GPU's latest rate of loss is assumed to last.
	maxScrapeInterval = 2 * time.Minute
)

// JobUsage is what a job did on the GPUs that it held.
type JobUsage struct {
	jobKey
	// Held is each GPU's usage while the job held it, by the GPU's entry in Survey.GPUs.
	Held map[*Usage]*Usage
	// SynchronousLostSeconds is the clock lost if, at each step, every GPU had
	// lost as much as the job's slowest.
	SynchronousLostSeconds float64
}

// latestLoss is the share of time that a GPU lost between its latest two scrapes.
type latestLoss struct {
	lostShare float64
	at        time.Time
}

// ledger charges the counters of GPUs to the jobs that hold them, step by step.
type ledger struct {
	gpus   roster
	jobs   map[jobKey]*JobUsage
	latest map[identity]latestLoss
}

// holds says in which steps each job held each GPU.
type holds map[identity]map[jobKey][]bool

// surveyJobs fills in the usage of the GPUs that the jobs held, and removes the other GPUs.
func (c *Client) surveyJobs(ctx context.Context, request Request, f *jobFilter, gpus roster) ([]*JobUsage, []string, error) {
	found, warnings, err := c.findJobs(ctx, request, f, gpus)
	if err != nil {
		return nil, nil, err
	}
	l := &ledger{gpus: gpus, jobs: map[jobKey]*JobUsage{}, latest: map[identity]latestLoss{}}
	step := min(request.step(), maxJobStep)
	length := step * time.Duration(min(max(gpuStepsPerSlice/len(gpus), 1), maxSliceSteps))
	end := request.End
	if request.endsNow {
		// A scrape that arrived between two queries would be in only some of the counters.
		end = end.Add(-step)
	}
	for start := end.Add(-request.Range.Truncate(step)); start.Before(end); start = start.Add(length) {
		slice := v1.Range{Start: start, End: start.Add(min(length, end.Sub(start))), Step: step}
		held, nodes, err := c.holds(ctx, request, f, gpus, slice)
		if err != nil {
			return nil, nil, err
		}
		if len(held) == 0 {
			continue
		}
		histories, err := c.histories(ctx, request.onNodes(nodes), slice)
		if err != nil {
			return nil, nil, err
		}
		for i := 1; i <= stepsIn(slice); i++ {
			l.charge(held, histories, i, start.Add(time.Duration(i)*step))
		}
	}

	if brief := len(found) - len(l.jobs); brief > 0 {
		text := fmt.Sprintf("%s held GPUs too briefly to be measured in steps of %s (a job must span two scrapes; a shorter --range has finer steps)",
			words.Count(brief, "job"), model.Duration(step))
		if len(l.jobs) == 0 {
			return nil, nil, fmt.Errorf("nothing to report: %s", text)
		}
		warnings = append(warnings, "left out: "+text)
	}
	maps.DeleteFunc(gpus, func(_ identity, r *record) bool { return r.ObservedSeconds == 0 })
	return slices.Collect(maps.Values(l.jobs)), warnings, nil
}

// holds reads who held the GPUs, and returns the instances of those GPUs too. A
// step counts only if the job is there at both of its ends, so that a job is
// not charged for the one before it.
func (c *Client) holds(ctx context.Context, request Request, f *jobFilter, gpus roster, over v1.Range) (holds, []string, error) {
	exported, _ := f.matchers.split("slurm_job", "pod_uid")
	request.Selector = slices.Concat(request.Selector, exported)
	answer, err := c.matrix(ctx, request.workloads(request.series("workload_memory_bytes")), over)
	held, nodes := holds{}, map[string]bool{}
	for _, series := range answer {
		id := request.identify(series.Metric)
		key, selected := f.job(request, series.Metric)
		if !selected || gpus[id] == nil {
			continue
		}
		nodes[string(series.Metric["instance"])] = true
		present := newPoints(series.Values, over)
		if held[id] == nil {
			held[id] = map[jobKey][]bool{}
		}
		if held[id][key] == nil {
			held[id][key] = make([]bool, len(present))
		}
		for step := 1; step < len(present); step++ {
			held[id][key][step] = held[id][key][step] || present.has(step-1) && present.has(step)
		}
	}
	return held, slices.Sorted(maps.Keys(nodes)), err
}

// onNodes narrows a request, so that one job on a large fleet costs little to read.
func (r Request) onNodes(instances []string) Request {
	if len(instances) <= maxNamedNodes {
		quoted := make([]string, len(instances))
		for i, instance := range instances {
			quoted[i] = regexp.QuoteMeta(instance)
		}
		r.Selector = r.Selector.and("instance", "=~", strings.Join(quoted, "|"))
	}
	return r
}

// charge adds one step, which ends at the time now, to the GPUs and their jobs.
func (l *ledger) charge(held holds, histories map[identity]*history, step int, now time.Time) {
	type share struct{ gpuSeconds, worstLostShare float64 }
	shares := map[jobKey]share{}
	for id, jobs := range held {
		h, inStep := histories[id], newUsage()
		if h == nil {
			continue
		}
		h.addStep(step, &inStep)
		// Nodes are scraped at different times, so a step may have news of only some of them.
		observed := inStep.ObservedSeconds
		if observed > 0 {
			l.latest[id] = latestLoss{inStep.lostShareOfTime(), now}
		} else if now.Sub(l.latest[id].at) > maxScrapeInterval {
			delete(l.latest, id)
		}

		gpu, anyJob := &l.gpus[id].Usage, false
		for key, heldIn := range jobs {
			if !heldIn[step] {
				continue
			}
			shares[key] = share{shares[key].gpuSeconds + observed, max(shares[key].worstLostShare, l.latest[id].lostShare)}
			if observed > 0 {
				h.addStep(step, l.account(key, gpu))
				anyJob = true
			}
		}
		if anyJob {
			h.addStep(step, gpu)
		}
	}
	for key, s := range shares {
		if s.gpuSeconds > 0 {
			l.jobs[key].SynchronousLostSeconds += s.gpuSeconds * s.worstLostShare
		}
	}
}

// account returns a job's usage of a GPU.
func (l *ledger) account(key jobKey, gpu *Usage) *Usage {
	if l.jobs[key] == nil {
		l.jobs[key] = &JobUsage{jobKey: key, Held: map[*Usage]*Usage{}}
	}
	held := l.jobs[key].Held
	if held[gpu] == nil {
		held[gpu] = new(newUsage())
	}
	return held[gpu]
}
