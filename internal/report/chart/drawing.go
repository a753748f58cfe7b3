// Package chart draws timelines and distributions as inline SVG. A chart
// scales to any size, while its labels keep theirs. It has classes in place
// of colours, so that a style sheet can give it a light and a dark scheme.
package chart

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"slices"
	"strconv"
)

// Shapes are placed on a grid of whole numbers, which are short and quick to write.
const gridWidth, gridHeight = 1920, 200

// step is a range of values over a range of x, on the grid.
type step struct{ left, right, top, bottom int }

// drawing is an SVG in the making.
type drawing struct {
	x, y axis
	// shapes are scaled with the chart. labels are placed by percent.
	shapes, labels []byte
}

func (d *drawing) step(left, right, low, high float64) step {
	column := func(x float64) int { return int(math.Round(gridWidth * d.x.share(x))) }
	row := func(y float64) int { return int(math.Round(gridHeight * (1 - d.y.share(y)))) }
	return step{column(left), column(right), row(high), row(low)}
}

// pen writes a path of horizontal and vertical lines. It joins those that go
// the same way, so a steady signal takes only a few bytes.
type pen struct {
	path          []byte
	x, y, pending int
}

func (p *pen) command(letter byte, number int) {
	p.path = strconv.AppendInt(append(p.path, letter), int64(number), 10)
}

func (p *pen) flush() {
	if p.pending != 0 {
		p.command('h', p.pending)
		p.pending = 0
	}
}

func (p *pen) moveTo(x, y int) {
	p.flush()
	p.command('M', x)
	p.command(' ', y)
	p.x, p.y = x, y
}

// stepTo goes up or down to y, and then across to x.
func (p *pen) stepTo(x, y int) {
	if y != p.y {
		p.flush()
		p.command('v', y-p.y)
	}
	p.pending += x - p.x
	p.x, p.y = x, y
}

// trace appends a path along the tops of the steps. If closed, it returns along
// their bottoms. It starts a new outline wherever two steps do not touch.
func trace(path []byte, steps []step, closed bool) []byte {
	p := pen{path: path}
	first := 0
	for i, s := range steps {
		if i == first {
			p.moveTo(s.left, s.top)
		}
		p.stepTo(s.right, s.top)
		if i+1 < len(steps) && steps[i+1].left == s.right {
			continue
		}
		if closed {
			// Without this, the way back along a flat band would cancel the way there.
			p.flush()
			for _, back := range slices.Backward(steps[first : i+1]) {
				p.stepTo(back.left, back.bottom)
			}
			p.flush()
			p.path = append(p.path, 'z')
		}
		first = i + 1
	}
	p.flush()
	return p.path
}

func (d *drawing) add(markup string) { d.shapes = append(d.shapes, markup...) }

func (d *drawing) path(attributes string, steps []step, closed bool) {
	if len(steps) > 0 {
		d.add(`<path ` + attributes + ` d="`)
		d.shapes = trace(d.shapes, steps, closed)
		d.add(`"/>`)
	}
}

func (d *drawing) band(class string, steps []step) { d.path(`class="`+class+`"`, steps, true) }

func (d *drawing) line(class string, steps []step) { d.path(`class="`+class+`"`, steps, false) }

func (d *drawing) level(class string, values ...float64) {
	var steps []step
	for _, y := range values {
		steps = append(steps, d.step(d.x.low, d.x.high, y, y))
	}
	d.line(class, steps)
}

func (d *drawing) label(class string, x, y float64, text string) {
	d.labels = fmt.Appendf(d.labels, `<text class="%s" x="%.2f%%" y="%.1f%%">%s</text>`, class, 100*x, 100*(1-y), html.EscapeString(text))
}

// grid draws a line and a label at each tick of the y axis.
func (d *drawing) grid() {
	ticks := d.y.ticks()
	d.level("grid", ticks...)
	for _, tick := range ticks {
		d.label("y", 0, d.y.share(tick), d.y.text(tick))
	}
}

// xLabels marks every second label as minor, so that a narrow page can hide it.
func (d *drawing) xLabels() {
	for i, tick := range d.x.ticks() {
		// A label at the very end would stick out of the page.
		if at := d.x.share(tick); at <= 0.96 {
			d.label([]string{"x", "x minor"}[i%2], at, 0, d.x.text(tick))
		}
	}
}

// zoomLabels are filled in by the page's script, while it shows a part of the time.
func (d *drawing) zoomLabels() {
	for i, at := range []float64{0.1, 0.3, 0.5, 0.7, 0.9} {
		d.label([]string{"x zoomed minor", "x zoomed"}[i%2], at, 0, "")
	}
}

// svg is safe in a page: classes are this program's own, and labels are escaped.
func (d *drawing) svg() template.HTML {
	return template.HTML(fmt.Sprintf(`<svg class="plot" aria-hidden="true"><svg viewBox="0 0 %d %d" preserveAspectRatio="none">%s</svg>%s</svg>`,
		gridWidth, gridHeight, d.shapes, d.labels))
}
