package diagnosis

import (
	"cmp"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// recentTime is the time over which the harm of a slowdown in progress is weighed.
	recentTime = 30 * time.Second
	// runningPause is the longest pause after which an incident is still said to go on.
	runningPause = 10 * time.Second
	// notableCost is the least harm, in seconds, that makes a slowdown worth a notice.
	notableCost = 0.5
)

// incident is one rule on one GPU, from the first stretch in which it held to the last.
type incident struct {
	rule *rule
	id   uint64
	// Summary and the gauges cover only the stretches in which the rule held.
	aggregate.Summary
	gauges, latest gauges
	failed         store.Failures
	// lost is in seconds of the reference clock. harm is the most that a streak reached.
	lost, harm float64
	cost       loss
	standing
	// holding is set while a flag or an outage lasts, even if no stretch passes.
	holding bool
	// urgentAt is when it was last bad enough for a problem in progress, and urgentStreak what made it so.
	urgentAt     time.Duration
	urgentStreak streak

	// These are of an outage, which may have come several times.
	cause error
	down  time.Duration
	times int
	// xids is replaced and never changed, so forks share it.
	xids []raised

	// regressed is as in sign. cleared tells that the GPU has been repaired since, or the node rebooted.
	regressed, cleared bool
	// told is set for an incident of an earlier process.
	told *Incident
}

// standing only ever rises.
type standing struct {
	// notable is worth a sentence, and established is a problem even when it is over.
	notable, established bool
	wasUrgent            bool
}

func (i *incident) include(s *stretch, found sign) {
	i.Totals.Merge(&s.Totals)
	i.Extremes.Merge(&s.Extremes)
	i.gauges.merge(&s.gauges)
	i.latest, i.lost, i.regressed = s.gauges, i.lost+found.lost, i.regressed || found.regressed
	if i.rule.cost != nil {
		i.cost.add(i.rule.cost(s))
	}
	if s.Failed != nil {
		i.addFailures(s.Failed)
	}
}

func (i *incident) addFailures(more *store.Failures) {
	for reading, failed := range more {
		i.failed[reading] += failed
	}
}

// weigh raises the standing as far as the streak allows.
func (i *incident) weigh(s *stretch, streak *streak, found sign) {
	r, reading := i.rule, max(time.Second, s.Loop.Interval)
	if info := r.settledBy.Info(); info.Measured() {
		reading = s.Loop.Period(info.Group)
	}
	i.harm = max(i.harm, streak.harm)
	settled := r.settle == 0 || streak.length >= max(r.settle, reading*3/2)
	// One row of a slow log does not show how long a slowdown lasted.
	costly := streak.harm >= s.BriefCostSeconds.Duration().Seconds() && streak.length > s.Loop.Interval*5/4
	i.established = i.established || found.outright || settled && (r.kind != slowdown || costly)
	several := streak.length >= max(time.Second, s.Loop.Interval)*3/2
	i.notable = i.notable || i.established || settled && (streak.harm >= notableCost || several && streak.length >= sustained())

	if (several || !found.doubtful) && r.isUrgent(streak, settled, s.watched, s.Loop.Interval) {
		i.urgentAt, i.urgentStreak = s.End, *streak
		i.wasUrgent = i.wasUrgent || i.notable
	}
}

// isUrgent tells whether a streak is a problem while it lasts. In a short run a
// streak need not have settled, if it is most of what was seen.
func (r *rule) isUrgent(s *streak, settled bool, watched, interval time.Duration) bool {
	if r.kind != slowdown {
		return s.length > 0 && share(s.length, watched) >= throughout
	}
	const most = 0.75
	recent := min(watched, max(recentTime, 30*interval))
	return s.harm > 0 && s.harm >= r.urgent*recent.Seconds() && (settled || share(s.length, watched) >= most)
}

// runningAt tells whether the incident was going on at that time.
func (i *incident) runningAt(at time.Duration) bool {
	if i.rule.kind == flag || i.rule.kind == event || i.told != nil || i.cleared {
		return i.holding || i.End > at
	}
	return i.holding || at-i.End <= runningPause
}

// severityAt returns the incident's severity for a span that ends at that time. It is
// empty if the incident is not worth a word.
func (i *incident) severityAt(at time.Duration, w *watch, loop *store.Loop) Severity {
	// What was most of a short run may be little of a longer one.
	urgent := at-i.urgentAt <= runningPause && i.rule.isUrgent(&i.urgentStreak, i.notable, w.habits.watched, loop.Interval)
	problem := i.established || urgent || i.holding
	if i.rule.kind == flag {
		problem = i.runningAt(at)
	}
	switch {
	case i.told != nil && i.rule.kind != flag:
		return i.told.Severity
	case problem && !i.rule.mild:
		return Problem
	case problem || i.notable:
		return Notice
	default:
		return ""
	}
}

// joined returns one incident in place of this and a later one.
func (i incident) joined(later *incident) *incident {
	i.Start, i.End, i.latest, i.cause = min(i.Start, later.Start), max(i.End, later.End), later.latest, cmp.Or(i.cause, later.cause)
	i.holding, i.regressed, i.cleared = i.holding || later.holding, i.regressed || later.regressed, i.cleared && later.cleared
	if later.told != nil && (later.told.Severity == Problem || i.told.Severity != Problem) {
		i.told = later.told
	}
	i.Totals.Merge(&later.Totals)
	i.Extremes.Merge(&later.Extremes)
	i.gauges.merge(&later.gauges)
	i.addFailures(&later.failed)
	i.cost.add(later.cost)
	i.addXids(later.xids...)
	i.lost, i.harm, i.down, i.times = i.lost+later.lost, max(i.harm, later.harm), i.down+later.down, i.times+later.times
	i.established = i.established || later.established
	return &i
}

func sustained() time.Duration { return criteria.Get().SustainedSeconds.Duration() }
