// Package history remembers the judged seconds of one GPU: as one sum for the
// run, as recent seconds, as a day of minutes, and as incidents. Every figure of
// a span is a sum of these. It judges nothing, and has no clock.
package history

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Options says what a History keeps.
type Options struct {
	// From is where the run begins. Earlier seconds count only towards incidents that reach into the run.
	From time.Duration
	// OnlyRun keeps no seconds and no minutes, so the only span is the whole run.
	OnlyRun bool
	// KeepIncidents is how long after its end an incident is not dropped just for its age. Zero is for ever.
	KeepIncidents time.Duration
	// HoldXids makes a serious Xid last until Repair.
	HoldXids bool
}

// History is not safe for concurrent use, not even by readers.
type History struct {
	options Options
	run     Sum
	// day is nil with Options.OnlyRun.
	day       *day
	incidents incidents

	// latest is the latest second, and beforeLatest the run's time by state without it.
	latest       Sum
	beforeLatest [diagnosis.NumStates]float64
}

// New returns an empty History.
func New(options Options) *History {
	h := &History{options: options, incidents: incidents{keep: options.KeepIncidents}}
	if !options.OnlyRun {
		h.day = newDay()
	}
	return h
}

// BeginRun forgets the run's sum, and moves Options.From to a time after the latest second.
func (h *History) BeginRun(from time.Duration) {
	h.options.From = from
	h.run = Sum{}
}

// Add takes the second that follows the previous one. It reports whether an incident has begun or ended.
func (h *History) Add(second *diagnosis.Second, judged *diagnosis.Judged) (changed bool) {
	wasFailing := h.latest.Failed != diagnosis.Failures{}
	h.latest.set(second, judged)
	if !wasFailing && second.Failed != (diagnosis.Failures{}) {
		h.latest.FailureBouts = 1
	}
	h.beforeLatest = h.run.Account.Seconds
	h.run.addBetween(&h.latest, h.options.From, math.MaxInt64)
	if h.day != nil {
		h.day.add(&h.latest)
	}
	return h.incidents.add(second, judged)
}

// TimeByState returns the seconds of each state up to a time within the latest
// second. So counters can grow evenly, although time is judged in steps.
func (h *History) TimeByState(at time.Duration) [diagnosis.NumStates]float64 {
	seconds := h.beforeLatest
	if h.latest.Length() == 0 {
		return seconds
	}
	passed := min(max(float64(at-h.latest.Start)/float64(h.latest.Length()), 0), 1)
	for state := range seconds {
		seconds[state] += passed * h.latest.Account.Seconds[state]
	}
	return seconds
}

// TensorCycles returns the run's SM cycles weighted by tensor activity, if that is measured.
func (h *History) TensorCycles() (float64, bool) {
	return h.run.Account.TensorCycles, h.run.Account.TensorSeconds > 0
}
