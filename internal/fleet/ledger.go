package fleet

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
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
	key jobKey
	// Held is each GPU's usage while the job held it, by the GPU's entry in Survey.GPUs.
	Held map[*Usage]*Usage
	// SynchronousLostSeconds is the clock lost if, at each step, every GPU had
	// lost as much as the job's slowest.
	SynchronousLostSeconds float64
}

// latestLoss is the share of time that a GPU lost between its latest two scrapes.
type latestLoss struct {
	share float64
	at    time.Time
}

// ledger charges the time and the counters of GPUs to the jobs that hold them.
type ledger struct {
	gpus   roster
	jobs   map[jobKey]*JobUsage
	latest map[identity]latestLoss
	// heldSeconds is the GPU time of all jobs.
	heldSeconds float64
}

// heldInSteps says in which steps each job held each GPU.
type heldInSteps map[identity]map[jobKey][]bool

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
	stepsPerSlice := min(max(gpuStepsPerSlice/len(book.gpus), 1), maxSliceSteps)
	length := step * time.Duration(stepsPerSlice)
	end := request.End
	if request.endsNow {
		// A scrape that arrived between two queries would be in only some of the counters.
		end = end.Add(-step)
	}
	for start := end.Add(-request.Range.Truncate(step)); start.Before(end); start = start.Add(length) {
		slice := v1.Range{Start: start, End: start.Add(min(length, end.Sub(start))), Step: step}
		held, instances, err := c.readHolds(ctx, request, filter, book, slice)
		if err != nil {
			return err
		}
		if len(held) == 0 {
			continue
		}
		stepsByGPU, err := c.readSteps(ctx, request.onNodes(instances), slice)
		if err != nil {
			return err
		}
		for i := 1; i <= stepsIn(slice); i++ {
			book.charge(held, stepsByGPU, i, start.Add(time.Duration(i)*step))
		}
	}
	return nil
}

// readHolds reads when the jobs of the ledger held their GPUs, and returns the instances of those GPUs too.
func (c *Client) readHolds(ctx context.Context, request Request, filter *jobFilter, book *ledger, over v1.Range) (heldInSteps, []string, error) {
	holders := markHeld(fmt.Sprintf("timestamp(%s%s)", holderSeries, request.recordedSelector(filter)))
	answer, err := c.matrix(ctx, fmt.Sprintf("max by (%s, %s) (%s)", request.gpuLabels(), filter.labels(), holders), over)
	if err != nil {
		return nil, nil, err
	}
	type hold struct {
		gpu identity
		job jobKey
	}
	sightings := map[hold][]model.SamplePair{}
	instances := map[string]bool{}
	for _, series := range answer {
		found := hold{gpu: request.identify(series.Metric), job: filter.job(request, series.Metric)}
		if found.job.isRest() || !book.has(found.job, found.gpu) {
			continue
		}
		instances[string(series.Metric["instance"])] = true
		// A GPU has several series if its target or its index changes.
		sightings[found] = append(sightings[found], series.Values...)
	}
	held := heldInSteps{}
	for found, values := range sightings {
		if held[found.gpu] == nil {
			held[found.gpu] = map[jobKey][]bool{}
		}
		held[found.gpu][found.job] = heldSteps(newPoints(values, over), over)
	}
	return held, slices.Sorted(maps.Keys(instances)), nil
}

// heldSteps marks the steps that lie between two sightings of a job, so that the job is not charged for the job before
// or after it. At each point, seenAt has the time of the latest sighting. That value lingers until the rules run again,
// so the steps are walked backwards, to know the job's last sighting before each of them.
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
	if len(instances) > maxNamedNodes || slices.Contains(instances, "") {
		return r
	}
	r.Selector = r.Selector.and("instance", "=~", literalPattern(instances))
	return r
}

// charge adds one step, which ends at the time end, to the GPUs and their jobs.
func (l *ledger) charge(held heldInSteps, stepsByGPU map[identity]*gpuSteps, step int, end time.Time) {
	gpuSeconds := map[jobKey]float64{}
	worstLostShare := map[jobKey]float64{}
	for id, jobs := range held {
		steps := stepsByGPU[id]
		if steps == nil {
			continue
		}
		inStep := newUsage()
		steps.addStep(step, inStep)
		lostShare := l.updateLostShare(id, inStep, end)

		gpu := l.gpus[id].usage
		isCharged := false
		for key, heldIn := range jobs {
			if !heldIn[step] {
				continue
			}
			worstLostShare[key] = max(worstLostShare[key], lostShare)
			if inStep.ObservedSeconds > 0 {
				gpuSeconds[key] += inStep.ObservedSeconds
				steps.addStep(step, l.usageOf(key, gpu))
				isCharged = true
			}
		}
		// The GPU's own usage gets the step once, however many jobs share the GPU.
		if isCharged {
			steps.addStep(step, gpu)
		}
	}
	for key, seconds := range gpuSeconds {
		l.jobs[key].SynchronousLostSeconds += seconds * worstLostShare[key]
	}
}

// updateLostShare returns the share of time that a GPU is losing. Nodes are scraped at different times, so a short
// step may have no scrape of this GPU. The GPU then keeps the share of its latest scrape.
func (l *ledger) updateLostShare(id identity, inStep *Usage, end time.Time) float64 {
	if inStep.ObservedSeconds > 0 {
		l.latest[id] = latestLoss{share: inStep.lostShareOfTime(), at: end}
	} else if end.Sub(l.latest[id].at) > maxScrapeInterval {
		delete(l.latest, id)
	}
	return l.latest[id].share
}

// has is true if the time account has charged the job for the GPU.
func (l *ledger) has(key jobKey, id identity) bool {
	job := l.jobs[key]
	gpu := l.gpus[id]
	return job != nil && gpu != nil && job.Held[gpu.usage] != nil
}

// usageOf returns a job's usage of a GPU, and adds an empty one if there is none.
func (l *ledger) usageOf(key jobKey, gpu *Usage) *Usage {
	if l.jobs[key] == nil {
		l.jobs[key] = &JobUsage{key: key, Held: map[*Usage]*Usage{}}
	}
	held := l.jobs[key].Held
	if held[gpu] == nil {
		held[gpu] = newUsage()
	}
	return held[gpu]
}
