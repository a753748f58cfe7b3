package store

import (
	"errors"
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// SetFault marks the GPU as down, or with nil as no longer down. A later cause replaces an earlier one.
func (g *GPU) SetFault(now time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Fault(now, err)
	wasDown := g.fault != nil
	isDown := err != nil
	if g.options.Span.endedBy(now) || (!wasDown && !isDown) {
		return
	}
	if !g.hidden {
		g.judging.noteFault(now.Round(time.Millisecond), err)
	}
	switch {
	case !wasDown:
		g.goDown()
	case !isDown:
		g.comeBack()
	}
	g.fault = err
	g.options.tellChanged()
}

func (g *GPU) goDown() {
	g.shown = true
	// Readings from before the fault must not be served once the GPU is back.
	g.aggregator.SetPowerLimits(0, 0)
	for group := range g.groups {
		g.groups[group].forgetValues()
	}
}

func (g *GPU) comeBack() {
	g.excused = false
	// If the GPU falls off the bus again, that is a new fault, however soon it comes.
	if xid, counted := g.xids[gpu.XidFellOffBus]; counted {
		xid.byRoute = [gpu.NumRoutes]uint64{}
		g.xids[gpu.XidFellOffBus] = xid
	}
}

// outage is a time in which the GPU was down.
type outage struct {
	start, end time.Duration
	cause      error
}

// notOver is the end of an outage that goes on.
const notOver = time.Duration(math.MaxInt64)

// noteFault begins an outage, or with nil ends it. If the cause so far is only that the GPU is silent, a new cause replaces it.
func (j *judging) noteFault(at time.Duration, err error) {
	j.begin(at)
	// A second that has been judged stays as it is.
	at = max(at, j.until)
	last := len(j.outages) - 1
	isDown := last >= 0 && j.outages[last].end == notOver
	switch {
	case !isDown && err == nil:
	case !isDown:
		j.outages = append(j.outages, outage{start: at, end: notOver, cause: err})
	case err == nil:
		j.outages[last].end = max(at, j.outages[last].start)
	case errors.Is(j.outages[last].cause, gpu.ErrSilent):
		j.outages[last].cause = err
	}
}

// downtime sums the outages between two times.
func (j *judging) downtime(from, until time.Duration) (down diagnosis.Downtime) {
	for _, o := range j.outages {
		// An outage that begins just as a second ends belongs to the next second. That may be the present instant, which has no length.
		isThatInstant := o.start == from && from == until
		if o.start >= until && !isThatInstant {
			break
		}
		start := max(o.start, from)
		if down.Cause == nil {
			down.Start = start
		}
		down.End = min(o.end, until)
		down.Length += max(down.End-start, 0)
		down.GoesOn = o.end > until
		if down.Cause == nil || errors.Is(down.Cause, gpu.ErrSilent) {
			down.Cause = o.cause
		}
		if o.start >= from && until > from {
			down.Begun++
		}
	}
	return down
}

// takeDowntime is downtime for the next second. It forgets the outages that end in it.
func (j *judging) takeDowntime(from, until time.Duration) diagnosis.Downtime {
	down := j.downtime(from, until)
	for len(j.outages) > 0 && j.outages[0].end <= until {
		j.outages = j.outages[1:]
	}
	return down
}

// nextOutageEdge returns when an outage next begins or ends, or else limit.
func (j *judging) nextOutageEdge(limit time.Duration) time.Duration {
	for _, o := range j.outages {
		for _, edge := range [...]time.Duration{o.start, o.end} {
			if edge > j.until {
				return min(edge, limit)
			}
		}
	}
	return limit
}
