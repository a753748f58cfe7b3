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

// recordEvery keeps slow readings fresh while they do not change.
const recordEvery = time.Second

// playback is the state of one pass over a log of nvidia-smi.
type playback struct {
	file     *File
	store    *store.Replay
	queue    *queue
	cards    *cards
	timeline timeline
	// groups is a buffer for the slow readings of one row.
	groups [gpu.NumGroups]groupReading

	// firstRow is nil if the file has no rows. start is when that row was taken.
	firstRow   *row
	start      time.Time
	rowsPlayed int
	// hasEvidence tells that there is something to judge: a reading, or word of a lost GPU.
	hasEvidence bool
	// hasUnplacedLoss is set once a lost GPU could not be identified.
	hasUnplacedLoss bool
	// lacksGPUs is set if a report counts more GPUs than nvidia-smi described or failed to reach.
	lacksGPUs bool
	// smiFailure is the last message that nvidia-smi could reach no GPU, or nil.
	smiFailure *loss
}

// Play streams a file that is no trace into the store, until it or ctx ends.
func (f *File) Play(ctx context.Context, to *store.Replay) error {
	queue := newQueue(f)
	p := &playback{file: f, store: to, queue: queue, cards: &queue.cards}
	if queue.peek(0) == nil {
		return p.playWithoutRows()
	}
	if err := p.begin(); err != nil {
		return err
	}
	for r := queue.pop(); r != nil; r = queue.pop() {
		if err := p.playRow(ctx, r); err != nil {
			return err
		}
	}
	if err := queue.failure(); err != nil {
		return err
	}
	p.playLosses(queue.losses)
	if !p.hasEvidence && len(f.lines.kernel.faults) == 0 {
		return p.errNoReading()
	}
	p.end()
	p.countGPUs()
	if err := p.playKernelLog(); err != nil {
		return err
	}
	p.addNotes()
	return nil
}

func (p *playback) errNoReading() error {
	const what = "no row has a clock, reason, power, temperature or utilisation reading"
	switch {
	case p.firstRow != nil && slices.Contains(p.firstRow.states[:], failed):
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

// begin learns the log's interval from its first rows, and refuses a log that mixes GPUs.
func (p *playback) begin() error {
	firstRows := p.queue.firstRows()
	if err := p.queue.failure(); err != nil {
		return err
	}
	for _, c := range p.cards.all {
		if c.tags.areUnique() {
			continue
		}
		ownRows := slices.DeleteFunc(slices.Clone(firstRows), func(r *row) bool { return r.card != c })
		if err := checkOneGPU(ownRows); err != nil {
			return err
		}
	}
	interval, err := expectedInterval(firstRows, p.file.options.Interval)
	if err != nil {
		return err
	}
	p.timeline = timeline{queue: p.queue, interval: interval}
	p.store.SetDriver(nil)
	return nil
}

func (p *playback) playRow(ctx context.Context, r *row) error {
	c := r.card
	if err := p.moveTo(r); err != nil {
		return err
	}
	if err := p.store.Await(ctx, c.at); err != nil {
		return err
	}
	p.playLosses(r.lossesAbove)
	p.playAbsence(c, c.at)
	p.store.Advance(c.at)

	isFirst := c.lastRow == nil
	slowColumnsAreDue := isFirst || c.at-c.recordedAt >= recordEvery || slowCellsDiffer(c.lastRow, r)
	if slowColumnsAreDue {
		c.describe(r)
	}
	p.rowsPlayed++
	c.rowsPlayed++
	c.lastRow = r
	c.lastRowNumber = p.rowsPlayed

	interval := cmp.Or(r.readings[aggregate.SMClock].Interval, p.timeline.interval)
	wasDown := c.answers.isDown()
	c.answers.observe(r, c.at, interval)
	hasReading := r.hasReading()
	if hasReading || r.lostCell() != "" {
		p.hasEvidence = true
	}
	if isFirst && p.show(c) && !r.tellsIfBusy() {
		c.state.AssumeBusy()
	}
	if c.state == nil {
		return nil
	}

	if slowColumnsAreDue {
		p.storeIdentity(c)
	}
	loop := store.Loop{Interval: interval}
	if hasReading {
		loop.Samples = 1
	}
	sample := r.sample(c.at, p.timeline.interval)
	c.state.Add(&sample, loop)
	wentUpOrDown := wasDown != c.answers.isDown()
	if wentUpOrDown {
		c.state.SetFault(c.at, c.answers.fault)
	}
	if slowColumnsAreDue || wentUpOrDown {
		p.recordSlowColumns(c)
	}
	// A replay that is served has something to show from a GPU's second row on.
	if p.store.Speed > 0 && !isFirst {
		p.store.SetReady()
	}
	return nil
}

// show adds the GPU to the store, and reports whether the user selected it.
func (p *playback) show(c *card) bool {
	if c.state == nil && p.store.Devices().Includes(c.identity) {
		c.state = p.store.Add(c.identity)
	}
	return c.state != nil
}

// moveTo moves the time of the row's GPU to the row. Each GPU keeps its own time,
// so that a log sorted by GPU plays like one sorted by time.
func (p *playback) moveTo(r *row) error {
	c := r.card
	var taken time.Time
	if r.has(colTimestamp) {
		taken = p.timeline.takenAt(r)
	}
	if p.firstRow == nil {
		p.firstRow = r
		p.start = taken
		start, knowsZone, err := origin(taken, r.isOfFormat1())
		if err != nil {
			return err
		}
		p.store.Begin(start, gpu.Source{KnowsZone: knowsZone})
	}

	elapsed := p.timeline.interval
	switch {
	case c.lastRow == nil && r.has(colTimestamp) && p.firstRow.has(colTimestamp):
		elapsed = max(taken.Sub(p.start), 0)
	case c.lastRow == nil:
		elapsed = 0
	case r.has(colTimestamp) && c.lastRow.has(colTimestamp):
		elapsed = p.timeline.elapsed(c.takenAt, taken, r.line)
	}
	if elapsed > store.MaxReplayTime-c.at {
		return fmt.Errorf("line %d: %w", r.line, store.ErrTooLate)
	}
	c.at += elapsed
	c.takenAt = taken
	return nil
}

func (p *playback) storeIdentity(c *card) {
	identity := c.identity
	if c.lacksMaxClock() {
		identity.MaxSMClockMHz = p.file.highestClocks[identity.Model]
		identity.MaxClockSeen = true
	}
	if identity != c.storedIdentity {
		c.storedIdentity = identity
		c.state.SetIdentity(identity)
	}
}

// recordSlowColumns passes on the slow columns of the GPU's latest row.
func (p *playback) recordSlowColumns(c *card) {
	c.recordedAt = c.at
	if len(c.lastRow.layout.slowColumns) == 0 && !slices.Contains(c.recorded[:], true) {
		return
	}
	c.lastRow.readGroups(&p.groups)
	for _, group := range p.store.Groups {
		reading := &p.groups[group]
		// A group that was recorded before is recorded even if it is empty now, so that its old values do not stay.
		if len(reading.telemetry.Measures) > 0 || reading.err != nil || c.recorded[group] {
			c.recorded[group] = true
			c.state.Record(c.at, group, reading.telemetry, reading.err)
		}
	}
}

// isSnapshot tells whether nvidia-smi wrote only one row for each GPU.
func (p *playback) isSnapshot() bool {
	hasSeveralRows := func(c *card) bool { return c.rowsPlayed > 1 }
	return !p.firstRow.isOfFormat1() && !slices.ContainsFunc(p.cards.all, hasSeveralRows)
}

// end credits the last readings. A row counts until the next one, so the last
// row of a log adds no time. A snapshot or a few reports would lose too much
// by that, so their last rows count for one interval.
func (p *playback) end() {
	if p.isSnapshot() || p.isReport() {
		p.store.Advance(p.store.Now() + min(p.file.options.Interval, p.timeline.interval))
	}
	for _, c := range p.cards.all {
		if c.state != nil && c.lastRow != nil {
			p.endCard(c, p.store.Now())
		}
	}
}

func (p *playback) endCard(c *card, now time.Duration) {
	if !c.answers.hasAnswered && !c.answers.isDown() {
		c.answers.giveUp()
		if c.answers.isDown() {
			c.state.SetFault(c.at, c.answers.fault)
		}
	}
	p.playAbsence(c, now)
	c.describe(c.lastRow)
	p.storeIdentity(c)
	// The run that saved a trace of format 1 credited a GPU that was up only as far as its last sample.
	wasUpAtEnd := now-c.at <= c.lastRow.readings[aggregate.SMClock].Hold()
	if c.lastRow.isOfFormat1() && wasUpAtEnd {
		return
	}
	c.state.Advance(now)
}
