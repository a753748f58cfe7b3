package aggregate

import (
	"cmp"
	"slices"
	"time"
)

// MaxWorstEpisodes is the most episodes that a [Summary] lists.
const MaxWorstEpisodes = 20

const (
	maxLatestEpisodes = 16                             // of each cause
	windowMinutes     = int(MaxWindow/time.Minute) + 1 // and the minute in progress
)

// Episode summarises one unbroken period of throttling by one cause.
type Episode struct {
	Cause         Cause
	Start, Length time.Duration
	// Running is set if the episode has not ended yet.
	Running bool
	// Unseen is set if only the driver's counter showed the episode. Its length
	// is exact, but it may have started up to one refresh of the counter before
	// Start. Its extremes and ClockLost are unknown.
	Unseen bool
	// These are the extremes of the readings taken during the episode.
	SMClock, Power, Temperature Range
	// ClockLost is in seconds, as in Totals.ClockLost. While two causes
	// overlap, only the first in precedence is charged.
	ClockLost float64
}

func (e *Episode) end() time.Duration { return e.Start + e.Length }

// includePower adds the entries that lie within the episode.
func (e *Episode) includePower(entries []PowerEntry) {
	endedEarlier := !e.Running && e.end()+time.Millisecond < entries[0].At
	if e.Unseen || endedEarlier {
		return
	}
	for _, entry := range entries {
		at := entry.At.Round(time.Millisecond)
		isWithin := at > e.Start && (e.Running || at <= e.end())
		if isWithin && entry.plausible() {
			e.Power.include(entry.Watts)
		}
	}
}

// byCost puts faults before the causes that healthy GPUs have, and then the costliest first.
// Ties go to the longest, then to the earliest.
func byCost(a, b Episode) int {
	if a.Cause.isFault() != b.Cause.isFault() {
		if a.Cause.isFault() {
			return -1
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(b.ClockLost, a.ClockLost),
		cmp.Compare(b.Length, a.Length),
		cmp.Compare(a.Start, b.Start),
		cmp.Compare(a.Cause, b.Cause),
	)
}

// costliest is a list in the order of byCost that never grows past its capacity.
type costliest []Episode

func (list *costliest) add(episode *Episode) {
	rank, _ := slices.BinarySearchFunc(*list, *episode, byCost)
	if rank >= MaxWorstEpisodes {
		return
	}
	kept := min(len(*list), MaxWorstEpisodes-1)
	*list = slices.Insert((*list)[:kept], rank, *episode)
}

// episodeLog keeps a bounded number of the episodes that have ended.
type episodeLog struct {
	latest [NumThrottleCauses][]Episode
	run    costliest
	// minutes has the costliest that ended in each minute, for windows.
	minutes [windowMinutes]struct {
		start    time.Duration
		episodes costliest
	}
	// Only these two causes come often enough for their lengths to be a distribution.
	thermalLengths, powerCapLengths histogram
}

func newEpisodeLog() episodeLog {
	log := episodeLog{
		run:             make(costliest, 0, MaxWorstEpisodes),
		thermalLengths:  newEpisodeHistogram(),
		powerCapLengths: newEpisodeHistogram(),
	}
	for cause := range log.latest {
		log.latest[cause] = make([]Episode, 0, maxLatestEpisodes)
	}
	for i := range log.minutes {
		log.minutes[i].episodes = make(costliest, 0, MaxWorstEpisodes)
	}
	return log
}

func (l *episodeLog) add(episode *Episode) {
	latest := l.latest[episode.Cause]
	if len(latest) == maxLatestEpisodes {
		latest = slices.Delete(latest, 0, 1)
	}
	l.latest[episode.Cause] = append(latest, *episode)
	l.run.add(episode)

	start := episode.end().Truncate(time.Minute)
	minute := &l.minutes[int(start/time.Minute)%windowMinutes]
	if start > minute.start {
		minute.start = start
		minute.episodes = minute.episodes[:0]
	}
	minute.episodes.add(episode)

	switch episode.Cause {
	case Thermal:
		l.thermalLengths.add(l.thermalLengths.locate(episode.Length.Seconds()), 1)
	case PowerCap:
		l.powerCapLengths.add(l.powerCapLengths.locate(episode.Length.Seconds()), 1)
	}
}

// includePower gives the episodes that have ended the entries that came late.
func (l *episodeLog) includePower(entries []PowerEntry) {
	update := func(episodes []Episode) {
		for i := range episodes {
			episodes[i].includePower(entries)
		}
	}
	for _, latest := range l.latest {
		update(latest)
	}
	update(l.run)
	for i := range l.minutes {
		update(l.minutes[i].episodes)
	}
}

func (l *episodeLog) latestByStart() []Episode {
	episodes := slices.Concat(l.latest[:]...)
	slices.SortStableFunc(episodes, func(a, b Episode) int { return cmp.Compare(a.Start, b.Start) })
	return episodes
}

func (l *episodeLog) worstOfRun(running []Episode) []Episode {
	return worst(slices.Concat(running, l.run))
}

// worstBetween returns the costliest episodes that reach between two times. It is exact for whole
// minutes within MaxWindow. Of earlier episodes, it knows only the costliest of the whole run.
func (l *episodeLog) worstBetween(start, end time.Duration, running []Episode) []Episode {
	var found []Episode
	add := func(episodes []Episode) {
		for i := range episodes {
			episode := &episodes[i]
			reachesStart := episode.Running || episode.end() >= start
			if reachesStart && episode.Start <= end {
				found = append(found, *episode)
			}
		}
	}
	add(running)
	add(l.run)
	for i := range l.minutes {
		add(l.minutes[i].episodes)
	}
	return worst(found)
}

func worst(episodes []Episode) []Episode {
	slices.SortFunc(episodes, byCost)
	episodes = slices.Compact(episodes)
	return episodes[:min(len(episodes), MaxWorstEpisodes)]
}
