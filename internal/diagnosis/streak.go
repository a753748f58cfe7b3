package diagnosis

import (
	"time"
)

const (
	// streakMemory is how long brief slowdowns and outages that keep coming add up.
	streakMemory = 5 * time.Minute
	// recentTime is the time over which the harm of a slowdown in progress is weighed.
	recentTime = 30 * time.Second
	// RunningPause is the longest pause after which an incident is still said to go on.
	RunningPause = 10 * time.Second
	// NotableCost is the least cost, in seconds, that makes a slowdown worth a notice.
	NotableCost = 0.5
	// mostOfARun is how many times longer than the rest of a run a streak must be, to count before it has settled.
	mostOfARun = 3
)

// sign is what the test of a symptom finds in one second. The zero value means that it cannot tell.
type sign struct {
	shown bool
	// harm is in seconds, of the judged seconds in which the test could tell.
	harm, judged float64
	// certain makes the symptom Lasting whatever its harm, and refutes cancels its streak.
	certain, refutes bool
	// causeRemains tells that what causes the symptom is still there, even if it does no harm now.
	causeRemains bool
	// soonest is how long the symptom must show even if that is all of a short run.
	soonest time.Duration
}

// Grade tells how much a symptom has come to. During an incident it only rises.
type Grade uint8

// The grades.
const (
	// Faint symptoms are not worth a word.
	Faint Grade = iota
	// Notable ones are worth a notice.
	Notable
	// Lasting ones have their full severity, also when they are over.
	Lasting
)

// Standing is how far a symptom has come with one second.
type Standing struct {
	// Shown tells that the symptom showed in this second.
	Shown bool
	// Begins tells that a new incident begins with this second. Open tells that the latest one can still go on.
	Begins, Open bool
	// Holding tells that the symptom showed when it could last be tested.
	Holding bool
	// Urgent gives the symptom its full severity for now, whatever its grade.
	Urgent bool
	Grade  Grade
	// Clean is the seconds in which the test could tell, and the symptom did not show.
	Clean float64
	// CauseRemains tells that the symptom has not been mended, even if it does not show.
	CauseRemains bool

	// counted is the share of the second in which the streak was long enough for its cost to be booked.
	counted float64
}

// streak is the one mechanism that turns signs into incidents. It adds up harm
// for as long as that comes faster than the symptom's rule tolerates. So no
// fault is divided by the healthy time around it, and traces do not add up.
type streak struct {
	alive bool
	// lapsed tells that the surplus has run out. The next sign starts a new streak.
	lapsed  bool
	holding bool
	grade   Grade
	// surplus is the harm beyond what is tolerated.
	harm, surplus float64
	// shown is the time in which the symptom showed. elapsed also has the pauses, up to the latest sign.
	shown, elapsed time.Duration
	// watchedBefore is the watched time when the streak began.
	watchedBefore time.Duration
	lastShownAt   time.Duration
	soonest       time.Duration
}

// follow tests the second for a symptom, and adds the result to its streak.
func (j *Judge) follow(symptom Symptom) Standing {
	rule := &symptoms[symptom]
	if rule.test == nil {
		return Standing{}
	}
	found := rule.test(j)
	streak := &j.streaks[symptom]
	if found.refutes {
		streak.alive = false
	}
	standing := Standing{Shown: found.shown, CauseRemains: found.causeRemains}
	if !found.shown {
		standing.Clean = found.judged
	}
	if !found.shown && !streak.alive {
		return standing
	}

	if found.shown {
		standing.Begins = j.extend(streak, rule, found)
	}
	streak.weigh(rule, found, standing.Begins)
	if found.shown {
		streak.grade = max(streak.grade, j.gradeOf(streak, rule, found))
	}

	pause := j.second.End - streak.lastShownAt
	beyondNeed := streak.length(rule) - j.need(streak, rule)
	standing.Open = pause <= rule.pause
	standing.Holding = streak.holding
	standing.Grade = streak.grade
	standing.Urgent = beyondNeed >= 0 && j.isUrgent(streak, rule, pause)
	if found.shown {
		standing.counted = min(max(ratio(beyondNeed.Seconds(), j.observed), 0), 1)
	}
	if pause > rule.memory() {
		streak.alive = false
	}
	return standing
}

// extend adds a second in which the symptom showed, and reports whether that begins a new incident.
func (j *Judge) extend(s *streak, rule *Rule, found sign) (begins bool) {
	pause := j.second.Start - s.lastShownAt
	begins = !s.alive || s.lapsed || pause > rule.pause
	// The harm of a lasting incident has been told. That of a lesser one counts towards the next.
	if begins && (!s.alive || s.lapsed || s.grade == Lasting) {
		*s = streak{alive: true, watchedBefore: j.watched - j.second.Totals.Observed}
	}
	if begins {
		s.grade = Faint
	}
	s.harm += found.harm
	s.shown += j.second.Totals.Observed
	s.elapsed = j.watched - s.watchedBefore
	s.lastShownAt = j.second.End
	s.soonest = found.soonest
	return begins
}

// weigh sets the harm of a second against what is tolerated.
func (s *streak) weigh(rule *Rule, found sign, begins bool) {
	if found.shown || found.judged > 0 || rule.Kind == Flag {
		s.holding = found.shown
	}
	// A deep fault must not leave so much surplus that harmless traces prolong its incident.
	reach := rule.memory()
	if s.grade == Lasting {
		reach = rule.pause
	}
	gain := found.harm - rule.tolerated*found.judged
	s.surplus = min(s.surplus+gain, rule.tolerated*reach.Seconds())
	if s.surplus < 0 {
		s.surplus = 0
		s.lapsed = s.lapsed || !found.certain && !begins
	}
}

func (s *streak) length(rule *Rule) time.Duration {
	if rule.intermittent {
		return s.elapsed
	}
	return s.shown
}

// settle is how long a symptom must show to be more than a passing state. One reading never shows that.
func (j *Judge) settle(rule *Rule) time.Duration {
	if rule.settle == 0 {
		return 0
	}
	period := j.second.Interval
	if info := rule.settledBy.Info(); info.Measured() {
		period = j.second.Periods[info.Group]
	}
	return max(rule.settle, overOne(period))
}

// need is the length from which a streak counts: it has settled, or it is most of a short run.
func (j *Judge) need(s *streak, rule *Rule) time.Duration {
	restOfRun := j.watched - s.length(rule)
	return min(j.settle(rule), max(s.soonest, mostOfARun*restOfRun))
}

func (j *Judge) gradeOf(s *streak, rule *Rule, found sign) Grade {
	costly := s.harm >= j.limits.BriefCostSeconds.Duration().Seconds()
	sustained := max(j.limits.SustainedSeconds.Duration(), overOne(j.second.Interval))
	keepsCosting := s.elapsed >= sustained && s.harm >= j.limits.NotableLoss*s.elapsed.Seconds()
	switch {
	case found.certain:
		return Lasting
	case s.length(rule) < j.settle(rule):
		return Faint
	case rule.Kind == Silence && !costly:
		return Faint
	case rule.Kind != Slowdown, costly, keepsCosting:
		return Lasting
	case s.harm >= NotableCost, s.shown >= sustained:
		return Notable
	default:
		return Faint
	}
}

// isUrgent tells whether a streak that counts is bad enough for a problem while it goes on.
func (j *Judge) isUrgent(s *streak, rule *Rule, pause time.Duration) bool {
	switch rule.Kind {
	case Slowdown:
		const recentRows = 30
		recent := min(j.watched, max(recentTime, recentRows*j.second.Interval))
		return pause <= RunningPause && s.harm > 0 && s.harm >= rule.tolerated*recent.Seconds()
	case Silence:
		return j.second.Downtime.GoesOn
	default:
		return s.shown > 0
	}
}
