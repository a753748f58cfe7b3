package trace

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// A row is dropped if this many bytes already wait for the output. Rows that
// matter more have a higher limit, so they are still saved when others are dropped.
const (
	// maxBacklogForSample lets a disk stall for about 15 s under eight GPUs.
	maxBacklogForSample    = 1 << 20
	maxBacklogForCollector = 2 << 20
	maxBacklogForFault     = 4 << 20
)

// journal is the store.Journal of one GPU. The writer's lock guards it.
type journal struct {
	writer *Writer
	// key names the GPU in the column "index". It is empty before the first row.
	key         string
	description store.Description
	// writtenDescription is the last description that the trace has.
	writtenDescription store.Description
	carried            carried

	// dropped counts the rows that were dropped since the trace last said so.
	dropped int
	// writeLastSample is set if the latest sample was dropped.
	writeLastSample func()
}

// save calls write unless the backlog has reached maxBacklog, and tells whether it did.
func (j *journal) save(at time.Duration, maxBacklog int, write func(*Writer)) bool {
	w := j.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	// A replay loses nothing by waiting for the output.
	if !w.store.Source().Present {
		w.spool.awaitBacklogUnder(maxBacklogForSample)
	}
	if j.key == "" {
		w.introduce(j, at)
	}
	if !w.spool.backlogIsUnder(maxBacklog) {
		j.dropped++
		w.dropped++
		return false
	}
	droppingIsOver := w.spool.backlogIsUnder(maxBacklogForSample)
	w.catchUp(j, at, droppingIsOver)
	write(w)
	return true
}

func (j *journal) Describe(description store.Description) {
	j.writer.mu.Lock()
	defer j.writer.mu.Unlock()
	j.description = description
}

func (j *journal) Sample(sample *aggregate.Sample, loop store.Loop) {
	saved := j.save(sample.At, maxBacklogForSample, func(w *Writer) { w.writeSample(j, sample, loop) })
	if saved {
		return
	}
	j.writer.mu.Lock()
	defer j.writer.mu.Unlock()
	kept := *sample
	j.writeLastSample = func() { j.writer.writeSample(j, &kept, loop) }
}

func (j *journal) Power(entries []aggregate.PowerEntry) {
	if len(entries) > 0 {
		j.save(entries[0].At, maxBacklogForSample, func(w *Writer) { w.writePower(j, entries) })
	}
}

func (j *journal) Group(at time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error) {
	j.save(at, maxBacklogForCollector, func(w *Writer) {
		w.details.addError(err)
		w.details.addTelemetry(telemetry)
		w.writeEvent(at, j.key, group.String())
	})
}

func (j *journal) Fault(at time.Duration, err error) {
	event := eventFault
	if err == nil {
		event = eventRecovered
	}
	j.save(at, maxBacklogForFault, func(w *Writer) {
		w.details.addError(err)
		w.writeEvent(at, j.key, event)
	})
}

func (j *journal) Xid(at time.Duration, xid gpu.Xid) {
	j.save(at, maxBacklogForFault, func(w *Writer) {
		w.details.addXid(xid)
		w.writeEvent(at, j.key, eventXid)
	})
}

func (j *journal) XidError(at time.Duration, err error) {
	j.save(at, maxBacklogForCollector, func(w *Writer) {
		w.details.addError(err)
		w.writeEvent(at, j.key, eventXidPoll)
	})
}

func (j *journal) BeginRun(at time.Duration) {
	j.save(at, maxBacklogForFault, func(w *Writer) { w.writeEvent(at, j.key, eventRunBegins) })
}

func (j *journal) Remove(at time.Duration) {
	w := j.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.key == "" || w.closed {
		return
	}
	w.writeEvent(at, j.key, eventRemoved)
	w.journals = slices.DeleteFunc(w.journals, func(other *journal) bool { return other == j })
}
