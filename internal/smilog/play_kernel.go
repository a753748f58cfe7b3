package smilog

import (
	"fmt"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// playWithoutRows is for the file that people have when a GPU has died: a kernel log, or a bug report whose nvidia-smi failed.
func (p *playback) playWithoutRows() error {
	if err := p.queue.failure(); err != nil {
		return err
	}
	p.store.SetDriver(nil)
	p.playLosses(p.queue.losses)
	if err := p.playKernelLog(); err != nil {
		return err
	}
	if len(p.cards.all) == 0 {
		return p.file.explain(p.whyNoGPU())
	}
	if p.smiFailure != nil {
		p.store.SetDriver(p.smiFailure.errNoRows())
	}
	if p.cards.all[0].identity.Model == diagnosis.SwitchModel {
		p.file.notef("The file names no GPU, so the report has the errors of all NVSwitches under one of them.")
	} else {
		p.file.notef("The file has no readings from nvidia-smi, so the report has only the GPUs that its messages name.")
	}
	return nil
}

func (p *playback) whyNoGPU() error {
	switch {
	case len(p.queue.losses) > 0:
		return p.queue.losses[0].errNoRows()
	case p.file.lines.bugReport.begun:
		return errNoFaultAndNoReading
	default:
		return p.errNoReading()
	}
}

func (p *playback) hasRows() bool { return p.firstRow != nil }

// playKernelLog gives the kernel's faults to their GPUs, and adds the GPUs that only the kernel names.
func (p *playback) playKernelLog() error {
	switch hosts := p.file.lines.kernel.hosts; {
	case len(hosts) > 1:
		return hosts.errSeveral(p.hasRows())
	case len(hosts) == 1:
		// A central log has lines of many hosts, even if only one of them has a fault.
		p.file.notef("The faults in the kernel log are from %s.", hosts[0].name)
	}
	faults := p.file.lines.kernel.faults
	for _, report := range faults {
		if !report.Switch {
			p.placeFault(report)
		}
	}
	if len(p.cards.all) == 0 {
		p.addSwitch(faults)
	}
	for _, report := range faults {
		if report.Kind == kernlog.Raised && slices.Contains(p.store.Groups, gpu.GroupHealth) {
			p.store.AddKernelXid(report.BusID, report.Xid)
		}
	}
	return nil
}

// addSwitch shows an NVSwitch in place of the GPUs that depend on it. It prefers one that failed.
func (p *playback) addSwitch(faults []kernlog.Report) {
	n := slices.IndexFunc(faults, func(report kernlog.Report) bool { return report.Switch && isSerious(report) })
	if n < 0 {
		n = slices.IndexFunc(faults, func(report kernlog.Report) bool { return report.Switch })
	}
	if n >= 0 {
		p.addNamedByKernel(faults[n].BusID, diagnosis.SwitchModel)
	}
}

func isSerious(report kernlog.Report) bool {
	return report.Kind == kernlog.FailedStart || diagnosis.XidAction(report.Xid) != diagnosis.None
}

// placeFault finds or adds the GPU that a fault is about, and marks it as down if the fault shows that.
func (p *playback) placeFault(report kernlog.Report) {
	c := p.cards.atAddress(report.BusID)
	// Where the file has readings, only a serious fault adds a GPU.
	if c == nil && (!p.hasRows() || isSerious(report)) {
		if p.hasRows() && !p.cards.allHave(tagBusID) {
			p.file.notef("The log has no pci.bus_id, so the GPU at %s is shown by itself. It may be one of the log's GPUs.", report.BusID)
		}
		c = p.addNamedByKernel(report.BusID, "")
	}
	switch {
	case c == nil && isSerious(report):
		p.file.notef("The file has a serious fault of the GPU at %s, which is not shown, because the limit is %d GPUs.", report.BusID, MaxGPUs)
	case c == nil:
		p.file.notef("The file has Xid %d for %s. None of its GPUs is known to have that address.", report.Code, report.BusID)
	case c.lastRow == nil:
		if why := p.whyLost(report); why != "" {
			p.lose(c, why)
		}
	case report.Kind == kernlog.FailedStart:
		p.file.notef("The kernel log says that the driver once could not start GPU %d (%s), but nvidia-smi lists it.",
			c.identity.Index, report.Text)
	}
}

// whyLost is for a fault of a GPU that has no rows. It is empty if nothing shows that the GPU is gone.
func (p *playback) whyLost(report kernlog.Report) string {
	switch {
	case report.Kind == kernlog.FailedStart:
		return fmt.Sprintf("the kernel log says that the driver could not start it (%s)", report.Text)
	case !isSerious(report):
		return ""
	case p.listsEveryGPU():
		return "the kernel log names it, and nvidia-smi does not list it"
	case !p.hasRows() && p.smiFailure != nil:
		return p.smiFailure.what()
	case report.Code == gpu.XidFellOffBus:
		return "the kernel log says that it has fallen off the bus"
	default:
		return ""
	}
}

// listsEveryGPU tells that the file has a report of all the GPUs that nvidia-smi found.
func (p *playback) listsEveryGPU() bool { return p.hasRows() && p.isReport() && !p.lacksGPUs }

// addNamedByKernel returns nil if there are too many GPUs.
func (p *playback) addNamedByKernel(busID, model string) *card {
	c := p.cards.addWithoutRows(tags{tagBusID: busID + ".0"})
	if c == nil {
		return nil
	}
	c.identity.Model = model
	if p.show(c) {
		// The store shows a GPU from its first sample on.
		c.state.Add(&aggregate.Sample{At: p.store.Now()}, store.Loop{})
	}
	return c
}
