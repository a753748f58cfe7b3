package diagnosis

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// WatchOptions configures the watchers of a store.
type WatchOptions struct {
	// Keep is how long after its end an incident is not dropped just for its age. Zero is for ever.
	Keep time.Duration
	// Hold makes a serious Xid last until Repair. Without it, a live verdict has it for an hour.
	Hold bool
	// Changed each get a value when an incident may have begun or ended. No send waits.
	Changed []chan<- struct{}
}

// Watchers returns the NewWatcher of a store that is to be judged.
func Watchers(options WatchOptions) func() store.Watcher {
	rules := rules()
	return func() store.Watcher {
		w := &watch{options: options, tracks: make([]track, len(rules))}
		for i := range rules {
			w.tracks[i].rule = &rules[i]
		}
		return w
	}
}

// watch keeps the incidents of one GPU.
type watch struct {
	options WatchOptions
	tracks  []track
	// ended incidents never change, so forks share them.
	ended  []*incident
	lastID uint64
	habits habits
	ledger ledger
	// open is the stretch in progress, which only a fork has.
	open aggregate.Stretch
	// now is the end of the latest stretch.
	now time.Duration
	// fault is set while the GPU is down.
	fault error
	// nonFatal has the latest error of each code that a link has survived. Like an incident's xids, it is only replaced.
	nonFatal []raised
	// These are as in Memory.
	repaired   bool
	repairedAt time.Duration

	stretch stretch // room
}

// track follows one rule.
type track struct {
	rule *rule
	open *incident
	// heldAt is when the rule last held, if it has ever.
	heldAt time.Duration
	ever   bool
	streak streak
}

// streak adds up harm for as long as it comes faster than it is tolerated. It
// outlasts an incident, so brief ones that keep coming add up too.
type streak struct {
	excess, harm float64
	length       time.Duration
}

func (s *streak) add(harm, judged, tolerated float64) {
	// A deep fault must not leave so much that harmless traces prolong it for hours.
	s.excess, s.harm = min(s.excess+harm-tolerated*judged, tolerated*store.LongWindow.Seconds()), s.harm+harm
}

func watchOf(s *store.State) *watch { return s.Watcher.(*watch) }

// Fork implements store.Watcher.
func (w *watch) Fork(open *store.Stretch) store.Watcher {
	fork := *w
	fork.options.Changed, fork.tracks, fork.ended = nil, slices.Clone(w.tracks), slices.Clone(w.ended)
	for i := range fork.tracks {
		if t := &fork.tracks[i]; t.open != nil {
			t.open = new(*t.open)
		}
	}
	fork.Stretch(open)
	fork.stretch, fork.ledger, fork.open = stretch{}, w.ledger, *open.Stretch
	return &fork
}

// Stretch implements store.Watcher.
func (w *watch) Stretch(passed *store.Stretch) {
	s := &w.stretch
	s.Stretch, s.Criteria, s.habits = *passed, criteria.Get(), &w.habits
	s.learn()
	w.bookStretch(s)
	w.now = max(w.now, s.End)
	if w.fault != nil {
		w.prolongOutage(w.now)
	}
	for i := range w.tracks {
		t := &w.tracks[i]
		var found sign
		if t.rule.observe != nil {
			found = t.rule.observe(s)
		}
		switch {
		case found.holds:
			w.hold(t, s, found)
			continue
		case t.open != nil && t.rule.kind == flag && t.open.holding:
			t.open.holding = false
		case found.refutes:
			t.streak = streak{}
		case t.streak.excess > 0:
			t.streak.add(0, found.judged, t.rule.tolerated)
		}
		w.endAfterPause(t, s.End)
	}
}

func (w *watch) endAfterPause(t *track, now time.Duration) {
	if t.open != nil && !t.open.holding && now-t.open.End > criteria.Get().IncidentPauseSeconds.Duration() {
		w.end(t)
	}
}

// extend returns the incident to which that time belongs.
func (w *watch) extend(t *track, from, to time.Duration) *incident {
	if t.streak.excess <= 0 && t.rule.observe != nil || from-t.heldAt > store.LongWindow {
		t.streak = streak{}
		if t.open != nil && t.open.established && t.rule.kind == slowdown && from > t.open.End {
			w.end(t)
		}
	}
	w.endAfterPause(t, from)
	if t.open != nil && !t.open.holding && t.open.Start-to > criteria.Get().IncidentPauseSeconds.Duration() {
		w.end(t) // an old line of the kernel log has come after a newer event
	}
	if t.open == nil {
		w.lastID++
		t.open = &incident{rule: t.rule, id: w.lastID}
		t.open.Start, t.open.End = from, from
	}
	t.open.End = max(t.open.End, to)
	t.heldAt, t.ever = t.open.End, true
	return t.open
}

func (w *watch) hold(t *track, s *stretch, found sign) {
	i := w.extend(t, s.Start-found.backdated, s.End)
	before := i.standing
	t.streak.add(found.harm, found.judged, t.rule.tolerated)
	t.streak.length += s.Totals.Observed
	i.holding = t.rule.kind == flag
	i.include(s, found)
	i.weigh(s, &t.streak, found)
	w.tellIf(i.standing != before && t.rule.name != "")
}

func (w *watch) tellIf(changed bool) {
	for n := 0; changed && n < len(w.options.Changed); n++ {
		select {
		case w.options.Changed[n] <- struct{}{}:
		default:
		}
	}
}

// trackOf returns that of the condition's first rule, or nil if it has none.
func (w *watch) trackOf(name Name) *track {
	return w.trackWhere(func(r *rule) bool { return r.name == name })
}

func (w *watch) trackWhere(matches func(*rule) bool) *track {
	for n := range w.tracks {
		if matches(w.tracks[n].rule) {
			return &w.tracks[n]
		}
	}
	return nil
}

// Fault implements store.Watcher.
func (w *watch) Fault(at time.Duration, err error) {
	t := w.trackOf(NoAnswer)
	if w.fault != nil || !w.ledger.begun {
		w.ledger.book(at, at, [Down]float64{}, Down)
	}
	if w.fault == nil {
		t.streak.add(0, (at - t.heldAt).Seconds(), t.rule.tolerated)
		if t.streak.excess <= 0 {
			t.streak = streak{}
		}
		w.extend(t, at, at).times++
	}
	if err != nil && (t.open.cause == nil || errors.Is(t.open.cause, gpu.ErrSilent)) {
		t.open.cause = err
	}
	w.prolongOutage(at)
	w.fault, t.open.holding = err, err != nil
}

// prolongOutage counts the time up to now, or gives back what a stretch has counted beyond it.
func (w *watch) prolongOutage(now time.Duration) {
	t := w.trackOf(NoAnswer)
	i, gain := t.open, max(now, t.open.Start)-t.open.End
	before := i.standing
	t.streak.add(gain.Seconds(), 0, t.rule.tolerated)
	i.End, i.down, i.harm = i.End+gain, i.down+gain, max(i.harm, t.streak.harm)
	t.heldAt = i.End
	i.established = i.harm >= longOutage.Seconds() || !errors.Is(i.cause, gpu.ErrSilent)
	i.notable = i.established
	w.tellIf(i.standing != before)
}

// maxEnded is how many incidents a GPU keeps besides those in progress.
const maxEnded = 32

func (w *watch) end(t *track) {
	i := t.open
	t.open = nil
	if i.established && t.rule.kind != state {
		t.streak = streak{} // its harm has been told
	}
	if !i.notable {
		return
	}
	w.keep(i)
	w.tellIf(t.rule.name != "")
}

func (w *watch) keep(i *incident) {
	w.ended = append(w.ended, i)
	if len(w.ended) > maxEnded {
		w.makeRoom()
	}
}

// makeRoom drops an incident that is too old, or else the mildest notice that a live verdict no longer
// needs. Where there is none, it joins the two closest incidents of one rule, so a problem is never lost.
func (w *watch) makeRoom() {
	if n := slices.IndexFunc(w.ended, func(i *incident) bool { return w.options.Keep > 0 && w.now-i.End > w.options.Keep && !i.holding }); n >= 0 {
		w.ended = slices.Delete(w.ended, n, n+1)
		return
	}
	notices := slices.DeleteFunc(slices.Clone(w.ended), func(i *incident) bool {
		return i.established && !i.rule.mild && (i.told == nil || i.told.Severity == Problem) || w.now-i.End < store.LongWindow
	})
	if len(notices) > 0 {
		mildest := slices.MinFunc(notices, func(a, b *incident) int {
			return cmp.Or(min(len(a.rule.name), 1)-min(len(b.rule.name), 1), cmp.Compare(a.lost, b.lost), cmp.Compare(a.End-a.Start, b.End-b.Start))
		})
		w.ended = slices.DeleteFunc(w.ended, func(i *incident) bool { return i == mildest })
		return
	}
	first, second, closest := -1, -1, time.Duration(0)
	type kind struct {
		*rule
		told Name
	}
	latest := map[kind]int{}
	for n, i := range w.ended {
		of := kind{rule: i.rule}
		if i.told != nil {
			of = kind{told: i.told.Condition}
		}
		if before, found := latest[of]; found && (first < 0 || i.Start-w.ended[before].End < closest) {
			first, second, closest = before, n, i.Start-w.ended[before].End
		}
		latest[of] = n
	}
	if first >= 0 {
		w.ended[second] = w.ended[first].joined(w.ended[second])
		w.ended = slices.Delete(w.ended, first, first+1)
	}
}

// incidents returns those that have ended, and then those in progress.
func (w *watch) incidents() (all []*incident) {
	all = slices.Clone(w.ended)
	for _, t := range w.tracks {
		if t.open != nil {
			all = append(all, t.open)
		}
	}
	return all
}
