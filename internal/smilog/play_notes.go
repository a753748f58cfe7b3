package smilog

import (
	"slices"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// countGPUs compares the GPUs that the file has with the number that its report states.
func (p *playback) countGPUs() {
	listed := len(p.cards.all)
	attached := p.file.lines.attachedGPUs
	p.lacksGPUs = listed < attached
	if p.lacksGPUs {
		p.file.notef("The report has only %d of the node's %d GPUs. It is cut off, or nvidia-smi was asked for only some.", listed, attached)
	}
}

// addNotes tells the user what was assumed or corrected while the rows were played.
func (p *playback) addNotes() {
	if size := p.queue.polls.size; size > 0 {
		p.file.notef("No column tells the GPUs apart. The rows come in groups of %d, "+
			"so they were read as %[1]d GPUs, numbered by their order in each group.", size)
	}
	if count := p.queue.rowsWithoutCard; count > 0 {
		p.file.notef("Skipped %d of %d rows, because they do not say which GPU they belong to.", count, p.file.rowCount)
	}
	if strays := p.timeline.strays; strays.count > 0 {
		p.file.notef("The timestamp in line %d does not fit the rows around it (%d in all); "+
			"the row was given the time of its neighbours.", strays.firstLine, strays.count)
	}
	if jumps := p.timeline.jumps; jumps.count > 0 {
		p.file.notef("The timestamps jump, as when a clock is changed, first at line %d (%d in all); "+
			"the rows on both sides were joined.", jumps.firstLine, jumps.count)
	}
	switch {
	case p.isSnapshot():
		p.file.notef("This is a single snapshot, which was taken to hold for %s. "+
			"A log of a minute under load gives a surer verdict.", p.timeline.interval)
	case !p.firstRow.has(colTimestamp):
		p.file.notef("The log has no timestamps, so its rows were taken to be %s apart; --replay.interval changes that.", p.timeline.interval)
	}
	if slices.ContainsFunc(p.cards.all, hasClockWithoutReference) {
		p.file.Note("The log states no maximum clock and a pipe cannot be read twice, so clock lost was not counted; " +
			"give --reference-clock-mhz, or a file.")
	}
}

func hasClockWithoutReference(c *card) bool {
	if c.state == nil || c.lastRow == nil {
		return false
	}
	return c.lastRow.states[aggregate.SMClock] == present && c.state.Description().ReferenceMHz == 0
}
