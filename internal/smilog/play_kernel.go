package smilog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// playWithoutRows is for the file that people have when a GPU has died: a kernel log, or a bug report whose nvidia-smi failed.
func (p *playback) playWithoutRows() error {
	if err := p.queue.failure(); err != nil {
		return err
	}
	p.to.SetDriver(nil)
	p.playLosses(p.queue.losses)
	p.playKernelLog()
	switch {
	case len(p.queue.cards.all) > 0:
	case len(p.queue.losses) > 0:
		return p.file.explain(p.queue.losses[0].errNoRows())
	case p.file.bugReport.begun:
		return p.file.explain(errNoFaultAndNoReading)
	default:
		return p.file.explain(p.errNoReading())
	}
	if p.smiFailure != nil {
		p.to.SetDriver(p.smiFailure.errNoRows())
	}
	var names []string
	for _, c := range p.queue.cards.all {
		names = append(names, fmt.Sprintf("%d is %s", c.identity.Index, cmp.Or(c.identity.PCIBusID, "as nvidia-smi numbers it")))
	}
	p.file.Note("The file has no readings from nvidia-smi, so only what its messages name is shown. Number " + words.List(names) + ".")
	return nil
}

// playKernelLog gives the kernel's faults to their GPUs, and adds the GPUs that only the kernel names.
func (p *playback) playKernelLog() {
	for _, report := range p.file.kernel.faults {
		if !report.Switch {
			p.placeFault(report)
		}
	}
	for _, report := range p.file.kernel.faults {
		if report.Switch && len(p.queue.cards.all) == 0 {
			p.addSwitch(report.BusID)
		}
		if report.Kind == kernlog.Raised && slices.Contains(p.to.Groups, gpu.GroupHealth) {
			p.to.AddKernelXid(report.BusID, report.Xid)
		}
	}
}

func isSerious(report kernlog.Report) bool {
	return report.Kind == kernlog.FailedStart || diagnosis.XidAction(report.Xid) != diagnosis.None
}

func (p *playback) placeFault(report kernlog.Report) {
	cards := &p.queue.cards
	c := cards.at(report.BusID)
	// Where the file has readings, only a serious fault adds a GPU.
	if c == nil && (p.first == nil || isSerious(report)) {
		if p.first != nil && !cards.allHave(colBusID) {
			p.file.Note(fmt.Sprintf("The log has no pci.bus_id, so the GPU at %s is shown by itself. It may be one of the log's GPUs.", report.BusID))
		}
		c = p.addNamedByKernel(report.BusID, "")
	}
	switch {
	case c == nil && isSerious(report):
		p.file.Note(fmt.Sprintf("The file has a serious fault of the GPU at %s, which is not shown, because the limit is %d GPUs.", report.BusID, MaxGPUs))
	case c == nil:
		p.file.Note(fmt.Sprintf("The file has Xid %d for %s. None of its GPUs is known to have that address.", report.Code, report.BusID))
	case c.lastRow == nil:
		if why := p.whyLost(report); why != "" {
			p.lose(c, why)
		}
	case report.Kind == kernlog.FailedStart:
		p.file.Note(fmt.Sprintf("The kernel log says that the driver once could not start GPU %d (%s), but nvidia-smi lists it.", c.identity.Index, report.Text))
	}
}

// whyLost is empty if nothing shows that the GPU of a fault, which has no rows, is gone.
func (p *playback) whyLost(report kernlog.Report) string {
	switch {
	case report.Kind == kernlog.FailedStart:
		return fmt.Sprintf("the kernel log says that the driver could not start it (%s)", report.Text)
	case !isSerious(report):
		return ""
	case p.listsEveryGPU():
		return "the kernel log names it, and nvidia-smi does not list it"
	case p.first == nil && p.smiFailure != nil:
		return p.smiFailure.what()
	case report.Code == gpu.XidFellOffBus:
		return "the kernel log says that it has fallen off the bus"
	default:
		return ""
	}
}

// listsEveryGPU tells that the file has a report of all the GPUs that nvidia-smi found.
func (p *playback) listsEveryGPU() bool { return p.first != nil && p.isReport() && !p.lacksGPUs }

// addSwitch shows an NVSwitch in place of the GPUs that depend on it, where the file names none of them.
func (p *playback) addSwitch(busID string) { p.addNamedByKernel(busID, "NVSwitch") }

// addNamedByKernel returns nil if there are too many GPUs.
func (p *playback) addNamedByKernel(busID, model string) *card {
	c := p.queue.cards.addWithoutRows(loss{busID: busID + ".0"}.tags())
	if c == nil {
		return nil
	}
	c.identity.Model = model
	if p.show(c) {
		// The store shows a GPU from its first sample on.
		c.state.Add(&aggregate.Sample{At: p.to.Now()}, store.Loop{})
	}
	return c
}
