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
	// Count is the number of GPUs that the job held, and Hours is the sum of their time.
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
	// State is what the GPU mostly did instead of working.
	State string `json:"state"`
	// Count is how many GPUs differ from the rest, this one included.
	Count int `json:"count"`
}

// stallOf divides a job's GPUs into those that stalled and those that did not, and names one of the smaller side.
// A GPU counts as stalled if it stalled for at least half as long as the GPU that stalled longest.
func stallOf(job *JobUsage, gpus map[*Usage]*GPU) *Stall {
	longest := 0.0
	for _, held := range job.Held {
		longest = max(longest, held.secondsIn(diagnosis.StateStalled))
	}
	var stalled, others []*Usage
	for _, gpu := range slices.SortedFunc(maps.Keys(job.Held), byPlace) {
		if job.Held[gpu].secondsIn(diagnosis.StateStalled) >= longest/2 {
			stalled = append(stalled, gpu)
		} else {
			others = append(others, gpu)
		}
	}
	differing := others
	if len(stalled) < len(others) {
		differing = stalled
	}
	if len(differing) == 0 {
		return nil
	}
	named := differing[0]
	mostWasted := accountOf([]*Usage{job.Held[named]}, 0).Mostly
	return &Stall{Place: gpus[named].Place, State: cmp.Or(mostWasted, diagnosis.StateWorking.String()), Count: len(differing)}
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
	for _, gpu := range gpus {
		byUsage[gpu.usage] = gpu
	}
	var jobs, rest []*Job
	for _, usage := range survey.Jobs {
		job := &Job{
			Name:      usage.key.name,
			Cluster:   usage.key.cluster,
			Namespace: usage.key.namespace,
			Count:     len(usage.Held),
			Account:   accountOf(slices.Collect(maps.Values(usage.Held)), price),
			isRest:    usage.key.isRest(),
		}
		job.Hours = hours(job.totalSeconds())
		if job.isRest {
			rest = append(rest, job)
			continue
		}
		job.Stall = stallOf(usage, byUsage)
		if !survey.NoClocks {
			job.addClocks(usage, byUsage)
		}
		jobs = append(jobs, job)
	}
	byName := func(a, b *Job) int { return cmp.Compare(a.fullName(), b.fullName()) }
	slices.SortFunc(jobs, func(a, b *Job) int {
		return cmp.Or(highestFirst(a.Wasted, b.Wasted), cmp.Compare(b.lostSeconds, a.lostSeconds), byName(a, b))
	})
	slices.SortFunc(rest, byName)
	return append(jobs, rest...)
}

// addClocks says what the job lost to low clocks, and on which GPU.
func (j *Job) addClocks(usage *JobUsage, gpus map[*Usage]*GPU) {
	var mostLost float64
	var busyMHz []float64
	lostByCause := map[string]float64{}
	for _, gpu := range slices.SortedFunc(maps.Keys(usage.Held), byPlace) {
		held := usage.Held[gpu]
		if !held.hasClockMostly() {
			j.NoClock++
		}
		if held.busyMHz() == 0 {
			continue
		}
		busyMHz = append(busyMHz, held.busyMHz())
		lost := 0.0
		for cause, seconds := range held.LostSeconds {
			lostByCause[cause] += seconds
			lost += seconds
		}
		j.lostSeconds += lost
		if straggler := asStraggler(gpus[gpu], held); straggler != nil && lost > mostLost {
			mostLost = lost
			j.Slowest = straggler
		}
	}
	if j.Slowest != nil {
		j.Slowest.JobMHz = new(round(median(busyMHz), unitPlaces))
	}

	// A job that was never busy lost nothing, but one whose clocks are not known has no figure.
	wasNeverBusy := len(busyMHz) == 0 && j.NoClock == 0
	if len(lostByCause) == 0 && !wasNeverBusy {
		return
	}
	j.LostHours = new(hours(j.lostSeconds))
	j.SynchronousLostHours = new(hours(usage.SynchronousLostSeconds))
	j.LostHoursByCause = map[string]float64{}
	for cause, seconds := range lostByCause {
		if hours(seconds) > 0 {
			j.LostHoursByCause[cause] = hours(seconds)
		}
	}
}

// hasClockMostly is true if the clock was known for at least half of the busy time.
func (u *Usage) hasClockMostly() bool {
	hasCounters := u.BusySeconds != nil && u.BusyCycles != nil
	return hasCounters && u.ClockSeconds >= *u.BusySeconds/2
}

// asStraggler describes a GPU while a job held it. It is nil if the GPU lost too little clock to name a cause.
func asStraggler(gpu *GPU, held *Usage) *Straggler {
	shares := held.lostShares()
	causes := costlyCauses(shares)
	if len(causes) == 0 {
		return nil
	}
	return &Straggler{
		Place:     gpu.Place,
		Health:    gpu.Health,
		Cause:     causes[0],
		MHz:       new(round(held.busyMHz(), unitPlaces)),
		ClockLost: shares,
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
	rows := [][]string{{
		heading, "GPUS", "HELD", "LOST", "IF SYNCHRONOUS",
		"SLOWEST GPU", "ITS MHZ", "MEDIAN MHZ", "ITS CLOCK LOST", "PEAK FLOP/S", "IN A STALL, DIFFERS",
	}}
	for _, job := range r.Jobs {
		if !job.isRest {
			rows = append(rows, job.row())
		}
	}
	writeRows(out, rows)
}

func (j *Job) row() []string {
	gpus := strconv.Itoa(j.Count)
	if j.NoClock > 0 {
		gpus += fmt.Sprintf(" (%d with no clock)", j.NoClock)
	}
	slowest := cmp.Or(j.Slowest, &Straggler{})
	slowestName := ""
	if j.Slowest != nil {
		slowestName = slowest.gpuName()
	}
	return []string{
		j.fullName(), gpus, fixed(&j.Hours, 3), fixed(j.LostHours, 3), fixed(j.SynchronousLostHours, 3),
		slowestName, fixed(slowest.MHz, 0), fixed(slowest.JobMHz, 0), losses(slowest.ClockLost), percent(j.TensorShare, 0), j.stallCell(),
	}
}

func (j *Job) stallCell() string {
	if j.Stall == nil {
		return ""
	}
	cell := fmt.Sprintf("%s (%s)", j.Stall.gpuName(), j.Stall.State)
	if j.Stall.Count > 1 {
		cell += fmt.Sprintf(" and %d more", j.Stall.Count-1)
	}
	return cell
}
