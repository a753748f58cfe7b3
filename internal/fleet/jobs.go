package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Job is what a job, a pod or a namespace lost while it held its GPUs.
type Job struct {
	// Name is the value of the job label, or the selector if all that it selects is one job.
	Name    string `json:"group"`
	Cluster string `json:"cluster,omitempty"`
	// Namespace is set for a pod.
	Namespace string `json:"namespace,omitempty"`
	// Count is the number of GPUs, and Hours the sum of the time that it held them.
	Count int     `json:"count"`
	Hours float64 `json:"gpu_hours"`
	// LostHours is the sum of its GPUs' clock lost. SynchronousLostHours is the loss
	// if all of them always wait for the slowest. Both are nil if no GPU reports a loss.
	LostHours            *float64           `json:"lost_gpu_hours,omitempty"`
	SynchronousLostHours *float64           `json:"synchronous_lost_gpu_hours,omitempty"`
	LostHoursByCause     map[string]float64 `json:"lost_gpu_hours_by_cause,omitempty"`
	// NoClock counts the GPUs that were busy, but whose clock could not be read for most of that time.
	NoClock int `json:"no_clock"`
	// Slowest is nil if no GPU lost clock.
	Slowest *Straggler `json:"slowest,omitempty"`
	Account
	// Stall is set if the job stalled, and some of its GPUs differ.
	Stall *Stall `json:"stall,omitempty"`

	lostSeconds float64
	// isRest marks the row of the time that no job has.
	isRest bool
}

// Stall names the GPU that differs from the rest of a job that hangs. The others usually wait for that one.
type Stall struct {
	Place
	// State is what it mostly did instead of working, and Count how many GPUs differ like it.
	State string `json:"state"`
	Count int    `json:"count"`
}

// stallOf divides a job's GPUs into those that stalled and those that did not, and names one of the fewer.
func stallOf(u *JobUsage, gpus map[*Usage]*GPU) *Stall {
	seconds := func(gpu *Usage) float64 { return u.Held[gpu].StateSeconds[diagnosis.StateStalled.String()] }
	all := slices.SortedFunc(maps.Keys(u.Held), byPlace)
	longest := seconds(slices.MaxFunc(all, func(a, b *Usage) int { return cmp.Compare(seconds(a), seconds(b)) }))
	stalled := slices.DeleteFunc(slices.Clone(all), func(gpu *Usage) bool { return seconds(gpu) < longest/2 })
	differing := slices.DeleteFunc(all, func(gpu *Usage) bool { return seconds(gpu) >= longest/2 })
	if len(stalled) < len(differing) {
		differing = stalled
	}
	if len(differing) == 0 {
		return nil
	}
	state := cmp.Or(accountOf([]*Usage{u.Held[differing[0]]}, 0).Mostly, diagnosis.StateWorking.String())
	return &Stall{Place: gpus[differing[0]].Place, State: state, Count: len(differing)}
}

// Straggler is the GPU of a job that lost the most clock.
type Straggler struct {
	Place
	// Cause is the largest in ClockLost.
	Cause     string             `json:"cause"`
	MHz       *float64           `json:"busy_mhz"`
	ClockLost map[string]float64 `json:"clock_lost_share"`
	// JobMHz is the median busy clock of the job's GPUs.
	JobMHz *float64 `json:"job_median_mhz"`
	// Health is as of the end of the range, when the job may have ended.
	Health
}

// byJob is true if the report's groups are jobs.
func (r *Report) byJob() bool { return len(r.Jobs) > 0 && slices.Contains(jobLabels(), r.By) }

func summarizeJobs(survey Survey, gpus []*GPU, price float64) []*Job {
	byUsage := map[*Usage]*GPU{}
	for _, g := range gpus {
		byUsage[g.usage] = g
	}
	var jobs, rest []*Job
	for _, usage := range survey.Jobs {
		j := &Job{Name: usage.name, Cluster: usage.cluster, Namespace: usage.namespace, Count: len(usage.Held)}
		j.Account = accountOf(slices.Collect(maps.Values(usage.Held)), price)
		j.Hours = hours(j.total())
		if usage.isRest() {
			j.isRest = true
			rest = append(rest, j)
			continue
		}
		j.Stall = stallOf(usage, byUsage)
		if !survey.NoClocks {
			j.addClocks(usage, byUsage)
		}
		jobs = append(jobs, j)
	}
	slices.SortFunc(jobs, func(a, b *Job) int {
		return cmp.Or(slowestFirst(a.Wasted, b.Wasted), cmp.Compare(b.lostSeconds, a.lostSeconds), cmp.Compare(a.fullName(), b.fullName()))
	})
	slices.SortFunc(rest, func(a, b *Job) int { return cmp.Compare(a.fullName(), b.fullName()) })
	return append(jobs, rest...)
}

func hours(seconds float64) float64 { return round(seconds/secondsPerHour, hourPlaces) }

// addClocks says what the job lost to low clocks, and on which GPU.
func (j *Job) addClocks(u *JobUsage, gpus map[*Usage]*GPU) {
	var mostLost float64
	var mhz []float64
	byCause := map[string]float64{}
	for _, gpu := range slices.SortedFunc(maps.Keys(u.Held), byPlace) {
		held, lost := u.Held[gpu], 0.0
		if held.BusySeconds == nil || held.ClockSeconds < *held.BusySeconds/2 || held.BusyCycles == nil {
			j.NoClock++
		}
		if held.busyMHz() == 0 {
			continue
		}
		mhz = append(mhz, held.busyMHz())
		for cause, seconds := range held.LostSeconds {
			byCause[cause] += seconds
			lost += seconds
		}
		j.lostSeconds += lost
		shares := held.lostShares()
		if causes := costlyCauses(shares); len(causes) > 0 && lost > mostLost {
			mostLost = lost
			j.Slowest = &Straggler{Place: gpus[gpu].Place, Health: gpus[gpu].Health, Cause: causes[0], MHz: new(round(held.busyMHz(), unitPlaces)), ClockLost: shares}
		}
	}

	if j.Slowest != nil {
		_, median, _ := quartiles(mhz)
		j.Slowest.JobMHz = new(round(median, unitPlaces))
	}
	// A job that was never busy lost nothing, but one whose clocks are not known has no figure.
	if len(byCause) > 0 || len(mhz) == 0 && j.NoClock == 0 {
		j.LostHours, j.SynchronousLostHours = new(hours(j.lostSeconds)), new(hours(u.SynchronousLostSeconds))
		j.LostHoursByCause = map[string]float64{}
		for cause, seconds := range byCause {
			if hours(seconds) > 0 {
				j.LostHoursByCause[cause] = hours(seconds)
			}
		}
	}
}

func (j *Job) fullName() string { return qualified(j.Cluster, qualified(j.Namespace, j.Name)) }

func (r *Report) writeJobs(out *bytes.Buffer) {
	fmt.Fprintf(out, "GPU-hours of clock lost in %s. LOST is the sum over the GPUs.\n"+
		"IF SYNCHRONOUS is the loss if all of them wait for the slowest.\n", r.period(r.Scraped))
	heading := "JOB"
	if r.byJob() {
		heading = strings.ToUpper(r.By)
	}
	rows := [][]string{{heading, "GPUS", "HELD", "LOST", "IF SYNCHRONOUS", "SLOWEST GPU", "ITS MHZ", "MEDIAN MHZ", "ITS CLOCK LOST", "PEAK FLOP/S", "IN A STALL, DIFFERS"}}
	for _, j := range r.Jobs {
		if j.isRest {
			continue
		}
		count, slowest, s := strconv.Itoa(j.Count), "", cmp.Or(j.Slowest, &Straggler{})
		if j.NoClock > 0 {
			count += fmt.Sprintf(" (%d with no clock)", j.NoClock)
		}
		if j.Slowest != nil {
			slowest = s.nodeName() + " GPU " + s.Index
		}
		differs := ""
		if s := j.Stall; s != nil {
			differs = fmt.Sprintf("%s GPU %s (%s)", s.nodeName(), s.Index, s.State)
			if s.Count > 1 {
				differs += fmt.Sprintf(" and %d more", s.Count-1)
			}
		}
		rows = append(rows, []string{
			j.fullName(), count, fixed(&j.Hours, 3), fixed(j.LostHours, 3), fixed(j.SynchronousLostHours, 3),
			slowest, fixed(s.MHz, 0), fixed(s.JobMHz, 0), losses(s.ClockLost), percent(j.TensorShare, 0), differs,
		})
	}
	writeRows(out, rows)
}
