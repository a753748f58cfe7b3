package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// activity is what kind of work the GPU does.
type activity struct {
	// memory is the share of the kernels' time in which memory was active.
	memory      float64
	knowsMemory bool
	// memoryReadAt is in watched time.
	memoryReadAt time.Duration
	// mostMemory is the highest that memory has been. Some models always give zero.
	mostMemory float64

	// unread is the time since activity was last read, which its next reading describes.
	unread unreadTime
}

// unreadTime is in seconds. cycles are those of the SMs in clocked, which is the part of kernels with a known clock.
type unreadTime struct{ observed, kernels, clocked, cycles float64 }

// learnActivity also books the tensor cycles, weighted by the clock of the time that their reading describes.
func (j *Judge) learnActivity(account *Account) {
	if j.observed == 0 {
		return
	}
	read := &j.second.Activity
	unread := &j.activity.unread
	// A job's first reading can come in the same second as its first kernels.
	if unread.kernels == 0 && read.Tensor.Sum+read.DRAM.Sum > 0 {
		j.addUnreadTime()
	}
	j.learnMemoryActivity(ratio(unread.kernels, unread.observed))
	if read.Tensor.Over+read.DRAM.Over > 0 {
		if unread.clocked > 0 || unread.kernels == 0 {
			account.TensorCycles = read.Tensor.Sum * ratio(unread.cycles, unread.clocked)
			account.TensorSeconds = read.Tensor.Over.Seconds()
		}
		*unread = unreadTime{}
	}
	j.addUnreadTime()
}

func (j *Judge) addUnreadTime() {
	totals := &j.second.Totals
	unread := &j.activity.unread
	kernels := j.kernelSeconds()
	unread.observed += j.observed
	unread.kernels += kernels

	mhz, known := totals.BusySMClock.Mean()
	if !known {
		return
	}
	// Busy time includes short pauses, in which the clock is higher.
	if totals.WorkClockLost > 0 && totals.Work > 0 {
		mhz = min(mhz, j.second.Card.ReferenceMHz*(1-totals.WorkClockLost/totals.Work))
	}
	unread.cycles += 1e6 * mhz * kernels
	unread.clocked += kernels
}

// learnMemoryActivity prefers DRAM activity, which is a mean and not an instant.
// kernelShare is the share of that reading's time in which kernels ran.
func (j *Judge) learnMemoryActivity(kernelShare float64) {
	read := &j.second.Activity
	active, knowsDRAM := read.DRAM.Mean()
	switch {
	case knowsDRAM:
		// Utilisation comes late, and kernels ran at least as long as the SMs were active.
		sms, _ := read.SM.Mean()
		kernelShare = max(kernelShare, sms)
	case read.MemoryRead:
		active = read.Memory
		kernelShare = read.Kernels
	default:
		age := j.watched - j.second.Totals.Observed - j.activity.memoryReadAt
		if age > 3*j.second.Periods[gpu.MemoryUtilization.Info().Group] {
			j.activity.memory = 0
			j.activity.knowsMemory = false
		}
		return
	}
	j.activity.memoryReadAt = j.watched
	if kernelShare >= j.limits.MinBusyShare {
		j.activity.memory = min(active/kernelShare, 1)
		j.activity.knowsMemory = true
		j.activity.mostMemory = max(j.activity.mostMemory, j.activity.memory)
	}
}
