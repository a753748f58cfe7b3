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

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// maxNotes bounds the memory that an edited trace can take. It allows a note for each GPU.
const maxNotes = smilog.MaxGPUs

// playback repeats on a store the writes that a trace lists. It corrects and
// infers nothing, because the trace says all that the run knew.
type playback struct {
	file     *smilog.File
	store    *store.Replay
	readings map[string]gpu.Reading  // by their names
	gpus     map[string]*replayedGPU // by their keys

	// start is the timestamp of the start row.
	start time.Time
	// ended tells that the end row was read, and end is its time.
	ended bool
	end   time.Duration

	burn        burn.Record
	notes       int
	droppedRows int64
}

// Played is what a trace has besides the writes to the store.
type Played struct {
	// End is the time for which the run's report was made. A last sample can be a little later.
	End  time.Duration
	Burn burn.Record
}

// Play streams a trace into the store, until it or ctx ends.
func Play(ctx context.Context, file *smilog.File, to *store.Replay) (Played, error) {
	p := &playback{file: file, store: to, readings: readingsByName(), gpus: map[string]*replayedGPU{}}
	for first := true; ; first = false {
		row, err := file.NextTraceRow()
		switch {
		case errors.Is(err, io.EOF):
			return p.finish()
		case err != nil:
			return Played{End: to.Now(), Burn: p.burn}, err
		case first:
			err = p.begin(&row)
		case p.ended || !row.HasTraceColumns || strings.EqualFold(row.Event, eventStart):
			err = errors.New("another trace or log begins here; give each a file of its own")
		default:
			err = p.playRow(ctx, &row)
		}
		if err != nil {
			return Played{End: to.Now(), Burn: p.burn}, fmt.Errorf("line %d: %w", row.Line, err)
		}
	}
}

func readingsByName() map[string]gpu.Reading {
	readings := map[string]gpu.Reading{}
	for reading := range gpu.NumReadings {
		if info := reading.Info(); info.Measured() {
			readings[info.Name] = reading
		}
	}
	return readings
}

func (p *playback) begin(row *smilog.TraceRow) error {
	if row.Format > format {
		return fmt.Errorf("the trace has format %v, from a newer gpupulse_exporter", row.Format)
	}
	details := detailsReader{cell: row.Details}
	isStart := row.HasTraceColumns && strings.EqualFold(row.Event, eventStart)
	if !isStart || !details.has("source") {
		return errors.New("the trace does not begin with a whole start row. Keep all its columns, and its rows in their order")
	}
	p.start = row.Time
	origin := row.Time.Add(details.nanoseconds()).In(details.zone())
	p.store.Begin(origin, details.source())
	if strings.EqualFold(details.get("source"), "demo") {
		p.file.Note("This trace was saved from the demo: its GPUs are simulated, and nothing in it was measured.")
	}
	p.store.SetDriver(nil)
	return nil
}

// playRow returns an error that ends the replay. A row with details that cannot be read only counts as skipped.
func (p *playback) playRow(ctx context.Context, row *smilog.TraceRow) error {
	details := &detailsReader{cell: row.Details}
	sinceStart := row.Time.Sub(p.start)
	if sinceStart.Abs() > store.MaxReplayTime {
		return store.ErrTooLate
	}
	at := sinceStart + details.nanoseconds()
	if err := p.store.Await(ctx, at); err != nil {
		return err
	}

	var err error
	switch event := strings.ToLower(row.Event); event {
	case eventBurn:
		err = p.playBurn(details)
	case eventBurnResult:
		err = p.playBurnResult(details)
	case eventEnd:
		p.playEnd(at, details)
	case eventNote:
		p.notes++
		if p.notes <= maxNotes {
			p.file.Note(details.text(details.get("text")))
		}
	case eventForbidden:
		if index, err := indexOf(row); err == nil && index < smilog.MaxGPUs {
			p.store.SetForbidden(index, gpu.ErrForbidden)
		}
	default:
		err = p.playForGPU(row, event, at, details)
	}
	if err != nil {
		return err
	}
	if details.err != nil {
		p.file.Skip(row.Line, details.err)
	}
	return nil
}

func (p *playback) playEnd(at time.Duration, details *detailsReader) {
	p.ended = true
	p.end = max(at, 0)
	p.store.Advance(at)
	p.store.SetDriver(details.fault())
	if text := details.text(details.get("kernel_log_error")); text != "" {
		p.store.SetKernelLog(errors.New(text))
	} else if details.has("kernel_log") {
		p.store.SetKernelLog(nil)
	}
}

// indexOf drops the suffix that tells apart two GPUs with one index.
func indexOf(row *smilog.TraceRow) (int, error) {
	text, _, _ := strings.Cut(row.GPU, ".")
	index, err := strconv.ParseUint(text, 10, 16)
	return int(index), err
}

// playForGPU plays a row that is about one GPU.
func (p *playback) playForGPU(row *smilog.TraceRow, event string, at time.Duration, details *detailsReader) error {
	g := p.gpus[row.GPU]
	switch {
	case event == eventGPU:
		return p.describe(row, details)
	case g == nil:
		return fmt.Errorf("no row above it describes GPU %.20q", row.GPU)
	case event == eventRemoved:
		delete(p.gpus, row.GPU)
		if g.state != nil {
			p.store.Remove(g.state)
		}
	case g.state == nil:
		p.store.Advance(at)
	case event == "":
		g.addSample(row, at, details)
		p.store.Advance(at)
	case event == eventPower:
		g.addPowerEntry(row, at, details)
	default:
		p.store.Advance(at)
		p.playEvent(g, event, max(at, 0), details)
		if len(g.series) > maxSeries {
			return fmt.Errorf("GPU %.20q has more than %d series, which no driver gives", row.GPU, maxSeries)
		}
	}
	return nil
}

// describe adds a GPU, or changes what is known of it.
func (p *playback) describe(row *smilog.TraceRow, details *detailsReader) error {
	index, err := indexOf(row)
	if err != nil {
		return fmt.Errorf("%.20q is not a GPU's index", row.GPU)
	}
	description := details.description(index)
	for key, other := range p.gpus {
		isSameGPU := other.description.Index == index && other.description.UUID == description.UUID
		if isSameGPU && key != row.GPU {
			return fmt.Errorf("GPU %d is described twice", index)
		}
	}
	g := p.gpus[row.GPU]
	if g == nil {
		if len(p.gpus) == smilog.MaxGPUs {
			return fmt.Errorf("the trace has more than %d GPUs", smilog.MaxGPUs)
		}
		g = &replayedGPU{series: map[series]bool{}}
		p.gpus[row.GPU] = g
		if p.store.Devices().Includes(description.Identity) {
			g.state = p.store.Add(description.Identity)
		}
	}
	g.description = description
	if g.state == nil {
		return nil
	}
	description.SaveReference(description.ReferenceMHz)
	wasNotRead := func(group gpu.Group) bool { return !description.Expected[group] }
	g.state.Expect(slices.DeleteFunc(slices.Clone(p.store.Groups), wasNotRead))
	g.state.SetIdentity(description.Identity)
	if description.AssumeBusy {
		g.state.AssumeBusy()
	}
	return nil
}

func (p *playback) playEvent(g *replayedGPU, event string, at time.Duration, details *detailsReader) {
	switch event {
	case eventFault:
		g.state.SetFault(at, cmp.Or(details.fault(), gpu.ErrLost))
	case eventRecovered:
		g.state.SetFault(at, nil)
	case eventXid:
		xid := details.xid()
		if details.err == nil && p.isEnabled(gpu.GroupHealth) {
			g.state.CountXid(at, xid)
		}
	case eventXidPoll:
		if p.isEnabled(gpu.GroupHealth) {
			g.state.SetXidError(at, details.fault())
		}
	case eventRunBegins:
		g.state.BeginRun(at)
	case eventDropped:
		p.droppedRows += details.integer(details.get("rows"))
	default:
		for group := range gpu.NumGroups {
			if event == group.String() {
				p.playGroup(g, group, at, details)
				return
			}
		}
		details.reject(event, "an event that this version knows")
	}
}

// playGroup plays what one collector read.
func (p *playback) playGroup(g *replayedGPU, group gpu.Group, at time.Duration, details *detailsReader) {
	telemetry := details.telemetry(p.readings)
	readErr := details.fault()
	if details.err != nil || !p.isEnabled(group) {
		return
	}
	for _, measure := range telemetry.Measures {
		g.series[series{measure.Key, measure.Part}] = true
	}
	g.state.Record(at, group, telemetry, readErr)
}

func (p *playback) isEnabled(group gpu.Group) bool { return slices.Contains(p.store.Groups, group) }

func (p *playback) finish() (Played, error) {
	if len(p.gpus) == 0 && !p.ended {
		return Played{}, errors.New("the trace has no GPU")
	}
	for _, g := range p.gpus {
		g.flushEntries()
	}
	if p.droppedRows > 0 {
		p.file.Note(fmt.Sprintf("The trace lacks %d rows, because its file could not be written fast enough.", p.droppedRows))
	}
	if !p.ended {
		p.file.Note("The trace has no end row, so it was cut short or is still being written.")
		p.end = p.store.Now()
	}
	return Played{End: p.end, Burn: p.burn}, nil
}
