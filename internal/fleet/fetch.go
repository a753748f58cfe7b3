package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// A GPU is free if it was almost never busy for idleFor, and holds little
	// memory. A loaded model that waits for requests is someone's job.
	idleFor        = time.Minute
	freeBusyShare  = 0.01
	freeMemoryUsed = 0.1

	// Clocks are read from the scrapes themselves. Beyond these many GPU-hours that is slow, so an account comes
	// without them. The first is a week of about a thousand GPUs. Jobs are followed step by step, which costs more.
	maxRankedGPUHours   = 200_000
	maxFollowedGPUHours = 6000
)

// Request says what to survey.
type Request struct {
	// End is the end of the range. Zero is now, by the server's clock.
	End      time.Time
	Range    time.Duration
	Selector Selector
	// By is the label that the report will be grouped by, if any.
	By string
	// ClusterLabel tells clusters apart. It must be a plain label name, and is "cluster" if empty.
	ClusterLabel string
	// Free asks which GPUs could be given to a job.
	Free bool
	// Since asks when each problem began.
	Since bool
	// Account asks where the time went, and History also which problems each GPU had.
	Account, History bool

	// endsNow is true once End has been set to the server's now.
	endsNow bool
}

func (r Request) clusterLabel() model.LabelName {
	return model.LabelName(cmp.Or(r.ClusterLabel, "cluster"))
}

// identity is the UUID, which stays the same when the target or the index
// changes. A GPU that is dead from the start has none, and is known by its place.
type identity struct{ cluster, uuid, instance, gpu model.LabelValue }

func (r Request) identify(labels model.Metric) identity {
	id := identity{cluster: labels[r.clusterLabel()], uuid: labels["uuid"]}
	if id.uuid == "" {
		id.instance, id.gpu = labels["instance"], labels["gpu"]
	}
	return id
}

// record is a Usage while its series come in.
type record struct {
	Usage
	// seenAt is when its Labels were scraped, and 0 if they no longer are.
	seenAt                   float64
	up, busyNow, memoryShare *float64
	verdicts, conditions     []scraped
}

func (r *record) describe(labels model.Metric) {
	r.Labels = model.LabelSet(maps.Clone(labels))
	delete(r.Labels, model.MetricNameLabel)
}

// roster is the GPUs of a survey.
type roster map[identity]*record

// Survey reads the fleet. It fails if any answer fails or is partial, because a
// median of some of the GPUs would look like the median of all.
func (c *Client) Survey(ctx context.Context, request Request) (Survey, error) {
	if !request.namesJobs() {
		return c.survey(ctx, request, nil)
	}
	jobs, rest := request.jobFilter()
	rest.Account = true
	survey, err := c.survey(ctx, rest, jobs)
	missing, hasNoJobs := errors.AsType[*noJobsError](err)
	if !hasNoJobs || len(jobs.matchers) == 0 {
		return survey, err
	}
	// Kubernetes gives each target the pod and namespace of the exporter itself.
	survey, err = c.survey(ctx, request, nil)
	if err != nil {
		return Survey{}, missing
	}
	survey.Warnings = append(survey.Warnings, fmt.Sprintf("these are the exporters' own target labels, not those of jobs, because %s", missing))
	return survey, nil
}

// survey covers the whole range, or if jobs is not nil, the time that they held each GPU.
func (c *Client) survey(ctx context.Context, request Request, jobs *jobFilter) (Survey, error) {
	// All queries are for the same instant, so that their answers can be divided.
	request, err := c.fixEnd(ctx, request)
	if err != nil {
		return Survey{}, err
	}
	gpus, err := c.findGPUs(ctx, request)
	if err != nil {
		return Survey{}, err
	}
	survey := Survey{End: request.End, Range: request.Range}
	if err := c.readCoverage(ctx, request, &survey); err != nil {
		return Survey{}, err
	}
	if request.Account && survey.Accounted.Seconds == 0 {
		// Groups of GPUs can still be compared by their clocks.
		if request.By == "" || jobs != nil {
			return Survey{}, c.missingRules(request)
		}
		survey.Warnings = append(survey.Warnings, c.missingRules(request).Error())
		request.Account = false
	}
	if err := c.readState(ctx, request, gpus); err != nil {
		return Survey{}, err
	}
	if jobs != nil {
		err = c.surveyJobs(ctx, request, jobs, gpus, &survey)
	} else {
		err = c.surveyRange(ctx, request, gpus, &survey)
	}
	if err != nil {
		return Survey{}, err
	}
	survey.GPUs = gpus.usages()
	if request.Since {
		err = c.dateConditions(ctx, request, gpus)
	}
	if request.History {
		err = c.readTroubles(ctx, request, gpus)
	}
	return survey, err
}

// fixEnd sets the end of the range to the server's now, unless it was given.
func (c *Client) fixEnd(ctx context.Context, request Request) (Request, error) {
	answer, err := c.vector(ctx, "vector(1)", request.End)
	if err != nil {
		return request, err
	}
	if len(answer) == 0 {
		return request, fmt.Errorf("%s did not answer as Prometheus does: vector(1) has no value", c.name)
	}
	request.endsNow = request.End.IsZero()
	request.End = answer[0].Timestamp.Time().UTC()
	return request, nil
}

// findGPUs returns the selected GPUs that were served in the range, or should have been.
func (c *Client) findGPUs(ctx context.Context, request Request) (roster, error) {
	info := "gpupulse_gpu_info" + request.Selector.String()
	served, err := c.seriesIn(ctx, request, info)
	if err != nil {
		return nil, err
	}
	absent, err := c.absentGPUs(ctx, request)
	if err != nil {
		return nil, err
	}
	gpus := roster{}
	for _, labels := range slices.Concat(absent, served) {
		gpus.add(request, labels)
	}
	if len(gpus) == 0 {
		return nil, fmt.Errorf("%s has no %s %s: check that it scrapes the exporter, and check --selector and --range", c.name, info, request.describe())
	}
	return gpus, nil
}

func (c *Client) readCoverage(ctx context.Context, request Request, survey *Survey) (err error) {
	survey.Scraped, err = c.scrapedCoverage(ctx, request)
	if err != nil || !request.Account {
		return err
	}
	survey.Accounted, err = c.accountedCoverage(ctx, request)
	return err
}

// surveyRange fills in what each GPU did in the whole range, and finds the nodes that serve none.
func (c *Client) surveyRange(ctx context.Context, request Request, gpus roster, survey *Survey) (err error) {
	if request.Account {
		if err := c.readAccounts(ctx, request, gpus); err != nil {
			return err
		}
	}
	survey.NoDriver, err = c.nodesWithoutDriver(ctx, request)
	if err != nil {
		return err
	}
	survey.Silent, err = c.silentNodes(ctx, request, gpus)
	if err != nil || request.History {
		return err
	}
	gpuHours := float64(len(gpus)) * survey.Scraped.Seconds / secondsPerHour
	if request.Account && gpuHours > maxRankedGPUHours {
		survey.leaveOutClocks(gpuHours, maxRankedGPUHours)
		return nil
	}
	histories, err := c.histories(ctx, request, request.asOneStep())
	for _, h := range histories {
		if r := gpus.findOrAdd(request, h.labels); r != nil {
			h.addStep(1, &r.Usage)
		}
	}
	return err
}

// describe names the range, for an error.
func (r Request) describe() string {
	return fmt.Sprintf("in the %s up to %s", model.Duration(r.Range), r.End.Format(time.RFC3339))
}

func (gpus roster) add(request Request, labels model.Metric) *record {
	id := request.identify(labels)
	r := &record{Usage: newUsage()}
	r.Cluster = string(id.cluster)
	r.describe(labels)
	gpus[id] = r
	return r
}

// findOrAdd returns the record of a series' GPU, or nil if that GPU is not selected.
func (gpus roster) findOrAdd(request Request, labels model.Metric) *record {
	r := gpus[request.identify(labels)]
	// If the selector names a model, the answers still hold the series of other models.
	if r == nil && len(request.Selector.withoutInfo()) == len(request.Selector) {
		r = gpus.add(request, labels)
		r.NoInfo = true
	}
	return r
}

// readState fills in how each GPU stands at the end of the range.
func (c *Client) readState(ctx context.Context, request Request, gpus roster) error {
	queries := request.stateQueries()
	answers, err := inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Vector, error) {
		return c.vector(ctx, queries[i].text, request.End)
	})
	if err != nil {
		return err
	}
	for i, answer := range answers {
		for _, sample := range answer {
			r := gpus.findOrAdd(request, sample.Metric)
			if r != nil && finite(float64(sample.Value)) {
				queries[i].fold(r, sample.Metric, float64(sample.Value))
			}
		}
	}
	return nil
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// usages completes the records, and returns them in order of place.
func (gpus roster) usages() []*Usage {
	var usages []*Usage
	for id, r := range gpus {
		// This is left over from a dead GPU that has since come back with its UUID.
		if id.uuid == "" && r.seenAt == 0 && r.ObservedSeconds == 0 && len(r.StateSeconds) == 0 {
			continue
		}
		r.Scraped, r.Up = r.up != nil, r.up != nil && *r.up == 1
		r.Free = r.Up && r.busyNow != nil && *r.busyNow < freeBusyShare && (r.memoryShare == nil || *r.memoryShare < freeMemoryUsed)
		r.Health = currentHealth(r.verdicts, r.conditions)
		usages = append(usages, &r.Usage)
	}
	slices.SortFunc(usages, byPlace)
	return usages
}
