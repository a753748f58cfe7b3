package smilog

import (
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// silenceAllowed is how long the sampler, too, waits before a GPU counts as down.
const silenceAllowed = time.Second

func lostFault(what string) error {
	return &gpu.Fault{
		What:   what,
		Class:  gpu.ErrLost,
		Remedy: "Look for Xid errors in dmesg. Reset the GPU, or reboot. If it fails again, have the hardware checked.",
	}
}

// answers follows whether a GPU answers, row by row.
type answers struct {
	// offered has the signals that the GPU has given, or failed to give.
	offered     [aggregate.NumSignals]bool
	hasAnswered bool
	// deadline is when the GPU counts as down unless a reading comes.
	deadline time.Duration
	// fault is nil while the GPU is up.
	fault error
}

func (a *answers) isDown() bool { return a.fault != nil }

// observe takes the GPU's next row, and updates fault.
func (a *answers) observe(r *row, at, interval time.Duration) {
	if a.deadline == 0 {
		a.deadline = at + silenceAllowed
	}
	answered := false
	for signal := range aggregate.PolledSignals() {
		if r.states[signal] != absent {
			a.offered[signal] = true
		}
		answered = answered || r.isPlausible(signal)
	}

	switch cell := r.lostCell(); {
	case cell != "":
		if !a.isDown() {
			a.fault = lostFault(fmt.Sprintf("nvidia-smi says %q", cell))
		}
	case answered:
		a.fault = nil
		a.hasAnswered = true
		a.deadline = at + max(aggregate.Reading{Interval: interval}.Hold(), silenceAllowed)
	case at > a.deadline:
		a.giveUp()
	}
}

// giveUp marks as down a GPU none of whose signals can be read. One signal alone
// is too little evidence: its failure is only a failed read.
func (a *answers) giveUp() {
	signals := 0
	for _, isOffered := range a.offered {
		if isOffered {
			signals++
		}
	}
	if signals > 1 && !a.isDown() {
		a.fault = lostFault("none of its readings in the log has a value")
	}
}

// playLosses marks as down the GPUs that nvidia-smi could not reach.
func (p *playback) playLosses(losses []loss) {
	for _, message := range losses {
		p.hasEvidence = true
		if !message.ofAllGPUs {
			p.playLossOfOne(message)
			continue
		}
		p.smiFailure = &message
		for _, c := range p.cards.all {
			p.lose(c, message.what())
		}
	}
}

// playLossOfOne makes the fault the node's, if the log does not show which GPU the message is about.
func (p *playback) playLossOfOne(message loss) {
	c := p.cards.find(message.tags())
	if c == nil && p.namesAnotherGPU(message) {
		c = p.cards.addWithoutRows(message.tags())
	}
	if c != nil {
		p.lose(c, message.what())
	} else if !p.hasUnplacedLoss {
		p.hasUnplacedLoss = true
		p.store.SetDriver(lostFault(fmt.Sprintf("in line %d of the log, %s", message.line, message.what())))
	}
}

// namesAnotherGPU tells that a message that matches no GPU of the log cannot be about one of them.
func (p *playback) namesAnotherGPU(message loss) bool {
	byAddress := message.busID != "" && p.cards.allHave(tagBusID)
	byIndex := message.index != "" && p.cards.allHave(tagIndex)
	return byAddress || byIndex
}

func (p *playback) lose(c *card, why string) {
	if c.answers.isDown() {
		return
	}
	c.answers.fault = lostFault(why)
	if p.show(c) {
		c.state.SetFault(p.store.Now(), c.answers.fault)
	}
}

// playAbsence records an outage if the GPU had no row for a while in which the
// other GPUs went on having theirs. A gap that all GPUs share is only unobserved time.
func (p *playback) playAbsence(c *card, now time.Duration) {
	const maxPollsMissed = 3
	wasUp := c.state != nil && c.answers.hasAnswered && !c.answers.isDown()
	if !wasUp || now <= c.answers.deadline {
		return
	}
	otherGPUs := len(p.cards.all) - 1
	rowsOfOthers := p.rowsPlayed - c.lastRowNumber
	if rowsOfOthers <= maxPollsMissed*otherGPUs {
		return
	}
	c.answers.fault = &gpu.Fault{What: "it had no rows in the log, while other GPUs had", Class: gpu.ErrSilent}
	c.state.SetFault(c.answers.deadline, c.answers.fault)
}
