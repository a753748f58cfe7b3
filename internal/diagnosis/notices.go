package diagnosis

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

func (e *evidence) starved() *outcome {
	t := &e.Span.Totals
	// A job lasts through its busy time and the pauses in it.
	tallies := e.tallies()
	paused := t.IdleGapTime + min(criteria.Seconds(tallies[longPauseSeconds]).Duration(), max(t.Observed-t.Busy-t.IdleGapTime, 0))
	job := t.Busy + paused
	// A job that waits nearly all the time has too little busy time to count as load.
	waitsMostly := t.Busy >= time.Second && e.worksAtLeast(e.MinLoadUtilization) && job >= t.Observed/3
	utilization, known := e.utilizationOver(job)
	waits := share(paused, job) >= e.StarvedGapShare || known && utilization < e.StarvedUtilization
	if !waits || !e.Loaded() && !waitsMostly || job <= e.State.Loop.Interval {
		return nil
	}

	var seen []string
	if known {
		seen = append(seen, "kernels ran for "+words.Duration(time.Duration(utilization*float64(job)))+" of the "+words.Duration(job)+" in which it had a job")
	}
	if paused > t.Busy/20 {
		seen = append(seen, "it spent "+words.Duration(paused)+" in "+words.Count(t.IdleGaps+uint64(math.Round(tallies[longPauses])), "pause"))
	}
	return &outcome{Finding: Finding{
		"Often waiting for work: " + strings.Join(seen, ", and ") + ".",
		"In training, look at data loading, CPUs and storage. In inference this is normal.",
	}}
}

// hotAtIdle goes by the lowest temperature, because a GPU is still hot just after a job.
func (e *evidence) hotAtIdle() *outcome {
	idleFor, coolest := e.watch.habits.idleFor, e.watch.habits.idleCelsius.Min
	if !e.present() || idleFor < sustained() || coolest < e.HotIdleCelsius || e.Loaded() && idleFor < recentTime {
		return nil
	}
	return &outcome{Finding: Finding{
		fmt.Sprintf("It stayed at %.0f °C or more while idle for %s, so it will probably throttle under load.", coolest, words.Duration(idleFor)),
		"Have its fans and airflow checked.",
	}}
}

func (e *evidence) fewSMsActive() *outcome {
	active, known := e.Span.Totals.SMActivity.Mean()
	utilization, _ := e.Span.Totals.Utilization.Mean()
	if !known || utilization < 100*e.FullUtilization || active >= 100*e.FewSMsActiveShare {
		return nil
	}
	return &outcome{Finding: Finding{
		fmt.Sprintf("Utilisation is %.0f%%, but only %.0f%% of the SMs were at work.", utilization, active),
		"Small kernels, waiting for other GPUs or an MPS limit can cause that.",
	}}
}

// memoryInUse ignores a reading from before the GPU went idle, because the job
// may have freed its memory since.
func (e *evidence) memoryInUse() *outcome {
	bytes, _ := e.State.Value(gpu.MemoryUsed)
	total, _ := e.State.Value(gpu.MemoryTotal)
	_, reservedIsStated := e.State.Value(gpu.MemoryReserved)
	// A job that is still running pauses too, but as a rule only briefly.
	const briefPause = 3 * time.Second
	h := &e.watch.habits
	if !e.present() || !memoryIsHeld(e.State.Model, bytes, total, reservedIsStated) || h.idleFor < briefPause && share(h.idleFor, h.watched) < throughout ||
		!h.memoryReadAtIdle || e.State.Signals[aggregate.Utilization].Value > 0 {
		return nil
	}
	return &outcome{Finding: Finding{
		fmt.Sprintf("It is idle, but %.0f MiB of its memory are in use.", bytes/(1<<20)),
		"If no job should be on it, nvidia-smi lists the processes that are left.",
	}}
}

func (e *evidence) samplingSlowed() *outcome {
	now, usual := max(e.State.Interval(gpu.SMClock), e.State.Interval(gpu.Reasons)), e.State.FastestInterval
	if !e.present() || !e.State.Up || usual == 0 || now < 2*usual {
		return nil
	}
	return &outcome{Finding: Finding{
		"Sampling has slowed from every " + words.Duration(usual) + " to every " + words.Duration(now) + ", because driver calls are slow.",
		"Short episodes may be missed. The doctor command shows which calls are slow.",
	}}
}
