package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Clocks are read from the scrapes themselves, which is slow for many GPU-hours. Beyond these limits, an account
// comes without clocks.
const (
	// maxRankedGPUHours is a week of about a thousand GPUs.
	maxRankedGPUHours = 200_000
	// maxFollowedGPUHours is lower, because jobs are followed step by step.
	maxFollowedGPUHours = 6000
)

// Survey reads the fleet. It fails if any answer fails or is partial, because a
// median of some of the GPUs would look like the median of all.
func (c *Client) Survey(ctx context.Context, request Request) (Survey, error) {
	if !request.namesJobs() {
		return c.survey(ctx, request, nil)
	}
	jobs, rest := request.jobFilter()
	rest.Account = true
	survey, err := c.survey(ctx, rest, jobs)
	noJobs, hasNoJobs := errors.AsType[*noJobsError](err)
	if !hasNoJobs || len(jobs.matchers) == 0 {
		return survey, err
	}
	// Kubernetes gives each target the pod and namespace of the exporter itself, and the selector may mean those.
	survey, err = c.survey(ctx, request, nil)
	if err != nil {
		return Survey{}, noJobs
	}
	survey.Warnings = append(survey.Warnings, fmt.Sprintf("these are the exporters' own target labels, not those of jobs, because %s", noJobs))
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
		// Without an account, only groups of GPUs can still be compared, by their clocks.
		groupsGPUs := request.By != "" && jobs == nil
		if !groupsGPUs {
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
		if err := c.dateConditions(ctx, request, gpus); err != nil {
			return Survey{}, err
		}
	}
	if request.History {
		if err := c.readPastProblems(ctx, request, gpus); err != nil {
			return Survey{}, err
		}
	}
	return survey, nil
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
		return nil, fmt.Errorf("%s has no %s %s: check that it scrapes the exporter, and check --selector and --range",
			c.name, info, request.describe())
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
	if err != nil {
		return err
	}
	if request.History {
		return nil // a history shows no clocks
	}
	gpuHours := float64(len(gpus)) * survey.Scraped.Seconds / secondsPerHour
	if request.Account && gpuHours > maxRankedGPUHours {
		survey.leaveOutClocks(gpuHours, maxRankedGPUHours)
		return nil
	}
	stepsByGPU, err := c.readSteps(ctx, request, request.asOneStep())
	if err != nil {
		return err
	}
	for _, steps := range stepsByGPU {
		if gpu := gpus.findOrAdd(request, steps.labels); gpu != nil {
			steps.addStep(1, gpu.usage)
		}
	}
	return nil
}
