// Package kernlog finds the NVIDIA driver's lines in the kernel log, live or in a file.
package kernlog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Report is what one line says.
type Report struct {
	gpu.Xid
	// BusID is the GPU's, or for an SXid the switch's.
	BusID string
}

const address = `([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})`

// Each pattern begins where the kernel's message does. So nothing later in the line,
// such as a process's name, can pass for another GPU or code.
var (
	xidLine    = regexp.MustCompile(`^NVRM: Xid \((?:PCI:)?` + address + `[^)]{0,40}\): (\d{1,9})\b`)
	sxidLine   = regexp.MustCompile(`^nvidia-nvswitch\d*: SXid \((?:PCI:)?` + address + `[^)]{0,40}\): (\d{1,9}), (Fatal|Non-fatal)\b`)
	fallenLine = regexp.MustCompile(`^NVRM: GPU (?:at )?` + address + `\.\d:? (?:GPU )?has fallen off the bus`)
	fatality   = regexp.MustCompile(`(?i)\b(non-?)?fatal\b`)
	// filePrefix is what syslog, the journal and dmesg put before a message. Another program's name would end in ": ".
	filePrefix = regexp.MustCompile(`^\s*(?:(?:[^:]|:[^ ])*?\bkernel: +)?(?:<\d>)?(?:\[[^\]]*\] +)?`)
)

// mayReport is far quicker than the patterns.
func mayReport(text string) bool {
	return strings.Contains(text, "NVRM: ") || strings.Contains(text, "SXid (")
}

// ParseFileLine reads a line of syslog, the journal or dmesg. Its time is not read: those forms lack the year, or the boot.
func ParseFileLine(line string) (Report, bool) {
	if !mayReport(line) {
		return Report{}, false
	}
	report, ok := parseMessage(line[len(filePrefix.FindString(line)):])
	report.Found, report.Undated = true, true
	return report, ok
}

func parseMessage(message string) (Report, bool) {
	report := Report{Xid: gpu.Xid{Route: gpu.ByKernelLog}}
	if m := xidLine.FindStringSubmatch(message); m != nil {
		report.BusID = m[1]
		report.Code, _ = strconv.ParseUint(m[2], 10, 64)
		if isLinkError(report.Code) {
			report.Fatality = fatalityOf(message[len(m[0]):])
		}
	} else if m := sxidLine.FindStringSubmatch(message); m != nil {
		report.BusID, report.Switch, report.Fatality = m[1], true, fatalityOf(m[3])
		report.Code, _ = strconv.ParseUint(m[2], 10, 64)
	} else if m := fallenLine.FindStringSubmatch(message); m != nil {
		report.BusID, report.Code = m[1], gpu.XidFellOffBus
	}
	return report, report.Code != 0
}

func isLinkError(code uint64) bool { return code == 74 || code >= 144 && code <= 150 }

// fatalityOf takes the last word on the matter, unless a process could have put it there as its name.
func fatalityOf(text string) gpu.Fatality {
	const name, longestName = "name=", 15
	words := fatality.FindAllStringSubmatchIndex(text, -1)
	if len(words) == 0 {
		return gpu.Unstated
	}
	last, nameAt := words[len(words)-1], strings.Index(text, name)
	switch {
	case nameAt >= 0 && last[1] <= nameAt+len(name)+longestName:
		return gpu.Unstated
	case last[2] >= 0:
		return gpu.NonFatal
	default:
		return gpu.Fatal
	}
}
