package fleet

import (
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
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

// ledger charges the time and the counters of GPUs to the jobs that hold them.
type ledger struct {
	gpus   roster
	jobs   map[jobKey]*JobUsage
	latest map[identity]latestLoss
	// heldSeconds is the GPU time of all jobs.
	heldSeconds float64
}

// holds says in which steps each job held each GPU.
type holds map[identity]map[jobKey][]bool

// surveyJobs fills in the usage of the GPUs that the jobs held, and removes the other GPUs.
func (c *Client) surveyJobs(ctx context.Context, request Request, filter *jobFilter, gpus roster, survey *Survey) error {
	book, err := c.bookJobs(ctx, request, filter, gpus)
	if err != nil {
		return err
	}
	survey.Jobs = slices.Collect(maps.Values(book.jobs))
	survey.Warnings, err = c.blindSources(ctx, request)
	if err != nil {
		return err
	}
	if gpuHours := book.heldSeconds / secondsPerHour; gpuHours > maxFollowedGPUHours {
		survey.leaveOutClocks(gpuHours, maxFollowedGPUHours)
		return nil
	}
	return c.followJobs(ctx, request, filter, book)
}

// followJobs adds the clocks of each GPU, step by step, to the jobs that held it.
func (c *Client) followJobs(ctx context.Context, request Request, filter *jobFilter, book *ledger) error {
	step := min(request.step(), maxJobStep)
	length := step * time.Duration(min(max(gpuStepsPerSlice/len(book.gpus), 1), maxSliceSteps))
	end := request.End
	if request.endsNow {
		// A scrape that arrived between two queries would be in only some of the counters.
		end = end.Add(-step)
	}
	for start := end.Add(-request.Range.Truncate(step)); start.Before(end); start = start.Add(length) {
		slice := v1.Range{Start: start, End: start.Add(min(length, end.Sub(start))), Step: step}
		held, nodes, err := c.holds(ctx, request, filter, book, slice)
		if err != nil {
			return err
		}
		if len(held) == 0 {
			continue
		}
		histories, err := c.histories(ctx, request.onNodes(nodes), slice)
		if err != nil {
			return err
		}
		for i := 1; i <= stepsIn(slice); i++ {
			book.charge(held, histories, i, start.Add(time.Duration(i)*step))
		}
	}
	return nil
}

// holds reads when the jobs of the ledger held their GPUs, and returns the instances of those GPUs too.
func (c *Client) holds(ctx context.Context, request Request, filter *jobFilter, book *ledger, over v1.Range) (holds, []string, error) {
	holders := markHeld(fmt.Sprintf("timestamp(%s%s)", holderSeries, request.recordedSelector(filter)))
	answer, err := c.matrix(ctx, fmt.Sprintf("max by (%s, %s) (%s)", request.gpuLabels(), filter.labels(), holders), over)
	type hold struct {
		gpu identity
		job jobKey
	}
	sightings := map[hold][]model.SamplePair{}
	nodes := map[string]bool{}
	for _, series := range answer {
		id := request.identify(series.Metric)
		key := filter.job(request, series.Metric)
		if key.isRest() || !book.has(key, id) {
			continue
		}
		nodes[string(series.Metric["instance"])] = true
		// A GPU has several series if its target or its index changes.
		sightings[hold{id, key}] = append(sightings[hold{id, key}], series.Values...)
	}
	held := holds{}
	for hold, values := range sightings {
		if held[hold.gpu] == nil {
			held[hold.gpu] = map[jobKey][]bool{}
		}
		held[hold.gpu][hold.job] = heldSteps(newPoints(values, over), over)
	}
	return held, slices.Sorted(maps.Keys(nodes)), err
}

// heldSteps marks the steps that lie between two sightings of a job, so that it is not charged for the one before
// or after it. seenAt has the time of the latest sighting, which stays until the rules run again.
func heldSteps(seenAt points, over v1.Range) []bool {
	held := make([]bool, len(seenAt))
	lastSeen := math.Inf(1)
	for step := len(seenAt) - 1; step > 0; step-- {
		if !seenAt.has(step) {
			lastSeen = seenAt[step-1]
			continue
		}
		end := float64(over.Start.Add(time.Duration(step)*over.Step).UnixMilli()) / 1000
		held[step] = seenAt.has(step-1) && end <= lastSeen
	}
	return held
}

// onNodes narrows a request, so that one job on a large fleet costs little to read.
func (r Request) onNodes(instances []string) Request {
	// The recorded series have no instance if the mixin names nodes by another label.
	if len(instances) <= maxNamedNodes && !slices.Contains(instances, "") {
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
				h.addStep(step, l.open(key, gpu))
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

func (l *ledger) has(key jobKey, id identity) bool {
	return l.jobs[key] != nil && l.gpus[id] != nil && l.jobs[key].Held[&l.gpus[id].Usage] != nil
}

// open returns a job's usage of a GPU.
func (l *ledger) open(key jobKey, gpu *Usage) *Usage {
	if l.jobs[key] == nil {
		l.jobs[key] = &JobUsage{jobKey: key, Held: map[*Usage]*Usage{}}
	}
	held := l.jobs[key].Held
	if held[gpu] == nil {
		held[gpu] = new(newUsage())
	}
	return held[gpu]
}
