package smilog

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// loss is a line in which nvidia-smi says that it cannot reach a GPU. It prints
// that in place of the GPU's row. index and busID may be empty.
type loss struct {
	line                int
	index, busID, cause string
	// all is set where nvidia-smi could reach no GPU.
	all bool
}

// parseLoss reads lines such as
//
//	Unable to determine the device handle for GPU6: 0000:C1:00.0: Unknown Error
func parseLoss(text string, line int) (loss, bool) {
	for _, failure := range [...]string{"NVIDIA-SMI has failed", "Failed to initialize NVML", "No devices were found"} {
		if strings.HasPrefix(text, failure) {
			cause, _, _ := strings.Cut(strings.TrimSpace(text), ". ")
			return loss{line: line, cause: cause, all: true}, true
		}
	}
	rest, found := strings.CutPrefix(text, "Unable to determine the device handle for ")
	if !found || len(rest) < len("GPU") || strings.Contains(rest, "Insufficient Permissions") {
		return loss{}, false
	}
	message := loss{line: line}
	parts := strings.Split(strings.TrimSpace(rest[len("GPU"):]), ": ")
	if parts[0] != "" && strings.Trim(parts[0], "0123456789") == "" {
		message.index, parts = parts[0], parts[1:]
	}
	if len(parts) > 0 && isBusID(parts[0]) {
		message.busID, parts = parts[0], parts[1:]
	}
	message.cause, _, _ = strings.Cut(strings.Trim(strings.Join(parts, ": "), ": "), ".")
	return message, true
}

// addLoss keeps one message for each GPU.
func addLoss(losses []loss, message loss) []loss {
	repeats := func(l loss) bool { return l.index == message.index && l.busID == message.busID && l.all == message.all }
	if len(losses) == MaxGPUs || slices.ContainsFunc(losses, repeats) {
		return losses
	}
	return append(losses, message)
}

func (l loss) tags() (t tags) {
	t[colIndex-colUUID], t[colBusID-colUUID] = l.index, l.busID
	return t
}

func (l loss) what() string {
	if l.all {
		return gpu.Printable(fmt.Sprintf("nvidia-smi says %.100q", l.cause))
	}
	name := strings.Join(strings.Fields("GPU "+l.index+" "+l.busID), " ")
	if name == "GPU" {
		name = "a GPU"
	}
	return gpu.Printable(fmt.Sprintf("nvidia-smi could not reach %.40s (%.60s)", name, l.cause))
}

func (l loss) errNoRows() error {
	return &gpu.Fault{
		What:   fmt.Sprintf("the file has no readings, and in line %d %s", l.line, l.what()),
		Remedy: "The GPU or its driver was down. On that machine, compare lspci with nvidia-smi -L, and look for NVRM in dmesg.",
	}
}

func lostFault(what string) error {
	return &gpu.Fault{
		What: what, Class: gpu.ErrLost,
		Remedy: "Look for Xid errors in dmesg. Reset the GPU, or reboot; if it comes back, have the hardware checked.",
	}
}

// lostCell returns the first cell that says that the GPU is lost, if there is one.
func (r *row) lostCell() string {
	if i := slices.IndexFunc(r.cells, saysLost); i >= 0 {
		return strings.Trim(r.cells[i], "[]")
	}
	return ""
}

// silenceAllowed is how long the sampler, too, waits before a GPU counts as down.
const silenceAllowed = time.Second

// answers follows whether a GPU answers, row by row.
type answers struct {
	// offered has a bit for each signal that the GPU has given, or failed to give.
	offered uint
	ever    bool
	// deadline is when the GPU counts as down unless a reading comes.
	deadline time.Duration
	fault    error
}

// observe takes the GPU's next row, and updates fault.
func (a *answers) observe(r *row, at, interval time.Duration) {
	if a.deadline == 0 {
		a.deadline = at + silenceAllowed
	}
	answered := false
	for signal := range aggregate.PolledSignals() {
		if r.states[signal] != absent {
			a.offered |= 1 << signal
		}
		answered = answered || r.states[signal] == present && signal.Plausible(r.readings[signal])
	}

	switch cell := r.lostCell(); {
	case cell != "" && a.fault == nil:
		a.fault = lostFault(fmt.Sprintf("nvidia-smi says %q", cell))
	case cell != "":
	case answered:
		a.fault, a.ever = nil, true
		a.deadline = at + max(aggregate.Reading{Interval: interval}.Hold(), silenceAllowed)
	case at > a.deadline:
		a.giveUp()
	}
}

// giveUp marks as down a GPU none of whose signals can be read. One signal alone
// is too little evidence: its failure is only a failed read.
func (a *answers) giveUp() {
	if a.fault == nil && bits.OnesCount(a.offered) > 1 {
		a.fault = lostFault("none of its readings in the log has a value")
	}
}

// playLosses marks as down the GPUs that nvidia-smi could not reach. If the log
// does not show which GPU a message is about, the fault is the node's.
func (p *playback) playLosses(losses []loss) {
	for _, message := range losses {
		p.hasEvidence = true
		cards := &p.queue.cards
		if message.all {
			p.smiFailure = &message
			for _, c := range cards.all {
				p.lose(c, message.what())
			}
			continue
		}
		c := cards.find(message.tags())
		if c == nil && p.namesAnotherGPU(message) {
			c = cards.addWithoutRows(message.tags())
		}
		if c != nil {
			p.lose(c, message.what())
		} else if !p.unplacedLoss {
			p.unplacedLoss = true
			p.to.SetDriver(lostFault(fmt.Sprintf("in line %d of the log, %s", message.line, message.what())))
		}
	}
}

// namesAnotherGPU tells that a message that matches no GPU of the log cannot be about one of them.
func (p *playback) namesAnotherGPU(message loss) bool {
	cards := &p.queue.cards
	byAddress := message.busID != "" && cards.allHave(colBusID)
	byIndex := message.index != "" && cards.allHave(colIndex)
	return byAddress || byIndex
}

func (p *playback) lose(c *card, why string) {
	if c.answers.fault != nil {
		return
	}
	c.answers.fault = lostFault(why)
	if p.show(c) {
		c.state.SetFault(p.to.Now(), c.answers.fault)
	}
}

// playAbsence records an outage if the GPU had no row for a while in which the
// other GPUs went on having theirs. A gap that all GPUs share is only unobserved time.
func (p *playback) playAbsence(c *card, now time.Duration) {
	const pollsMissed = 3
	others := len(p.queue.cards.all) - 1
	if c.state == nil || c.answers.fault != nil || !c.answers.ever || now <= c.answers.deadline || p.rowsPlayed-c.lastPlace <= pollsMissed*others {
		return
	}
	c.answers.fault = &gpu.Fault{What: "it had no rows in the log, while other GPUs had", Class: gpu.ErrSilent}
	c.state.SetFault(c.answers.deadline, c.answers.fault)
}
