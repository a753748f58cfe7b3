package trace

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

// Writer saves all that is written to a store as a trace, which Play plays back
// to the same state. It never makes a source of the present wait for the output:
// it drops rows, and Close says so.
type Writer struct {
	spool *spool

	mu    sync.Mutex
	store *store.Store
	// origin is the timestamp of the store's time zero.
	origin time.Time
	// gpus are those that have a row.
	gpus    []*journal
	closed  bool
	dropped int

	line    []byte
	details details
}

// NewWriter returns a writer that leaves out untouched until there is something to save.
//
// A Write to out that can block for ever must have a time limit. After one has
// failed, the writer makes no other and never waits again.
func NewWriter(out io.Writer) *Writer { return &Writer{spool: newSpool(out)} }

// NewJournal is for store.Options. A writer serves one store.
func (w *Writer) NewJournal(of *store.Store) store.Journal {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.store = of
	return &journal{writer: w}
}

// journal is the store.Journal of one GPU. The writer's lock guards it.
type journal struct {
	writer *Writer
	// key is the index, with a suffix if another GPU has the same. It is empty before the first row.
	key string
	// written is the description that the trace has.
	description, written store.Description
	carried              carried

	dropped int
	// writeLastSample is set if the latest sample was dropped.
	writeLastSample func()
}

// save calls write if there is room for its rows, and tells whether it did.
func (j *journal) save(at time.Duration, room int, write func(*Writer)) bool {
	w := j.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	if !w.store.Source().Present {
		w.spool.await(sampleRoom)
	}
	if j.key == "" {
		w.introduce(j, at)
	}
	if !w.spool.holdsLess(room) {
		j.dropped++
		w.dropped++
		return false
	}
	w.catchUp(j, at, w.spool.holdsLess(sampleRoom))
	write(w)
	return true
}

func (w *Writer) introduce(j *journal, at time.Duration) {
	if w.line == nil {
		w.start()
	}
	j.key = strconv.Itoa(j.description.Index)
	for n := 1; slices.ContainsFunc(w.gpus, func(other *journal) bool { return other.key == j.key }); n++ {
		j.key = fmt.Sprintf("%d.%d", j.description.Index, n)
	}
	w.gpus = append(w.gpus, j)
	w.writeDescription(j, at)
}

func (w *Writer) writeDescription(j *journal, at time.Duration) {
	j.written = j.description
	w.details.addDescription(j.description)
	w.writeEvent(at, j.key, eventGPU)
}

// catchUp writes what has changed since the GPU's last row.
func (w *Writer) catchUp(j *journal, at time.Duration, droppingIsOver bool) {
	if j.description != j.written {
		w.writeDescription(j, at)
	}
	if j.dropped > 0 && droppingIsOver {
		w.details.addNumber("rows", float64(j.dropped))
		w.writeEvent(at, j.key, eventDropped)
		j.dropped = 0
	}
}

// saveEvent saves a row with the error, if there is one, and then with what more adds.
func (j *journal) saveEvent(at time.Duration, room int, event string, err error, more ...func(*details)) {
	j.save(at, room, func(w *Writer) {
		w.details.addError(err)
		for _, add := range more {
			add(&w.details)
		}
		w.writeEvent(at, j.key, event)
	})
}

func (j *journal) Describe(description store.Description) {
	j.writer.mu.Lock()
	defer j.writer.mu.Unlock()
	j.description = description
}

func (j *journal) Sample(sample *aggregate.Sample, loop store.Loop) {
	if j.save(sample.At, sampleRoom, func(w *Writer) { w.writeSample(j, sample, loop) }) {
		return
	}
	j.writer.mu.Lock()
	defer j.writer.mu.Unlock()
	kept := *sample
	j.writeLastSample = func() { j.writer.writeSample(j, &kept, loop) }
}

func (j *journal) Power(entries []aggregate.PowerEntry) {
	if len(entries) > 0 {
		j.save(entries[0].At, sampleRoom, func(w *Writer) { w.writePower(j, entries) })
	}
}

func (j *journal) Group(at time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error) {
	j.saveEvent(at, eventRoom/2, group.String(), err, func(d *details) { d.addTelemetry(telemetry) })
}

func (j *journal) Fault(at time.Duration, err error) {
	event := eventFault
	if err == nil {
		event = eventRecovered
	}
	j.saveEvent(at, eventRoom, event, err)
}

func (j *journal) Xid(at time.Duration, report gpu.Xid) {
	j.saveEvent(at, eventRoom, eventXid, nil, func(d *details) { d.addXid(report) })
}

func (j *journal) XidError(at time.Duration, err error) {
	j.saveEvent(at, eventRoom/2, eventXidPoll, err)
}

func (j *journal) Remove(at time.Duration) {
	w := j.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.key != "" && !w.closed {
		w.writeEvent(at, j.key, eventRemoved)
		w.gpus = slices.DeleteFunc(w.gpus, func(other *journal) bool { return other == j })
	}
}

// Close ends the trace with the store's last snapshot and the notes of its
// report. It waits until all is written or a write fails, and says if
// anything was lost.
func (w *Writer) Close(last store.Node, notes []string) error {
	w.mu.Lock()
	w.closed = true
	if w.line != nil {
		w.end(last, notes)
	}
	w.mu.Unlock()
	if err := w.spool.close(); err != nil || w.dropped == 0 {
		return err
	}
	return fmt.Errorf("%d samples are missing, because the file could not be written fast enough", w.dropped)
}

func (w *Writer) end(last store.Node, notes []string) {
	for _, j := range w.gpus {
		w.catchUp(j, last.Now, true)
		// Without its last sample, the GPU would seem to have stopped answering.
		if j.writeLastSample != nil {
			j.writeLastSample()
		}
	}
	for _, index := range last.Forbidden {
		w.writeEvent(last.Now, strconv.Itoa(index), eventForbidden)
	}
	for _, note := range slices.Concat(notes, last.Notes) {
		w.details.addText("text", note)
		w.writeEvent(last.Now, "", eventNote)
	}
	w.details.addError(last.DriverErr)
	w.details.addFlag("kernel_log", last.KernelLogRead)
	if last.KernelLogErr != nil {
		w.details.addText("kernel_log_error", last.KernelLogErr.Error())
	}
	w.writeEvent(last.Now, "", eventEnd)
}
