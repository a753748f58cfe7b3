package store

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// historyStep is the resolution at which the windows' history is kept.
const historyStep = 5 * time.Second

// record is the past of one situation. It takes memory only for the steps in
// which that occurred.
type record struct {
	// latest is the last of those steps, and recent has the others of the long
	// window, oldest first. older has all before them.
	latest, older *Period
	recent        []closedStep
	// streak is for how long the situation has been true without a break.
	streak time.Duration
}

// closedStep is a Period in less memory. It shares the part that rarely changes
// with the step before it.
type closedStep struct {
	sums
	changing [firstSteady]aggregate.Range
	steady   *steadyPart
}

type steadyPart struct {
	ranges [numQuantities - firstSteady]aggregate.Range
	failed failures
}

// mergeStep adds a later step.
func (p *Period) mergeStep(later *closedStep) {
	p.add(&later.sums)
	widenAll(p.Ranges[:], later.changing[:])
	widenAll(p.Ranges[firstSteady:], later.steady.ranges[:])
	p.failed.add(&later.steady.failed)
}

// place sets the fields of the second that depend on the situation's past.
func (r *record) place(s *second) {
	s.Since, s.Longest = s.start, r.streak+s.Time
	if r.latest != nil && s.start-r.latest.last <= LongWindow {
		s.Since = r.latest.Since
	}
}

func (r *record) add(s *second) {
	r.place(s)
	r.streak = s.Longest
	switch {
	case r.latest == nil:
		r.latest, r.older = new(s.Period), &Period{}
	case (r.latest.last-1)/historyStep == (s.last-1)/historyStep:
		r.latest.merge(&s.Period)
	default:
		r.retire(s.last - LongWindow - time.Second)
		r.close(r.latest)
		*r.latest = s.Period
	}
}

// retire moves the steps that ended before that time to older.
func (r *record) retire(before time.Duration) {
	old := 0
	for ; old < len(r.recent) && r.recent[old].last < before; old++ {
		r.older.mergeStep(&r.recent[old])
	}
	r.recent = slices.Delete(r.recent, 0, old)
}

func (r *record) close(p *Period) {
	step := closedStep{sums: p.sums}
	steady := steadyPart{failed: p.failed}
	copy(step.changing[:], p.Ranges[:])
	copy(steady.ranges[:], p.Ranges[firstSteady:])
	if n := len(r.recent); n > 0 && *r.recent[n-1].steady == steady {
		step.steady = r.recent[n-1].steady
	} else {
		step.steady = new(steady)
	}
	r.recent = append(r.recent, step)
}

// sum merges the steps that ended after start, and then the open second if
// there is one. It returns nil if there is nothing to merge.
func (r *record) sum(start time.Duration, wholeRun bool, open *second) *Period {
	var total Period
	include := func(p *Period) {
		if p != nil && (wholeRun || p.last > start) {
			total.merge(p)
		}
	}
	if wholeRun {
		include(r.older)
	}
	for i := range r.recent {
		if step := &r.recent[i]; wholeRun || step.last > start {
			total.mergeStep(step)
		}
	}
	include(r.latest)
	if open != nil {
		r.place(open)
		include(&open.Period)
	}
	if total.Time == 0 {
		return nil
	}
	return new(total)
}
