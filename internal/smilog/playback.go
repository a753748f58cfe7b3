package smilog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// playback is the state of one pass over a log of nvidia-smi.
type playback struct {
	file     *File
	to       *store.Replay
	queue    *queue
	timeline timeline
	groups   [gpu.NumGroups]groupReading

	first       *row
	start       time.Time
	rowsPlayed  int
	hasEvidence bool
	// unplacedLoss is set once a lost GPU could not be identified.
	unplacedLoss bool
	// lacksGPUs is set if a report counts more GPUs than nvidia-smi described or failed to reach.
	lacksGPUs bool
	// smiFailure is the last message that nvidia-smi could reach no GPU, or nil.
	smiFailure *loss
}

// Play streams a file that is no trace into the store, until it or ctx ends.
func (f *File) Play(ctx context.Context, to *store.Replay) error {
	p := &playback{file: f, to: to, queue: newQueue(f)}
	if _, hasRows := p.queue.peek(0); !hasRows {
		return p.playWithoutRows()
	}
	if err := p.begin(); err != nil {
		return err
	}
	for {
		e, ok := p.queue.pop()
		if !ok {
			break
		}
		if err := p.playRow(ctx, e); err != nil {
			return err
		}
	}
	if err := p.queue.failure(); err != nil {
		return err
	}
	p.playLosses(p.queue.losses)
	if !p.hasEvidence && len(f.kernel.faults) == 0 {
		return p.errNoReading()
	}
	p.end()
	p.countGPUs()
	p.playKernelLog()
	p.addNotes()
	return nil
}

func (p *playback) errNoReading() error {
	const what = "no row has a clock, reason, power, temperature or utilisation reading"
	switch {
	case p.first != nil && slices.Contains(p.first.states[:], failed):
		return errors.New(what + ": nvidia-smi failed to read them")
	case p.isReport():
		return errors.New(what + ". Give the whole output of nvidia-smi -q, with its indentation")
	default:
		return errors.New(what)
	}
}

func (p *playback) isReport() bool {
	_, isTable := p.file.format.(*table)
	return !isTable
}

func (p *playback) begin() error {
	first := p.queue.first()
	if err := p.queue.failure(); err != nil {
		return err
	}
	for _, c := range p.queue.cards.all {
		if c.tags.identify() {
			continue
		}
		if err := checkOneGPU(slices.DeleteFunc(slices.Clone(first), func(e entry) bool { return e.card != c })); err != nil {
			return err
		}
	}
	interval, err := expectedInterval(first, p.file.options.Interval)
	if err != nil {
		return err
	}
	p.timeline = timeline{queue: p.queue, interval: interval}
	p.to.SetDriver(nil)
	return nil
}

func (p *playback) playRow(ctx context.Context, e entry) error {
	c := e.card
	if err := p.place(e); err != nil {
		return err
	}
	if err := p.to.Await(ctx, c.at); err != nil {
		return err
	}
	p.playLosses(e.lossesAbove)
	p.playAbsence(c, c.at)
	p.to.Advance(c.at)

	previous := c.lastRow
	due := previous == nil || c.at-c.recordedAt >= recordEvery || slowCellsDiffer(previous, e.row)
	if due {
		c.describe(e.row)
	}
	p.rowsPlayed++
	c.played, c.lastRow, c.lastPlace = c.played+1, e.row, p.rowsPlayed
	interval := cmp.Or(e.readings[aggregate.SMClock].Interval, p.timeline.interval)
	before := c.answers.fault
	c.answers.observe(e.row, c.at, interval)
	p.hasEvidence = p.hasEvidence || e.hasReading() || c.answers.fault != nil && e.lostCell() != ""
	if previous == nil && p.show(c) && e.states[aggregate.Reasons] == absent && e.states[aggregate.Utilization] == absent {
		c.state.AssumeBusy()
	}
	if c.state == nil {
		return nil
	}

	if due {
		p.identify(c)
	}
	cost := store.Loop{Interval: interval}
	if e.hasReading() {
		cost.Samples = 1
	}
	sample := e.sample(c.at, p.timeline.interval)
	c.state.Add(&sample, cost)
	changed := (before == nil) != (c.answers.fault == nil)
	if changed {
		c.state.SetFault(c.at, c.answers.fault)
	}
	if due || changed {
		p.record(c)
	}
	if p.to.Speed > 0 && previous != nil {
		p.to.SetReady()
	}
	return nil
}

// show adds the GPU to the store, and reports whether the user selected it.
func (p *playback) show(c *card) bool {
	if c.state == nil && p.to.Devices().Includes(c.identity) {
		c.state = p.to.Add(c.identity)
	}
	return c.state != nil
}

// place moves the GPU's time to the row's. Each GPU keeps its own, so that a
// log sorted by GPU plays like one sorted by time.
func (p *playback) place(e entry) error {
	c := e.card
	var taken time.Time
	if e.has(colTimestamp) {
		taken = p.timeline.takenAt(e)
	}
	if p.first == nil {
		p.first, p.start = e.row, taken
		start, knowsZone, err := origin(taken, e.has(colNextReading))
		if err != nil {
			return err
		}
		p.to.Begin(start, gpu.Source{KnowsZone: knowsZone})
	}

	elapsed := p.timeline.interval
	switch {
	case c.lastRow == nil && e.has(colTimestamp) && p.first.has(colTimestamp):
		elapsed = max(taken.Sub(p.start), 0)
	case c.lastRow == nil:
		elapsed = 0
	case e.has(colTimestamp) && c.lastRow.has(colTimestamp):
		elapsed = p.timeline.elapsed(taken.Sub(c.takenAt), e.line)
	}
	if elapsed > store.MaxReplayTime-c.at {
		return fmt.Errorf("line %d: %w", e.line, store.ErrTooLate)
	}
	c.at, c.takenAt = c.at+elapsed, taken
	return nil
}

func (p *playback) identify(c *card) {
	identity := c.identity
	if identity.MaxSMClockMHz == 0 && identity.SavedReferenceMHz == 0 {
		identity.MaxSMClockMHz, identity.MaxClockSeen = p.file.highestClocks[identity.Model], true
	}
	if identity != c.stored {
		c.stored = identity
		c.state.SetIdentity(identity)
	}
}

// record passes on the slow columns of the GPU's latest row.
func (p *playback) record(c *card) {
	c.recordedAt = c.at
	if len(c.lastRow.slowHere) == 0 && c.recorded == [gpu.NumGroups]bool{} {
		return
	}
	c.lastRow.readGroups(&p.groups)
	for _, group := range p.to.Groups {
		if reading := &p.groups[group]; len(reading.Measures) > 0 || reading.err != nil || c.recorded[group] {
			c.recorded[group] = true
			c.state.Record(c.at, group, reading.Telemetry, reading.err)
		}
	}
}

// isSnapshot tells whether the log has only one row for each GPU.
func (p *playback) isSnapshot() bool {
	return !slices.ContainsFunc(p.queue.cards.all, func(c *card) bool { return c.played > 1 })
}

// end credits the last readings. A row counts until the next one, so the last
// row of a log adds no time. A snapshot or a few reports would lose too much
// by that, so their last rows count for one interval.
func (p *playback) end() {
	if p.isSnapshot() && !p.first.has(colNextReading) || p.isReport() {
		p.to.Advance(p.to.Now() + min(p.file.options.Interval, p.timeline.interval))
	}
	for _, c := range p.queue.cards.all {
		if c.state == nil || c.lastRow == nil {
			continue
		}
		if !c.answers.ever && c.answers.fault == nil {
			c.answers.giveUp()
			if c.answers.fault != nil {
				c.state.SetFault(c.at, c.answers.fault)
			}
		}
		p.playAbsence(c, p.to.Now())
		c.describe(c.lastRow)
		p.identify(c)
		// The run that saved a trace of format 1 credited a GPU that was up only as far as its last sample.
		if !c.lastRow.has(colNextReading) || p.to.Now()-c.at > c.lastRow.readings[aggregate.SMClock].Hold() {
			c.state.Advance(p.to.Now())
		}
	}
}

func (p *playback) countGPUs() {
	listed := len(p.queue.cards.all)
	p.lacksGPUs = listed < p.file.attached
	if p.lacksGPUs {
		p.file.Note(fmt.Sprintf("The report has only %d of the node's %d GPUs. It is cut off, or nvidia-smi was asked for only some.", listed, p.file.attached))
	}
}

func (p *playback) addNotes() {
	if size := p.queue.polls.size; size > 0 {
		p.file.Note(fmt.Sprintf("No column tells the GPUs apart. The rows come in groups of %d, so they were read as %[1]d GPUs, numbered by their order in each group.", size))
	}
	if nameless := p.queue.nameless; nameless > 0 {
		p.file.Note(fmt.Sprintf("Skipped %d of %d rows, because they do not say which GPU they belong to.", nameless, p.file.count))
	}
	if strays := p.timeline.strays; strays.count > 0 {
		p.file.Note(fmt.Sprintf("The timestamp in line %d does not fit the rows around it (%d in all); the row was given the time of its neighbours.", strays.firstLine, strays.count))
	}
	if jumps := p.timeline.jumps; jumps.count > 0 {
		p.file.Note(fmt.Sprintf("The timestamps jump, as when a clock is changed, first at line %d (%d in all); the rows on both sides were joined.", jumps.firstLine, jumps.count))
	}
	switch {
	case p.isSnapshot() && !p.first.has(colNextReading):
		p.file.Note(fmt.Sprintf("This is a single snapshot, which was taken to hold for %s. A log of a minute under load gives a surer verdict.", p.timeline.interval))
	case !p.first.has(colTimestamp):
		p.file.Note(fmt.Sprintf("The log has no timestamps, so its rows were taken to be %s apart; --replay.interval changes that.", p.timeline.interval))
	}
	if slices.ContainsFunc(p.queue.cards.all, func(c *card) bool {
		return c.state != nil && c.lastRow != nil && c.lastRow.states[aggregate.SMClock] == present && c.state.Description().ReferenceMHz == 0
	}) {
		p.file.Note("The log states no maximum clock and a pipe cannot be read twice, so clock lost was not counted; give --reference-clock-mhz, or a file.")
	}
}
