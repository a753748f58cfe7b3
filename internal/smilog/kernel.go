package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/kernlog"
)

// maxKernelFaults bounds the different faults that are kept.
const maxKernelFaults = 4096

// bugReport follows the lines with which nvidia-bug-report.sh begins and ends its output.
type bugReport struct{ begun, ended bool }

func (b *bugReport) take(line string) {
	switch {
	case strings.HasPrefix(line, "Start of NVIDIA bug report"):
		b.begun = true
	case strings.HasPrefix(line, "End of NVIDIA bug report"):
		b.ended = true
	}
}

// isUnfinished is common, because the script can hang on a GPU that is dead.
func (b *bugReport) isUnfinished() bool { return b.begun && !b.ended }

// kernelLog has what the driver's lines in a file say. They can be anywhere among its other lines.
type kernelLog struct {
	parser kernlog.Parser
	// faults has each Xid and each failed start once.
	faults                []kernlog.Report
	hosts                 hosts
	notUnderstood, quoted doubtfulLines
}

// doubtfulLines are lines that make no condition, and that the user should look at.
type doubtfulLines struct {
	count int
	first numberedLine
}

func (d *doubtfulLines) add(line numberedLine) {
	if d.count == 0 {
		d.first = line
	}
	d.count++
}

// take tells whether the line was one of the driver's.
func (k *kernelLog) take(line string, number int) bool {
	report, ok := k.parser.ParseLine(line)
	if !ok {
		return false
	}
	switch report.Kind {
	case kernlog.Raised, kernlog.FailedStart:
		k.addFault(report)
		k.hosts.add(kernlog.Host(line), report)
	case kernlog.NotUnderstood:
		k.notUnderstood.add(numberedLine{number, report.Text})
	case kernlog.Quoted:
		k.quoted.add(numberedLine{number, report.Text})
	}
	return report.Kind != kernlog.Quoted
}

func (k *kernelLog) addFault(report kernlog.Report) {
	if report.Recovery.Stated {
		// Only the driver's last request holds.
		k.faults = slices.DeleteFunc(k.faults, func(earlier kernlog.Report) bool {
			return earlier.Recovery.Stated && gpu.Slot(earlier.BusID) == gpu.Slot(report.BusID)
		})
	}
	if len(k.faults) < maxKernelFaults && !slices.Contains(k.faults, report) {
		k.faults = append(k.faults, report)
	}
}

func (k *kernelLog) notes() (notes []string) {
	if lines := k.notUnderstood; lines.count > 0 {
		notes = append(notes, fmt.Sprintf("Line %d is from the driver and looks like a fault, but was not understood (%d in all): %.200q.",
			lines.first.number, lines.count, lines.first.text))
	}
	if lines := k.quoted; lines.count > 0 {
		notes = append(notes, fmt.Sprintf("Line %d has a fault, but does not count, "+
			"because a program wrote it and not the kernel (%d in all): %.200q.", lines.first.number, lines.count, lines.first.text))
	}
	return notes
}
