package chart

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// Timeline draws several signals of one GPU, or of a node, on the same time
// axis. What its charts have in common is drawn once, by [Timeline.Times].
type Timeline struct {
	id        string
	span      Span
	points    []aggregate.Point
	knowsBusy bool
	// scratch and buffer are reused by each shape and each chart.
	scratch []step
	buffer  []byte
}

// Level is a named horizontal line, such as a power limit.
type Level struct {
	Name, Class string
	Value       float64
}

// Mark is a stretch of time to point out. Class must be a plain word.
type Mark struct {
	Start, End time.Duration
	Class      string
}

// NewTimeline returns nil if there is nothing to draw. The id must be a plain
// word that is unique in the page. knowsBusy is as in [aggregate.Snapshot].
func NewTimeline(id string, span Span, points []aggregate.Point, knowsBusy bool) *Timeline {
	if span.End <= span.Start || !slices.ContainsFunc(points, func(p aggregate.Point) bool { return p.Observed > 0 }) {
		return nil
	}
	return &Timeline{id: id, span: span, points: points, knowsBusy: knowsBusy}
}

func observed(p *aggregate.Point) time.Duration { return p.Observed }

func reasonsKnown(p *aggregate.Point) time.Duration { return p.ReasonsKnown }

// loadKnown is the time in which busy could be told from idle.
func loadKnown(p *aggregate.Point) time.Duration { return max(p.ReasonsKnown, p.Utilization.Over) }

func idle(p *aggregate.Point) time.Duration { return max(loadKnown(p)-p.Busy, 0) }

// Idle returns the time that is shaded as idle.
func (t *Timeline) Idle() (sum time.Duration) {
	for i := range t.points {
		sum += idle(&t.points[i])
	}
	return sum
}

// HasGaps reports whether there is enough time without readings to be visible.
// Throttle reasons that were read at other times count as missing too.
func (t *Timeline) HasGaps() bool {
	length := t.span.End - t.span.Start
	covered := func(known func(*aggregate.Point) time.Duration) (sum time.Duration) {
		for i := range t.points {
			if p := &t.points[i]; known(p) > 0 {
				sum += min(p.Start+p.Width, t.span.End) - max(p.Start, t.span.Start)
			}
		}
		return sum
	}
	return length-cmp.Or(covered(reasonsKnown), covered(observed)) > length/400
}

// steps returns a step for each point that has a range. The next call overwrites them.
func (t *Timeline) steps(d *drawing, of func(*aggregate.Point) aggregate.Range) []step {
	t.scratch = slices.Grow(t.scratch[:0], len(t.points))
	for i := range t.points {
		p := &t.points[i]
		if r := of(p); r.Valid {
			t.scratch = append(t.scratch, d.step(t.span.seconds(p.Start), t.span.seconds(p.Start+p.Width), r.Min, r.Max))
		}
	}
	return t.scratch
}

// percentOf returns a part of a point's observed time, in percent.
func percentOf(p *aggregate.Point, part time.Duration) float64 {
	if p.Observed == 0 {
		return 0
	}
	return min(max(100*float64(part)/float64(p.Observed), 0), 100)
}

// shade colours each point over the chart's whole height. The opacity is the
// share of the point's time, rounded up to a tenth.
func (t *Timeline) shade(d *drawing, class string, part func(*aggregate.Point) time.Duration) {
	tenthsOf := func(p *aggregate.Point) int { return int(math.Ceil(percentOf(p, part(p)) / 10)) }
	var used [11]bool
	for i := range t.points {
		used[tenthsOf(&t.points[i])] = true
	}
	for tenths := 1; tenths <= 10; tenths++ {
		if used[tenths] {
			steps := t.steps(d, func(p *aggregate.Point) aggregate.Range {
				return aggregate.Range{Min: d.y.low, Max: d.y.high, Valid: tenthsOf(p) == tenths}
			})
			d.path(fmt.Sprintf(`class="shade %s" fill-opacity="%.1f"`, class, float64(tenths)/10), steps, true)
		}
	}
}

// The parts that several charts share.
const (
	idlePart   = "idle"
	seenPart   = "seen"
	causesPart = "causes"
)

func (t *Timeline) use(d *drawing, part string) { d.add(`<use href="#` + t.id + "-" + part + `"/>`) }

func (t *Timeline) begin(y axis) *drawing {
	d := &drawing{x: t.span.axis(), y: y, shapes: t.buffer[:0]}
	t.use(d, seenPart)
	return d
}

func (t *Timeline) finish(d *drawing) template.HTML {
	t.buffer = d.shapes
	return d.svg()
}

// beginFromZero leaves room for the highest reading and for the levels.
func (t *Timeline) beginFromZero(highest, parts float64, levels []Level) *drawing {
	for _, level := range levels {
		highest = max(highest, level.Value)
	}
	return t.begin(valueAxis(0, 1.08*highest, parts, ""))
}

func (d *drawing) levels(levels []Level) {
	for _, level := range levels {
		d.level("level "+level.Class, level.Value)
	}
}

func meanOf(i aggregate.Integral) aggregate.Range {
	mean, known := i.Mean()
	return aggregate.Range{Min: mean, Max: mean, Valid: known}
}

// Clock draws the SM clock, shaded by the share of time throttled. The clock
// while busy is drawn over a paler band of all readings. The episodes are
// marked with their numbers, from 1, and the marks are bars along the bottom.
func (t *Timeline) Clock(seen aggregate.Range, levels []Level, episodes []aggregate.Episode, marks []Mark) template.HTML {
	d := t.beginFromZero(seen.Max, 5, levels)
	for cause := range aggregate.NumThrottleCauses {
		t.shade(d, cause.String(), func(p *aggregate.Point) time.Duration { return p.Throttled[cause] })
	}
	d.grid()
	all := t.steps(d, func(p *aggregate.Point) aggregate.Range { return p.SMClock })
	if t.knowsBusy {
		d.band("resting", all)
		d.band("range", t.steps(d, func(p *aggregate.Point) aggregate.Range { return p.BusySMClock }))
		d.line("mean", t.steps(d, func(p *aggregate.Point) aggregate.Range { return meanOf(p.MeanBusyClock) }))
	} else {
		d.band("range only", all)
	}
	d.levels(levels)
	t.mark(d, episodes)
	for _, m := range marks {
		if m.End >= t.span.Start && m.Start <= t.span.End {
			d.band("incident "+m.Class, []step{d.step(t.span.seconds(m.Start), t.span.seconds(m.End), 0, d.y.high/20)})
		}
	}
	return t.finish(d)
}

// mark leaves out a number that would cover an earlier one.
func (t *Timeline) mark(d *drawing, episodes []aggregate.Episode) {
	const room = 0.035
	var numbered []float64
	for i, episode := range episodes {
		at := d.x.share(t.span.seconds(episode.Start))
		d.label("mark "+episode.Cause.String(), at, 1, "▾")
		if !slices.ContainsFunc(numbered, func(other float64) bool { return math.Abs(at-other) < room }) {
			numbered = append(numbered, at)
			d.label("number", at, 1, strconv.Itoa(i+1))
		}
	}
}

// Throttled draws the share of each point's time that was throttled, stacked by cause.
func (t *Timeline) Throttled() template.HTML {
	d := &drawing{x: t.span.axis(), y: percentAxis()}
	t.use(d, causesPart)
	d.grid()
	return t.finish(d)
}

func (t *Timeline) stackCauses(d *drawing) {
	for cause := range aggregate.NumThrottleCauses {
		d.band("bar "+cause.String(), t.steps(d, func(p *aggregate.Point) aggregate.Range {
			var below time.Duration
			for _, throttled := range p.Throttled[:cause] {
				below += throttled
			}
			return aggregate.Range{Min: percentOf(p, below), Max: percentOf(p, below+p.Throttled[cause]), Valid: p.Throttled[cause] > 0}
		}))
	}
}

// Utilization draws the mean utilisation of each point.
func (t *Timeline) Utilization() template.HTML {
	return t.load(func(p *aggregate.Point) (float64, bool) { return p.Utilization.Mean() })
}

// Busy draws the busy share of each point. It is the load of a GPU that has no utilisation.
func (t *Timeline) Busy() template.HTML {
	return t.load(func(p *aggregate.Point) (float64, bool) { return 100 - percentOf(p, idle(p)), loadKnown(p) > 0 })
}

func (t *Timeline) load(percent func(*aggregate.Point) (float64, bool)) template.HTML {
	d := t.begin(percentAxis())
	d.grid()
	steps := t.steps(d, func(p *aggregate.Point) aggregate.Range {
		value, known := percent(p)
		return aggregate.Range{Max: value, Valid: known}
	})
	d.band("area", steps)
	d.line("mean", steps)
	return t.finish(d)
}

// Power draws the range of power in each point, and its mean.
func (t *Timeline) Power(seen aggregate.Range, levels []Level) template.HTML {
	d := t.beginFromZero(seen.Max, 4, levels)
	d.grid()
	d.band("range", t.steps(d, func(p *aggregate.Point) aggregate.Range { return p.Power }))
	d.line("mean", t.steps(d, func(p *aggregate.Point) aggregate.Range { return meanOf(p.MeanPower) }))
	d.levels(levels)
	return t.finish(d)
}

// Temperature draws the range of temperature in each point.
func (t *Timeline) Temperature(seen aggregate.Range) template.HTML {
	d := t.begin(valueAxis(max(seen.Min-8, 0), seen.Max+5, 3.5, ""))
	d.grid()
	d.band("range only", t.steps(d, func(p *aggregate.Point) aggregate.Range { return p.Temperature }))
	return t.finish(d)
}

// Times draws the labels of the time axis, to stand under the last chart. It
// also defines the shared parts, so a page with any of the charts must have it.
func (t *Timeline) Times() template.HTML {
	d := &drawing{x: t.span.axis(), y: percentAxis(), shapes: t.buffer[:0]}
	define := func(part string, draw func()) {
		d.add(`<defs><g id="` + t.id + "-" + part + `">`)
		draw()
		d.add(`</g></defs>`)
	}
	// A chart's own background means "no readings". This covers it where there were some.
	cover := func(known func(*aggregate.Point) time.Duration) {
		d.band("seen", t.steps(d, func(p *aggregate.Point) aggregate.Range { return aggregate.Range{Max: 100, Valid: known(p) > 0} }))
		t.use(d, idlePart)
	}
	define(idlePart, func() { t.shade(d, "idle", idle) })
	define(seenPart, func() { cover(observed) })
	define(causesPart, func() {
		cover(reasonsKnown)
		t.stackCauses(d)
	})
	d.xLabels()
	d.zoomLabels()
	return t.finish(d)
}
