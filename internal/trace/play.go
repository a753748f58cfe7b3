package trace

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
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// playback repeats on a store the writes that a trace lists. It corrects and
// infers nothing, because the trace says all that the run knew.
type playback struct {
	file     *smilog.File
	to       *store.Replay
	readings map[string]gpu.Reading // by their names

	start          time.Time
	gpus           map[string]*replayedGPU
	ended          bool
	end            time.Duration
	notes, dropped int64
}

// Play streams a trace into the store, until it or ctx ends. It returns the time
// for which the run's report was made. A last sample can be a little later.
func Play(ctx context.Context, file *smilog.File, to *store.Replay) (end time.Duration, err error) {
	p := &playback{file: file, to: to, readings: map[string]gpu.Reading{}, gpus: map[string]*replayedGPU{}}
	for reading := range gpu.NumReadings {
		if info := reading.Info(); info.Measured() {
			p.readings[info.Name] = reading
		}
	}
	for first := true; ; first = false {
		r, err := file.NextTraceRow()
		switch {
		case errors.Is(err, io.EOF):
			return p.finish()
		case err != nil:
			return to.Now(), err
		case first:
			err = p.begin(&r)
		case p.ended || !r.Whole || strings.EqualFold(r.Event, eventStart):
			err = errors.New("another trace or log begins here; give each a file of its own")
		default:
			err = p.playRow(ctx, &r)
		}
		if err != nil {
			return to.Now(), fmt.Errorf("line %d: %w", r.Line, err)
		}
	}
}

func (p *playback) begin(r *smilog.TraceRow) error {
	if r.Format > format {
		return fmt.Errorf("the trace has format %v, from a newer gpupulse_exporter", r.Format)
	}
	d := detailsReader{cell: r.Details}
	if !r.Whole || !strings.EqualFold(r.Event, eventStart) || d.get("source") == "" {
		return errors.New("the trace does not begin with a whole start row. Keep all its columns, and its rows in their order")
	}
	p.start = r.Time
	source, zone := d.source()
	p.to.Begin(r.Time.Add(nanoseconds(&d)).In(zone), source)
	if strings.EqualFold(d.get("source"), "demo") {
		p.file.Note("This trace was saved from the demo: its GPUs are simulated, and nothing in it was measured.")
	}
	p.to.SetDriver(nil)
	return nil
}

// nanoseconds returns what a row's time has beyond its timestamp.
func nanoseconds(d *detailsReader) time.Duration {
	return time.Duration(d.integer(d.get("ns"))) % time.Millisecond
}

func (p *playback) playRow(ctx context.Context, r *smilog.TraceRow) error {
	d := &detailsReader{cell: r.Details}
	since := r.Time.Sub(p.start)
	if since.Abs() > store.MaxReplayTime {
		return store.ErrTooLate
	}
	at := since + nanoseconds(d)
	if err := p.to.Await(ctx, at); err != nil {
		return err
	}

	switch event := strings.ToLower(r.Event); event {
	case eventEnd:
		p.ended, p.end = true, max(at, 0)
		p.to.Advance(at)
		p.to.SetDriver(d.fault())
		if text := d.text(d.get("kernel_log_error")); text != "" {
			p.to.SetKernelLog(errors.New(text))
		} else if d.get("kernel_log") != "" {
			p.to.SetKernelLog(nil)
		}
	case eventNote:
		p.notes++
		if p.notes <= smilog.MaxGPUs {
			p.file.Note(d.text(d.get("text")))
		}
	case eventForbidden:
		if index, err := indexOf(r); err == nil && index < smilog.MaxGPUs {
			p.to.SetForbidden(index, gpu.ErrForbidden)
		}
	default:
		if err := p.playForGPU(r, event, at, d); err != nil {
			return err
		}
	}
	if d.err != nil {
		p.file.Skip(r.Line, d.err)
	}
	return nil
}

// indexOf drops the suffix that tells apart two GPUs with one index.
func indexOf(r *smilog.TraceRow) (int, error) {
	text, _, _ := strings.Cut(r.GPU, ".")
	index, err := strconv.ParseUint(text, 10, 16)
	return int(index), err
}

// playForGPU sets d.err for a row that it skips, and returns an error that ends the replay.
func (p *playback) playForGPU(r *smilog.TraceRow, event string, at time.Duration, d *detailsReader) error {
	g := p.gpus[r.GPU]
	switch {
	case event == eventGPU:
		return p.describe(r, d)
	case g == nil:
		return fmt.Errorf("no row above it describes GPU %.20q", r.GPU)
	case event == eventRemoved:
		delete(p.gpus, r.GPU)
		if g.state != nil {
			p.to.Remove(g.state)
		}
	case g.state == nil:
		p.to.Advance(at)
	case event == "":
		g.addSample(r, at, d)
		p.to.Advance(at)
	case event == eventPower:
		g.addEntry(r, at, d)
	default:
		p.to.Advance(at)
		p.playEvent(g, event, max(at, 0), d)
		if len(g.series) > maxSeries {
			return fmt.Errorf("GPU %.20q has more than %d series, which no driver gives", r.GPU, maxSeries)
		}
	}
	return nil
}

func (p *playback) describe(r *smilog.TraceRow, d *detailsReader) error {
	index, err := indexOf(r)
	if err != nil {
		return fmt.Errorf("%.20q is not a GPU's index", r.GPU)
	}
	described := d.description(index)
	g := p.gpus[r.GPU]
	for _, other := range p.gpus {
		if other != g && other.description.Index == index && other.description.UUID == described.UUID {
			return fmt.Errorf("GPU %d is described twice", index)
		}
	}
	if g == nil {
		if len(p.gpus) == smilog.MaxGPUs {
			return fmt.Errorf("the trace has more than %d GPUs", smilog.MaxGPUs)
		}
		g = &replayedGPU{series: map[series]bool{}}
		p.gpus[r.GPU] = g
		if p.to.Devices().Includes(described.Identity) {
			g.state = p.to.Add(described.Identity)
		}
	}
	g.description = described
	if g.state == nil {
		return nil
	}
	described.SaveReference(described.ReferenceMHz)
	g.state.Expect(slices.DeleteFunc(slices.Clone(p.to.Groups), func(group gpu.Group) bool { return !described.Expected[group] }))
	g.state.SetIdentity(described.Identity)
	if described.AssumeBusy {
		g.state.AssumeBusy()
	}
	return nil
}

func (p *playback) playEvent(g *replayedGPU, event string, at time.Duration, d *detailsReader) {
	enabled := func(group gpu.Group) bool { return slices.Contains(p.to.Groups, group) }
	switch event {
	case eventFault:
		g.state.SetFault(at, cmp.Or(d.fault(), gpu.ErrLost))
	case eventRecovered:
		g.state.SetFault(at, nil)
	case eventXid:
		if report := d.xid(); d.err == nil && enabled(gpu.GroupHealth) {
			g.state.CountXid(at, report)
		}
	case eventXidPoll:
		if enabled(gpu.GroupHealth) {
			g.state.SetXidError(at, d.fault())
		}
	case eventDropped:
		p.dropped += d.integer(d.get("rows"))
	default:
		for group := range gpu.NumGroups {
			if event != group.String() {
				continue
			}
			if telemetry, err := d.telemetry(p.readings), d.fault(); d.err == nil && enabled(group) {
				for _, m := range telemetry.Measures {
					g.series[series{m.Key, m.Part}] = true
				}
				g.state.Record(at, group, telemetry, err)
			}
			return
		}
		d.check(event, "an event that this version knows", false)
	}
}

func (p *playback) finish() (end time.Duration, err error) {
	if len(p.gpus) == 0 && !p.ended {
		return 0, errors.New("the trace has no GPU")
	}
	for _, g := range p.gpus {
		g.flushEntries()
	}
	if p.dropped > 0 {
		p.file.Note(fmt.Sprintf("The trace lacks %d rows, because its file could not be written fast enough.", p.dropped))
	}
	if !p.ended {
		p.file.Note("The trace has no end row, so it was cut short or is still being written.")
		p.end = p.to.Now()
	}
	return p.end, nil
}
