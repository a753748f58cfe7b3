package aggregate

import (
	"slices"
	"time"
)

// A driver refreshes a cause's bit and its counter together, every 100 or
// 500 ms. The bit describes one instant. The counter says exactly how much of
// the time since the previous refresh was throttled, but only afterwards.
//
// So while the counter agrees with the bit, each of its steps is credited
// during the time that follows. Throttled time then equals the driver's,
// about one refresh late, and can never exceed observed time. A counter that is
// missing, stuck or growing without cause is ignored, and the bit decides.
const (
	// skew is how far apart the bit and the counter show one refresh. An H100
	// showed up to 20 ms.
	skew = 30 * time.Millisecond
	// stepJitter is how late a step can be. An H100 skips a refresh now and then.
	stepJitter = 250 * time.Millisecond
	// slowestRefresh is that of boards outside the data centre.
	slowestRefresh = 500 * time.Millisecond
	// stuckAfter is how long the bit may be set before the counter must follow.
	stuckAfter = 2*slowestRefresh + stepJitter
	// maxCounterLag is how many times slower than real time a working counter
	// can run while the bit is set.
	maxCounterLag = 2
	// longestUnseen is the longest episode that fits between two refreshes.
	longestUnseen = slowestRefresh - 2*skew
	// confirmAfter is how long a step without the bit is kept back, in case
	// the counter just goes on growing.
	confirmAfter = slowestRefresh + 100*time.Millisecond
	// maxUnconfirmed steps in that time mean one at every refresh.
	maxUnconfirmed = 5
	// maxNeverSeen is ten of the slowest refreshes. So much real throttling
	// would almost surely have shown in the bit once.
	maxNeverSeen = 10 * slowestRefresh
	// maxReadGap bounds the allowance for counters that are read rarely.
	maxReadGap = 10 * time.Second
)

// trust is what is known of a cause's counter.
type trust uint8

const (
	// The driver has no counter for the cause.
	missing trust = iota
	// The counter has not yet moved together with the bit.
	untried
	// The counter has moved together with the bit.
	proven
	// The counter has contradicted the bit. It is ignored until it moves
	// with one episode, and is at rest when the next starts.
	doubted
)

// causeTracker finds the episodes and the throttled time of one cause.
type causeTracker struct {
	cause Cause
	log   *episodeLog

	// bit is the latest reading of the cause's bit.
	bit   bool
	trust trust
	// readGap is the time between two readings of the counter. Every limit
	// above is longer by it.
	readGap  time.Duration
	lastStep time.Duration
	// restsAt is when a doubted counter has stopped growing by itself.
	restsAt time.Duration

	// owed is the time that the driver has counted, and that is not credited yet.
	owed time.Duration
	// advanced is the time since the last step that was credited on the bit alone.
	advanced time.Duration
	// withheld is the time since the last step that was not credited, although the bit was set.
	withheld time.Duration
	// stepMissed is set if the latest episode had no step. The counter may be
	// slower than the bit, and report that episode later.
	stepMissed bool

	episode Episode
	// shown is the episode's length by the bit, and counted is its length by the counter.
	shown, counted time.Duration
	// endsAt is until when an episode whose bit is clear waits for its last step.
	endsAt time.Duration

	// unconfirmed has the steps that came without the bit, oldest first.
	unconfirmed    [maxUnconfirmed]Episode
	numUnconfirmed int
	// neverSeen is what the counter has gained since the bit was last set.
	neverSeen time.Duration
}

// setBit takes a reading of the bit. The one before was taken at previous.
func (t *causeTracker) setBit(previous, now time.Duration, set bool, totals *Totals) {
	if set == t.bit {
		return
	}
	t.bit = set
	switch {
	case set:
		t.finish(totals)
		t.start(now, totals)
		t.neverSeen = 0
		if t.trust == doubted && now >= t.restsAt && !t.stepMissed {
			t.trust = untried
		}
		// The counter may have shown this refresh before the bit was read again.
		previousRead := max(previous, now-stepJitter)
		if last := t.unconfirmedSince(min(now-skew, previousRead)); last != nil {
			t.numUnconfirmed--
			t.count(last.end(), last.Length, totals)
		}
	case t.trust == missing, t.trust == doubted:
		t.finish(totals)
	case now-t.lastStep <= skew:
		t.endsAt = now + skew + t.readGap
	default:
		t.endsAt = now + stepJitter + t.readGap
	}
}

func (t *causeTracker) start(now time.Duration, totals *Totals) {
	t.episode = Episode{Cause: t.cause, Start: now, Running: true}
	t.shown = 0
	t.counted = 0
	t.advanced = 0
	t.withheld = 0
	totals.Episodes[t.cause]++
}

// step takes what the counter has gained.
func (t *causeTracker) step(now, gain time.Duration, totals *Totals) {
	switch {
	case t.trust == doubted, gain > slowestRefresh+stepJitter+t.readGap:
		t.doubt()
		t.lastStep = now
		t.restsAt = now + 2*min(gain, slowestRefresh) + t.readGap
	case t.episode.Running:
		t.count(now, gain, totals)
		if !t.bit {
			t.finish(totals)
		}
	default:
		t.keepBack(now, gain)
	}
}

// count adds a step to the running episode.
func (t *causeTracker) count(now, gain time.Duration, totals *Totals) {
	oneRefresh := slowestRefresh + skew + t.readGap
	if waited := t.advanced + t.withheld; waited > oneRefresh && maxCounterLag*gain < waited {
		t.doubt()
		return
	}
	// If the bit was set at two refreshes in a row, but not in between, these are two episodes.
	sinceLastStep := now - t.lastStep
	followsAStep := t.counted > 0 && sinceLastStep <= oneRefresh
	hadAPause := sinceLastStep-gain > stepJitter+t.readGap
	if t.bit && followsAStep && hadAPause {
		t.finish(totals)
		t.start(now, totals)
	}
	if t.counted == 0 {
		t.episode.Start = min(t.episode.Start, max(now-gain, 0).Round(time.Millisecond))
	}
	// If the bit has been credited for long, the episode was already under way.
	// Subtracting that time would only leave a hole in the episode.
	if t.bit && t.advanced > skew {
		t.counted += max(t.advanced-gain, 0)
		t.advanced = 0
	}
	alreadyCredited := min(gain, t.advanced)
	t.counted += gain
	t.advanced -= alreadyCredited
	t.owe(gain - alreadyCredited)
	t.withheld = max(t.withheld-maxCounterLag*gain, 0)
	t.trust = proven
	t.lastStep = now
}

func (t *causeTracker) owe(d time.Duration) { t.owed = min(t.owed+d, 2*(stuckAfter+t.readGap)) }

// keepBack holds a step that came without the bit, until settle confirms it.
func (t *causeTracker) keepBack(now, gain time.Duration) {
	last := t.unconfirmedSince(now - skew)
	if last == nil && t.numUnconfirmed < maxUnconfirmed {
		last = &t.unconfirmed[t.numUnconfirmed]
		*last = Episode{Cause: t.cause, Unseen: true}
		t.numUnconfirmed++
	}
	t.neverSeen += gain
	stepsAtEveryRefresh := last == nil
	if stepsAtEveryRefresh || last.Length+gain > longestUnseen+t.readGap || t.neverSeen > maxNeverSeen {
		t.doubt()
		return
	}
	last.Length += gain
	last.Start = now - last.Length
}

// unconfirmedSince returns the last step that was kept back, unless it is older than the given time.
func (t *causeTracker) unconfirmedSince(at time.Duration) *Episode {
	if t.numUnconfirmed > 0 && t.unconfirmed[t.numUnconfirmed-1].end() >= at {
		return &t.unconfirmed[t.numUnconfirmed-1]
	}
	return nil
}

// doubt falls back on the bit, and makes up for the time spent waiting.
func (t *causeTracker) doubt() {
	t.owe(t.withheld)
	t.trust = doubted
	t.withheld = 0
	t.numUnconfirmed = 0
}

// settle acts on whatever has waited long enough.
func (t *causeTracker) settle(now time.Duration, totals *Totals) {
	if t.withheld > stuckAfter+t.readGap {
		t.doubt()
	}
	if t.episode.Running && !t.bit && now >= t.endsAt {
		t.finish(totals)
	}
	for t.numUnconfirmed > 0 && now-t.unconfirmed[0].end() >= confirmAfter {
		episode := t.unconfirmed[0]
		t.numUnconfirmed = len(slices.Delete(t.unconfirmed[:t.numUnconfirmed], 0, 1))
		episode.Start = max(episode.Start, 0).Round(time.Millisecond)
		t.owe(episode.Length)
		totals.Episodes[t.cause]++
		totals.UnseenEpisodes[t.cause]++
		totals.UnseenTime[t.cause] += episode.Length
		totals.LongestEpisode[t.cause] = max(totals.LongestEpisode[t.cause], episode.Length)
		t.log.add(&episode)
	}
}

// atRest reports whether nothing can happen until the bit or the counter changes.
func (t *causeTracker) atRest() bool {
	return !t.bit && !t.episode.Running && t.numUnconfirmed == 0 && t.withheld == 0 && t.activeFor() == 0
}

// finish ends the running episode, if there is one.
func (t *causeTracker) finish(totals *Totals) {
	if !t.episode.Running {
		return
	}
	counterWasSilent := t.trust != missing && t.counted == 0
	t.stepMissed = counterWasSilent && t.lastStep < t.episode.Start-skew
	if counterWasSilent {
		t.doubt()
	}
	episode := t.summary()
	// The counter can make an episode longer after its bit has cleared.
	if episode.Length > t.shown {
		totals.LongestEpisode[t.cause] = max(totals.LongestEpisode[t.cause], episode.Length)
	}
	episode.Running = false
	t.log.add(&episode)
	t.episode.Running = false
	t.withheld = 0
}

func (t *causeTracker) length() time.Duration {
	if t.trust == proven {
		return t.counted
	}
	return t.shown
}

func (t *causeTracker) summary() Episode {
	episode := t.episode
	episode.Length = t.length()
	// Assume that the depth that was seen lasted for the true length.
	if t.shown > 0 {
		episode.ClockLost *= float64(episode.Length) / float64(t.shown)
	}
	return episode
}

// activeFor returns for how long the cause can be charged as things are now.
func (t *causeTracker) activeFor() time.Duration {
	if t.bit && t.trust != proven {
		return forever
	}
	return t.owed.Truncate(time.Millisecond)
}

// pass moves time on by d. If activeFor is not zero, d must not be longer.
func (t *causeTracker) pass(d time.Duration, totals *Totals) {
	switch active := t.activeFor(); {
	case active == forever:
		t.advanced += d
	case active > 0:
		t.owed -= d
	case t.bit:
		t.withheld += d
	}
	if t.bit {
		t.shown += d
		totals.LongestEpisode[t.cause] = max(totals.LongestEpisode[t.cause], t.length())
	}
}
