package sampler

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// quickTurn is the longest turn that may share a goroutine. An H100's calls
	// for one sample take 60 µs, and a call that needs the firmware 400 µs or more.
	quickTurn = 300 * time.Microsecond
	// After a slow turn, a loop runs alone for aloneFactor times that turn's
	// length. So it rarely delays the others, even if its slow turns are far apart.
	aloneFactor = 1000
	// mostPatience is for long intervals.
	mostPatience = 5 * time.Millisecond
)

// runner takes the turns of the sampling loops at their deadlines. Waking a
// goroutine costs more than a quick turn does, so one goroutine takes all the
// quick turns. Two rules keep the loops isolated:
//
//   - A loop that has had a slow turn takes its next turns on its own goroutine.
//   - If a turn blocks the shared goroutine, a new one takes over the other loops.
//     The old one ends when that turn does, so a loop never holds more than one.
type runner struct {
	clock gpu.Clock
	// patience is how long the turns of one deadline may take together.
	patience time.Duration
	alarm    *time.Timer
	done     <-chan struct{}

	mu      sync.Mutex
	waiting []*loop // earliest first
	loops   int
	asleep  bool // the shared goroutine waits for the alarm
	stopped bool
}

// turn does one round of a loop. It returns when it ended, and the next
// deadline. A deadline of forever ends the loop.
type turn func() (end, next time.Duration)

type loop struct {
	turn                 turn
	deadline, aloneUntil time.Duration
	// wake gives the loop back to its own goroutine.
	wake chan struct{}
}

// newRunner returns a runner that works until ctx ends.
func newRunner(ctx context.Context, clock gpu.Clock, interval time.Duration) *runner {
	r := &runner{clock: clock, patience: min(interval/2, mostPatience), alarm: time.NewTimer(forever), done: ctx.Done()}
	context.AfterFunc(ctx, r.stop)
	go r.share()
	return r
}

// repeat takes a turn now, and again at each deadline, until the loop ends or
// the runner stops. The turns never overlap, but their goroutine can change.
func (r *runner) repeat(turn turn) {
	l := &loop{turn: turn, wake: make(chan struct{}, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loops++
	for !r.stopped && l.deadline != forever {
		r.take(l, r.clock.Now())
		r.mu.Unlock()
		<-l.wake
		r.mu.Lock()
	}
	r.loops--
}

// take runs a turn, and queues the next one. It unlocks mu meanwhile.
func (r *runner) take(l *loop, start time.Duration) (end time.Duration) {
	r.mu.Unlock()
	end, l.deadline = l.turn()
	r.mu.Lock()

	if length := end - start; length > min(quickTurn, r.patience/time.Duration(r.loops)) {
		l.aloneUntil = max(l.aloneUntil, end+aloneFactor*min(length, hangAfter))
	}
	if r.stopped || l.deadline == forever {
		l.wake <- struct{}{}
		return end
	}
	i := len(r.waiting)
	for i > 0 && r.waiting[i-1].deadline > l.deadline {
		i--
	}
	r.waiting = slices.Insert(r.waiting, i, l)
	if i == 0 && r.asleep {
		r.alarm.Reset(l.deadline - end)
	}
	return end
}

// share is the shared goroutine. It ends when another has taken over.
func (r *runner) share() {
	successor := time.AfterFunc(forever, r.share)
	for {
		r.mu.Lock()
		r.asleep = false
		successor.Reset(r.patience)
		r.takeDue()
		if !successor.Stop() {
			r.mu.Unlock()
			return
		}
		if len(r.waiting) > 0 {
			r.alarm.Reset(r.waiting[0].deadline - r.clock.Now())
		}
		r.asleep = true
		r.mu.Unlock()
		select {
		case <-r.alarm.C:
		case <-r.done:
			return
		}
	}
}

func (r *runner) takeDue() {
	for now := r.clock.Now(); len(r.waiting) > 0 && r.waiting[0].deadline <= now; {
		l := r.waiting[0]
		r.waiting = slices.Delete(r.waiting, 0, 1)
		if now < l.aloneUntil {
			l.wake <- struct{}{}
		} else {
			now = r.take(l, now)
		}
	}
}

func (r *runner) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.waiting {
		l.wake <- struct{}{}
	}
	r.stopped, r.waiting = true, nil
}
