package trace

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Writer saves all that is written to a store as a trace, which Play plays back
// to the same state. It never makes a source of the present wait for the output:
// it drops rows, and Close says so.
type Writer struct {
	spool *spool

	// mu guards the fields below, and those of every journal.
	mu    sync.Mutex
	store *store.Store
	// origin is the timestamp of the store's time zero.
	origin time.Time
	// journals are those of the GPUs that have a row.
	journals []*journal
	// started tells that the header and the start row are written.
	started bool
	closed  bool
	dropped int

	// line and details are buffers for the row that is being made.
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

// introduce gives a GPU its key, and writes its first row.
func (w *Writer) introduce(j *journal, at time.Duration) {
	w.ensureStarted()
	j.key = w.unusedKey(j.description.Index)
	w.journals = append(w.journals, j)
	w.writeDescription(j, at)
}

func (w *Writer) ensureStarted() {
	if !w.started {
		w.writeStart()
		w.started = true
	}
}

// unusedKey returns the index, with a suffix if another GPU has the same.
func (w *Writer) unusedKey(index int) string {
	key := strconv.Itoa(index)
	hasKey := func(other *journal) bool { return other.key == key }
	for suffix := 1; slices.ContainsFunc(w.journals, hasKey); suffix++ {
		key = fmt.Sprintf("%d.%d", index, suffix)
	}
	return key
}

func (w *Writer) writeDescription(j *journal, at time.Duration) {
	j.writtenDescription = j.description
	w.details.addDescription(j.description)
	w.writeEvent(at, j.key, eventGPU)
}

// catchUp writes what has changed since the GPU's last row.
func (w *Writer) catchUp(j *journal, at time.Duration, droppingIsOver bool) {
	if j.description != j.writtenDescription {
		w.writeDescription(j, at)
	}
	if j.dropped > 0 && droppingIsOver {
		w.details.addNumber("rows", float64(j.dropped))
		w.writeEvent(at, j.key, eventDropped)
		j.dropped = 0
	}
}

// Close ends the trace with the store's last snapshot and the notes of its
// report. It waits until all is written or a write fails, and says if
// anything was lost.
func (w *Writer) Close(last store.Node, notes []string) error {
	w.mu.Lock()
	w.closed = true
	if w.started {
		w.writeEnd(last, notes)
	}
	w.mu.Unlock()
	if err := w.spool.close(); err != nil {
		return err
	}
	if w.dropped > 0 {
		return fmt.Errorf("%d samples are missing, because the file could not be written fast enough", w.dropped)
	}
	return nil
}

func (w *Writer) writeEnd(last store.Node, notes []string) {
	for _, j := range w.journals {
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
