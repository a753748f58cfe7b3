package smilog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// tracePlayback repeats on a store the writes that a trace of format 2 lists.
// It mends and infers nothing, because the trace says all that the run knew.
type tracePlayback struct {
	*stage
	reader   *reader
	readings map[string]gpu.Reading

	start   time.Time
	gpus    map[string]*replayedGPU
	ended   bool
	dropped int64
}

func newTracePlayback(s *stage, r *reader) *tracePlayback {
	p := &tracePlayback{stage: s, reader: r, readings: map[string]gpu.Reading{}, gpus: map[string]*replayedGPU{}}
	for reading := range gpu.NumReadings {
		if reading.Info().Measured() {
			p.readings[reading.Info().Name] = reading
		}
	}
	return p
}

func (p *tracePlayback) play(ctx context.Context) error {
	for {
		r, err := p.reader.next()
		switch {
		case errors.Is(err, io.EOF):
			return p.finish()
		case err != nil:
		case p.reader.count == 1:
			err = p.begin(r)
		case p.ended || !r.has(colEvent) || strings.EqualFold(r.cell(colEvent), eventStart):
			err = fmt.Errorf("line %d: another trace or log begins here; give each a file of its own", r.line)
		default:
			err = p.playRow(ctx, r)
		}
		if err != nil {
			return err
		}
	}
}

func (p *tracePlayback) begin(r *row) error {
	if r.number(colFormat) > traceFormat {
		return fmt.Errorf("line %d: the trace has format %.20s, from a newer gpupulse_exporter", r.line, r.cell(colFormat))
	}
	d := detailsReader{cell: r.cell(colDetails)}
	if !r.has(colTimestamp) || !strings.EqualFold(r.cell(colEvent), eventStart) || d.get("source") == "" {
		return fmt.Errorf("line %d: the trace does not begin with a whole start row. Keep all its columns, and its rows in their order", r.line)
	}
	p.start = r.time
	p.setOrigin(r.time.Add(nanoseconds(&d)))
	if strings.EqualFold(d.get("source"), "demo") {
		p.note("This trace was saved from the demo: its GPUs are simulated, and nothing in it was measured.")
	}
	p.store.SetDriver(nil)
	return nil
}

// nanoseconds returns what a row's time has beyond its timestamp.
func nanoseconds(d *detailsReader) time.Duration {
	return time.Duration(d.integer(d.get("ns"))) % time.Millisecond
}

func (p *tracePlayback) playRow(ctx context.Context, r *row) error {
	d := &detailsReader{cell: r.cell(colDetails)}
	since := r.time.Sub(p.start)
	if since.Abs() > maxSpan {
		return errTooLate(r.line)
	}
	at := since + nanoseconds(d)
	if err := p.pacer.await(ctx, at); err != nil {
		return err
	}

	switch event := strings.ToLower(r.cell(colEvent)); event {
	case eventEnd:
		// The run's report was made for this time, even if a last sample came a little later.
		p.ended = true
		p.now.Store(int64(max(at, 0)))
		p.store.SetDriver(d.fault())
	case eventNote:
		if len(p.notes) < maxGPUs {
			p.note(d.text(d.get("text")))
		}
	case eventForbidden:
		if index, err := indexOf(r); err == nil && index < maxGPUs {
			p.store.SetForbidden(index, gpu.ErrForbidden)
		}
	default:
		if err := p.playForGPU(r, event, at, d); err != nil {
			return fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	if d.err != nil {
		p.reader.skip(r.line, d.err)
	}
	return nil
}

// indexOf drops the suffix that tells apart two GPUs with one index.
func indexOf(r *row) (int, error) {
	text, _, _ := strings.Cut(r.cell(colIndex), ".")
	index, err := strconv.ParseUint(text, 10, 16)
	return int(index), err
}

// playForGPU sets d.err for a row that it skips, and returns an error that ends the replay.
func (p *tracePlayback) playForGPU(r *row, event string, at time.Duration, d *detailsReader) error {
	key := r.cell(colIndex)
	g := p.gpus[key]
	switch {
	case event == eventGPU:
		return p.describe(r, d)
	case g == nil:
		return fmt.Errorf("no row above it describes GPU %.20q", key)
	case event == eventRemoved:
		if delete(p.gpus, key); g.state != nil {
			p.store.Remove(g.state)
		}
	case g.state == nil:
		p.advance(at)
	case event == "":
		g.addSample(r, at, d)
		p.advance(at)
	case event == eventPower:
		g.addEntry(r, at, d)
	default:
		p.during(max(at, 0), func() { p.playEvent(g, event, d) })
	}
	return nil
}

func (p *tracePlayback) describe(r *row, d *detailsReader) error {
	index, err := indexOf(r)
	if err != nil {
		return fmt.Errorf("%.20q is not a GPU's index", r.cell(colIndex))
	}
	described := d.description(index)
	g := p.gpus[r.cell(colIndex)]
	for _, other := range p.gpus {
		if other != g && other.description.Index == index && other.description.UUID == described.UUID {
			return fmt.Errorf("GPU %d is described twice", index)
		}
	}
	if g == nil {
		if len(p.gpus) == maxGPUs {
			return fmt.Errorf("the trace has more than %d GPUs", maxGPUs)
		}
		g = &replayedGPU{}
		if p.gpus[r.cell(colIndex)] = g; p.store.Devices().Includes(described.Identity) {
			g.state = p.store.Add(described.Identity)
		}
	}
	if g.description = described; g.state == nil {
		return nil
	}
	described.SavedReferenceMHz = savedReference(described.referenceMHz, described.MaxSMClockMHz)
	g.state.Expect(slices.DeleteFunc(slices.Clone(p.options.Groups), func(group gpu.Group) bool { return !described.expected[group] }))
	if g.state.SetIdentity(described.Identity); described.assumeBusy {
		g.state.AssumeBusy()
	}
	return nil
}

func (p *tracePlayback) playEvent(g *replayedGPU, event string, d *detailsReader) {
	enabled := func(group gpu.Group) bool { return slices.Contains(p.options.Groups, group) }
	switch event {
	case eventFault:
		g.state.SetFault(cmp.Or(d.fault(), gpu.ErrLost))
	case eventRecovered:
		g.state.SetFault(nil)
	case eventXid:
		code, err := strconv.ParseUint(d.get("code"), 10, 64)
		if d.check(cmp.Or(d.get("code"), d.cell, "nothing"), "an Xid code", err == nil); err == nil && enabled(gpu.GroupHealth) {
			g.state.CountXid(code)
		}
	case eventXidPoll:
		if enabled(gpu.GroupHealth) {
			g.state.SetXidError(d.fault())
		}
	case eventDropped:
		p.dropped += d.integer(d.get("rows"))
	default:
		for group := range gpu.NumGroups {
			if event != group.String() {
				continue
			}
			if telemetry, err := d.telemetry(p.readings), d.fault(); d.err == nil && enabled(group) {
				g.state.Record(group, telemetry, err)
			}
			return
		}
		d.check(event, "an event that this version knows", false)
	}
}

func (p *tracePlayback) finish() error {
	if len(p.gpus) == 0 && !p.ended {
		return errors.New("the trace has no GPU")
	}
	for _, g := range p.gpus {
		g.flushEntries()
	}
	if p.dropped > 0 {
		p.note(fmt.Sprintf("The trace lacks %d rows, because its file could not be written fast enough.", p.dropped))
	}
	if !p.ended {
		p.note("The trace has no end row, so it was cut short or is still being written.")
	}
	return nil
}
