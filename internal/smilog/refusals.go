package smilog

// This file says why a file cannot be judged, and what to do instead.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// UsableLog is a command that logs all that a verdict needs.
const UsableLog = "nvidia-smi --format=csv -lms 50 --query-gpu=timestamp,index,uuid,name,serial,pci.bus_id,driver_version," +
	"clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,power.draw,enforced.power.limit,power.default_limit," +
	"temperature.gpu,utilization.gpu,utilization.memory,memory.used,temperature.memory,clocks.mem,clocks.max.mem," +
	"pcie.link.gen.current,pcie.link.gen.max,pcie.link.width.current,pcie.link.width.max," +
	"ecc.errors.uncorrected.volatile.total > gpu.csv"

var (
	errNoFaultAndNoReading = errors.New("this file has no reading of a GPU, and its kernel log has no Xid. " +
		"Add the output of nvidia-smi -q to it")
	errPartOfReport = errors.New("this is a part of the output of nvidia-smi -q, without the line that names its GPU. " +
		"Give the whole output: nvidia-smi -q > gpu.txt")
	errPlainTable = errors.New("this is the plain table of nvidia-smi, which has no clocks and no throttle reasons")
)

// refuseFormat knows, by one line, the formats that people have but that cannot be judged.
func refuseFormat(line numberedLine) error {
	has := func(text string) bool { return strings.Contains(line.text, text) }
	var what error
	switch {
	case has("NVIDIA-SMI") && has("\x1b["):
		what = errors.New("this is a recording of a terminal, as from watch nvidia-smi. Its table has no clocks and no throttle reasons")
	case has("NVIDIA-SMI") && strings.HasPrefix(strings.TrimSpace(line.text), "|"):
		what = errPlainTable
	case isDCGMHeader(line.text):
		what = errors.New("this is the output of dcgmi dmon, which is not read")
	case has("GPU Clock [MHz]"), has("GPU Core Clock [MHz]"), has("GPU Load [%]"):
		what = errors.New("this is a sensor log of GPU-Z, which is not read")
	default:
		return nil
	}
	return fmt.Errorf("line %d: %w. To make a log that can be judged, run this during the job:\n%s", line.number, what, UsableLog)
}

func isDCGMHeader(line string) bool {
	if !strings.HasPrefix(strings.TrimSpace(line), "#") {
		return false
	}
	names := strings.Fields(strings.TrimLeft(line, "# \t"))
	return len(names) > 1 && isOneOf(names[0], "entity", "gpu/sw")
}

// explain adds to the reason for which a file is refused what else is known about the file.
func (f *File) explain(refusal error) error {
	for _, note := range append(f.lines.kernel.notes(), f.whyIncomplete()) {
		if note != "" {
			refusal = fmt.Errorf("%w\n%s", refusal, gpu.Printable(note))
		}
	}
	return refusal
}

// whyNoRows is for a file in which no format was found. The preamble has its first lines that could not be read.
func (f *File) whyNoRows(table *table, preamble []numberedLine) error {
	hasHeader := table.layout != nil
	hasKernelLog := f.lines.bugReport.begun || len(f.lines.kernel.notes()) > 0 || slices.ContainsFunc(preamble, isOfKernel)
	switch {
	case hasHeader && f.lines.skipped.count > 0:
		return f.errUnreadable()
	case hasHeader:
		return errors.New("the log has no rows")
	case hasKernelLog:
		return errNoFaultAndNoReading
	case slices.ContainsFunc(preamble, isOfReport):
		return errPartOfReport
	case table.columns == "" && beginsWithHeader(preamble):
		return fmt.Errorf("line %d is a header, but its names are not those of nvidia-smi: %.80q. "+
			"Give --replay.columns a name for each column, as --query-gpu has them, "+
			"such as timestamp,clocks.sm,temperature.gpu,power.draw,utilization.gpu", preamble[0].number, preamble[0].text)
	case f.lines.skipped.count > 0:
		return fmt.Errorf("%w. For a log made with noheader, give --replay.columns the list that was given to --query-gpu. "+
			"To make a new log, run:\n%s", f.lines.skipped.first, UsableLog)
	default:
		return errors.New("the log has no rows")
	}
}

// kernelLine matches a line of any part of the kernel, in the usual forms.
var kernelLine = regexp.MustCompile(`^\[ *\d+\.\d+\]| kernel: |NVRM: `)

func isOfKernel(line numberedLine) bool { return kernelLine.MatchString(line.text) }

// isOfReport knows the lines of nvidia-smi -q that people most often copy.
func isOfReport(line numberedLine) bool {
	name, _, _ := strings.Cut(line.text, ":")
	return isOneOf(canonical(name), "clockseventreasons", "swpowercap", "gpucurrenttemp", "powerdraw", "productname")
}

// beginsWithHeader tells that the first line has only words, above a line of as many cells that has numbers.
func beginsWithHeader(lines []numberedLine) bool {
	if len(lines) < 2 {
		return false
	}
	separator := separatorOf(lines[0].text)
	names := split(lines[0].text, separator)
	values := split(lines[1].text, separator)
	if len(names) < 2 || len(names) != len(values) {
		return false
	}
	return !slices.ContainsFunc(names, beginsWithDigit) && slices.ContainsFunc(values, beginsWithDigit)
}

func (f *File) errUnreadable() error {
	skipped := f.lines.skipped
	return fmt.Errorf("%d of %d lines cannot be read; the first is %w", skipped.count, f.lines.number, skipped.first)
}

func errUnidentified(line int, evidence string) error {
	return fmt.Errorf("line %d: the log seems to hold several GPUs, but no index, uuid or pci.bus_id column tells them apart (%s). "+
		"Log again with index in --query-gpu, or one GPU with -i", line, evidence)
}
