package smilog

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// sampleRoom lets a disk stall for about 15 s under eight GPUs.
	sampleRoom = 1 << 20
	// eventRoom is larger, so that faults and Xids are still saved when samples are dropped.
	eventRoom = 4 << 20
)

// TraceWriter saves all that is written to a store as a trace, which a Player
// plays back to the same state. It is a store.Journal.
type TraceWriter struct {
	spool *spool

	mu    sync.Mutex
	store *store.Store
	// origin is the timestamp of the store's time zero.
	origin  time.Time
	gpus    []*tracedGPU
	closed  bool
	dropped int

	line    []byte
	details details
}

// tracedGPU is what the trace has said about a GPU so far.
type tracedGPU struct {
	gpu *store.GPU
	// key is the index, with a suffix if another GPU has the same.
	key         string
	description description
	carried

	dropped     int
	lastDropped *aggregate.Sample
}

// NewTraceWriter returns a writer that leaves out untouched until there is
// something to save. Attach must be called before the store is written to.
//
// A Write to out that can block for ever must have a time limit. After one has
// failed, the writer makes no other and never waits again.
func NewTraceWriter(out io.Writer) *TraceWriter {
	return &TraceWriter{spool: newSpool(out)}
}

// Attach names the store whose journal this is. If its source is live, the
// writer never waits for the output: it drops rows, and Close says so.
func (w *TraceWriter) Attach(st *store.Store) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.store = st
}

// save calls write if there is room for its rows.
func (w *TraceWriter) save(g *store.GPU, at time.Duration, room int, write func(*tracedGPU)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if traced := w.admit(g, at, room); traced != nil {
		write(traced)
	}
}

// admit returns nil if the next row cannot be saved.
func (w *TraceWriter) admit(g *store.GPU, at time.Duration, room int) *tracedGPU {
	if w.closed {
		return nil
	}
	if !w.store.Source().Present {
		w.spool.await(sampleRoom)
	}
	traced := w.track(g, at)
	if !w.spool.holdsLess(room) {
		traced.dropped++
		w.dropped++
		return nil
	}
	w.catchUp(traced, at)
	return traced
}

func (w *TraceWriter) find(g *store.GPU) *tracedGPU {
	for _, traced := range w.gpus {
		if traced.gpu == g {
			return traced
		}
	}
	return nil
}

func (w *TraceWriter) track(g *store.GPU, at time.Duration) *tracedGPU {
	if traced := w.find(g); traced != nil {
		return traced
	}
	if w.line == nil {
		w.start()
	}
	index := g.Identity().Index
	added := &tracedGPU{gpu: g, key: strconv.Itoa(index), description: describe(g)}
	for n := 1; slices.ContainsFunc(w.gpus, func(other *tracedGPU) bool { return other.key == added.key }); n++ {
		added.key = fmt.Sprintf("%d.%d", index, n)
	}
	w.gpus = append(w.gpus, added)
	w.details.addDescription(added.description)
	w.writeEvent(at, added.key, eventGPU)
	return added
}

func describe(g *store.GPU) description {
	return description{Identity: g.Identity(), referenceMHz: g.ReferenceMHz(), assumeBusy: g.AssumesBusy(), expected: g.Expected()}
}

// catchUp writes what has changed since the GPU's last row, and that the store does not announce.
func (w *TraceWriter) catchUp(traced *tracedGPU, at time.Duration) {
	if now := describe(traced.gpu); now != traced.description {
		traced.description = now
		w.details.addDescription(now)
		w.writeEvent(at, traced.key, eventGPU)
	}
	if traced.dropped > 0 && w.spool.holdsLess(sampleRoom) {
		w.writeDropped(traced, at)
	}
}

func (w *TraceWriter) writeDropped(traced *tracedGPU, at time.Duration) {
	w.details.addNumber("rows", float64(traced.dropped))
	w.writeEvent(at, traced.key, eventDropped)
	traced.dropped = 0
}

// Remove implements store.Journal.
func (w *TraceWriter) Remove(g *store.GPU) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if traced := w.find(g); traced != nil && !w.closed {
		w.writeEvent(w.store.Clock().Now(), traced.key, eventRemoved)
		w.gpus = slices.DeleteFunc(w.gpus, func(other *tracedGPU) bool { return other == traced })
	}
}

// Sample implements store.Journal.
func (w *TraceWriter) Sample(g *store.GPU, sample *aggregate.Sample) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if traced := w.admit(g, sample.At, sampleRoom); traced != nil {
		w.writeSample(traced, sample)
	} else if traced = w.find(g); traced != nil {
		traced.lastDropped = new(*sample)
	}
}

// Power implements store.Journal.
func (w *TraceWriter) Power(g *store.GPU, entries []aggregate.PowerEntry) {
	if len(entries) > 0 {
		w.save(g, entries[0].At, sampleRoom, func(traced *tracedGPU) { w.writePower(traced, entries) })
	}
}

// Group implements store.Journal.
func (w *TraceWriter) Group(g *store.GPU, at time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error) {
	w.save(g, at, eventRoom/2, func(traced *tracedGPU) {
		w.details.addError(err)
		w.details.addTelemetry(telemetry)
		w.writeEvent(at, traced.key, group.String())
	})
}

// Fault implements store.Journal.
func (w *TraceWriter) Fault(g *store.GPU, at time.Duration, err error) {
	event := eventFault
	if err == nil {
		event = eventRecovered
	}
	w.save(g, at, eventRoom, func(traced *tracedGPU) {
		w.details.addError(err)
		w.writeEvent(at, traced.key, event)
	})
}

// Xid implements store.Journal.
func (w *TraceWriter) Xid(g *store.GPU, at time.Duration, code uint64) {
	w.save(g, at, eventRoom, func(traced *tracedGPU) {
		w.details.add("code", strconv.FormatUint(code, 10))
		w.writeEvent(at, traced.key, eventXid)
	})
}

// XidError implements store.Journal.
func (w *TraceWriter) XidError(g *store.GPU, at time.Duration, err error) {
	w.save(g, at, eventRoom/2, func(traced *tracedGPU) {
		w.details.addError(err)
		w.writeEvent(at, traced.key, eventXidPoll)
	})
}

// Close ends the trace with the store's last snapshot and the notes of its
// report. It waits until all is written or a write fails, and says if
// anything was lost.
func (w *TraceWriter) Close(last store.Node, notes []string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil
	}
	if w.closed = true; w.line != nil {
		w.end(last, notes)
	}
	if err := w.spool.close(); err != nil || w.dropped == 0 {
		return err
	}
	return fmt.Errorf("%d samples are missing, because the file could not be written fast enough", w.dropped)
}

func (w *TraceWriter) end(last store.Node, notes []string) {
	for _, traced := range w.gpus {
		if w.catchUp(traced, last.Now); traced.dropped > 0 {
			w.writeDropped(traced, last.Now)
		}
		// Without its last sample, the GPU would seem to have stopped answering.
		if traced.lastDropped != nil {
			w.writeSample(traced, traced.lastDropped)
		}
	}
	for _, index := range last.Forbidden {
		w.writeEvent(last.Now, strconv.Itoa(index), eventForbidden)
	}
	for _, note := range notes {
		w.details.addText("text", note)
		w.writeEvent(last.Now, "", eventNote)
	}
	w.details.addError(last.DriverErr)
	w.writeEvent(last.Now, "", eventEnd)
}
