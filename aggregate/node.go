package aggregate

import (
	"slices"
	"sync"
	"time"
)

// maxQueuedSpans is five seconds of power at 50 values a second. A GPU whose
// power is later than that counts as unknown.
const maxQueuedSpans = 256

// NodePower sums the power of several GPUs at each instant. The sum is known
// only for time that every member has covered, so it is never too low. It is
// safe for concurrent use.
type NodePower struct {
	mu      sync.Mutex
	members []*nodeMember
	// summedUntil is how far the members' spans have been used.
	summedUntil time.Duration
	config      Config
	record      *nodeRecord // nil until the sum is first known
}

// NewNodePower returns a sum with no member. Only RunTimeline, NoWindow and From of config are used.
func NewNodePower(config Config) *NodePower {
	return &NodePower{config: config, summedUntil: max(config.From, 0)}
}

// Join makes a GPU's power a part of the sum. It must come before a is in use.
// What was summed without this GPU was too low, and is forgotten.
func (n *NodePower) Join(a *Aggregator) {
	n.mu.Lock()
	defer n.mu.Unlock()
	a.member = &nodeMember{node: n, spans: make([]powerSpan, 0, maxQueuedSpans)}
	n.members = append(n.members, a.member)
	n.record = nil
}

// BeginRun forgets what has been summed, and sums only the power from that time on.
func (n *NodePower) BeginRun(from time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.summedUntil = max(n.summedUntil, from)
	n.record = nil
}

// Leave undoes Join.
func (n *NodePower) Leave(a *Aggregator) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.members = slices.DeleteFunc(n.members, func(m *nodeMember) bool { return m == a.member })
}

// powerSpan is a time in which power did not change.
type powerSpan struct {
	from, to time.Duration
	watts    float64
	// resolution is how often the source refreshes.
	resolution time.Duration
	// idle tells that no kernel is known to have run.
	idle bool
}

func (s powerSpan) sameAs(other powerSpan) bool {
	return s.watts == other.watts && s.idle == other.idle
}

// plus returns the sum of two spans, for the time that both cover.
func (s powerSpan) plus(other powerSpan) powerSpan {
	return powerSpan{
		from:       max(s.from, other.from),
		to:         min(s.to, other.to),
		watts:      s.watts + other.watts,
		resolution: max(s.resolution, other.resolution),
		idle:       s.idle && other.idle,
	}
}

// nodeMember holds one GPU's power until the others have caught up.
type nodeMember struct {
	node  *NodePower
	spans []powerSpan
	// next is the first span that is not used up.
	next int
}

func (m *nodeMember) add(span powerSpan) {
	m.node.mu.Lock()
	defer m.node.mu.Unlock()
	m.enqueue(span)
	m.node.sum()
}

func (m *nodeMember) enqueue(span powerSpan) {
	if m.next < len(m.spans) {
		last := &m.spans[len(m.spans)-1]
		if last.to == span.from && last.sameAs(span) {
			last.to = span.to
			return
		}
	}
	if len(m.spans) == maxQueuedSpans {
		// The spans that are used up make room. If there is none, the oldest span is lost.
		m.spans = slices.Delete(m.spans, 0, max(m.next, 1))
		m.next = 0
	}
	m.spans = append(m.spans, span)
}

// sum adds up the spans until a member has none left.
func (n *NodePower) sum() {
	for len(n.members) > 0 {
		total := powerSpan{from: n.summedUntil, to: forever, idle: true}
		for _, m := range n.members {
			for m.next < len(m.spans) && m.spans[m.next].to <= n.summedUntil {
				m.next++
			}
			if m.next == len(m.spans) {
				return
			}
			total = total.plus(m.spans[m.next])
		}
		if total.from < total.to {
			if n.record == nil {
				n.record = newNodeRecord(total.from, n.config)
			}
			n.record.add(total)
		}
		n.summedUntil = max(total.from, total.to)
	}
}

// Summaries describes the run, and the window as in [Aggregator.Snapshot].
func (n *NodePower) Summaries(now, window time.Duration) (run, recent NodePowerSummary) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.record == nil {
		return run, recent
	}
	// The sum can be a few seconds late. The window begins earlier by as much,
	// so that no peak falls between two scrapes.
	end := now
	if now-n.summedUntil <= entriesHold {
		end = n.summedUntil
	}
	return n.record.runSummary(), n.record.summary(windowStart(end, window), end)
}

// Between describes a part of the run, with its timeline. It knows only the
// whole run, and times that are [InWindow].
func (n *NodePower) Between(from, to, now time.Duration) (NodePowerSummary, []Point) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.record != nil && InWindow(max(from, 0), now):
		from = max(from, 0).Truncate(time.Second)
		to = min(to, now)
		return n.record.summary(from, to), n.record.ring.points(from, to)
	case n.record != nil && from <= n.record.timeline.origin && to >= now:
		return n.record.runSummary(), nil
	default:
		return NodePowerSummary{}, nil
	}
}

// Rhythms returns the times in which the sum had a clear period, oldest first.
// If there were many, it returns the first and the latest few.
func (n *NodePower) Rhythms(now time.Duration) []Rhythm {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.record == nil {
		return nil
	}
	return n.record.rhythm.at(now)
}

// RunTimeline is like [Aggregator.RunTimeline], with only power and Observed set.
func (n *NodePower) RunTimeline() []Point {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.record == nil {
		return nil
	}
	return slices.Clone(n.record.timeline.points)
}

// WindowTimeline is like [Aggregator.WindowTimeline], with only power and Observed set.
func (n *NodePower) WindowTimeline(now, window time.Duration) []Point {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.record == nil {
		return nil
	}
	return n.record.ring.points(windowStart(now, window), now)
}
