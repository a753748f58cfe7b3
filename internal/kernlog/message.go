// Package kernlog finds the NVIDIA driver's messages in the kernel log, live or in a file.
package kernlog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Kind is what a message of the driver tells.
type Kind uint8

// The kinds.
const (
	// Raised is an Xid or an SXid.
	Raised Kind = iota
	// FailedStart is a GPU that the driver could not start. NVML does not list such a GPU.
	FailedStart
	// DriverLoaded is the driver's first message.
	DriverLoaded
	// NotUnderstood looks like a fault, but is none of those that are known.
	NotUnderstood
	// Quoted is a fault in a line that another program wrote. Only files have them.
	Quoted
)

// Report is what one message says.
type Report struct {
	Kind Kind
	// Xid tells when the message came, whatever its kind. It has a code only if the kind is Raised.
	gpu.Xid
	// BusID is the GPU's, or for an SXid the switch's. It has no function digit.
	BusID string
	// Text is the driver's own words, unless the kind is Raised.
	Text string
}

const (
	address = `([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})`
	// processName has at most 15 bytes, which /dev/kmsg may have escaped. The process chooses them.
	processName = `(?:\\x[0-9a-f]{2}|.){0,15}`
)

// The kernel begins some lines with the name of a process, which a user can choose. So each pattern
// of a fault begins where the message does, and is longer than such a name can be.
var (
	xidMessage    = regexp.MustCompile(`^NVRM: Xid \((?:PCI:)?` + address + `[^)]{0,40}\): (\d{1,9})\b(.*)`)
	sxidMessage   = regexp.MustCompile(`^nvidia-nvswitch\d*: SXid \((?:PCI:)?` + address + `[^)]{0,40}\): (\d{1,9})\b,? *(.*)`)
	gpuMessage    = regexp.MustCompile(`^NVRM: GPU (?:at )?(?:PCI:)?` + address + `(?:\.\d)?:? (.*)`)
	probeMessage  = regexp.MustCompile(`^NVRM: The NVIDIA GPU ` + address)
	loadedMessage = regexp.MustCompile(`^NVRM: loading NVIDIA .*Kernel Module`)

	// process takes the longest name that is possible, so that no part of a name passes for the driver's text.
	process        = regexp.MustCompile(`^, (?:pid=[^,]*, )?name=(?:` + processName + `|[^,]*), `)
	fatality       = regexp.MustCompile(`(?i)\b(non-?)?fatal\b`)
	recoveryChange = regexp.MustCompile(`recovery action changed from .* to 0x([0-9a-fA-F]{1,8})\b`)

	// faultWord has the whole words, in any case, that make a line of the driver look like a fault.
	faultWord = regexp.MustCompile(`(?i)\b(` +
		`s?xid|fail(s|ed|ure)?|fatal|error|fault|` +
		`fallen|lost|reset|timeout|timed out|` +
		`crash(ed)?|halt(ed)?|mismatch|not supported` +
		`)\b`)
	// noFault matches the assertions that the open driver logs on healthy GPUs,
	// and the kernel's lines that begin with a process's name.
	noFault = regexp.MustCompile(`\bnv(Assert|Check)\w*: |^` + processName + `\[\d+\]:? `)
)

// probeLines is how many lines the message about a GPU that cannot be probed has.
const probeLines = 3

// Parser reads the lines of one log, in their order. The zero value is ready.
type Parser struct {
	// probedBusID is the address in the last message about a GPU that cannot be probed.
	probedBusID string
	// probeLinesLeft counts the lines of that message that may yet come, with the current one.
	probeLinesLeft int
}

// parse reads a text that begins where the kernel's message does.
func (p *Parser) parse(message string) (Report, bool) {
	if !beginsMessage(message) {
		return Report{}, false
	}
	p.probeLinesLeft--
	if match := xidMessage.FindStringSubmatch(message); match != nil {
		return xid(match[1], match[2], match[3]), true
	}
	if match := sxidMessage.FindStringSubmatch(message); match != nil {
		// A dump of registers follows the line that tells the error.
		isDump := strings.HasPrefix(match[3], "Data {")
		return sxid(match[1], match[2], match[3]), !isDump
	}
	if match := gpuMessage.FindStringSubmatch(message); match != nil {
		if report, isFault := gpuFault(match[1], match[2]); isFault {
			return report, true
		}
	}
	if match := probeMessage.FindStringSubmatch(message); match != nil {
		p.probedBusID = match[1]
		p.probeLinesLeft = probeLines
	}
	switch {
	case p.probeLinesLeft > 0 && strings.Contains(message, "fallen off the bus"):
		p.probeLinesLeft = 0
		return Report{Kind: FailedStart, BusID: p.probedBusID, Text: "it has fallen off the bus"}, true
	case loadedMessage.MatchString(message):
		return Report{Kind: DriverLoaded}, true
	default:
		looksLikeFault := faultWord.MatchString(message) && !noFault.MatchString(message)
		return Report{Kind: NotUnderstood, Text: message}, looksLikeFault
	}
}

// gpuFault reads the faults that the driver tells in words, without an Xid.
func gpuFault(busID, text string) (Report, bool) {
	text = strings.TrimPrefix(text, "GPU ")
	switch {
	case strings.HasPrefix(text, "has fallen off the bus"):
		return Report{Kind: Raised, BusID: busID, Xid: gpu.Xid{Code: gpu.XidFellOffBus, Route: gpu.ByKernelLog}}, true
	case strings.HasPrefix(text, "RmInitAdapter failed"), strings.HasPrefix(text, "rm_init_adapter failed"):
		return Report{Kind: FailedStart, BusID: busID, Text: "RmInitAdapter failed"}, true
	default:
		return Report{}, false
	}
}

func xid(busID, code, text string) Report {
	report := Report{Kind: Raised, BusID: busID, Xid: gpu.Xid{Route: gpu.ByKernelLog}}
	report.Code, _ = strconv.ParseUint(code, 10, 64)
	text = strings.TrimPrefix(text, process.FindString(text))
	switch {
	case report.Code == gpu.XidUnavailable:
		return Report{Kind: NotUnderstood, Text: "NVRM: Xid 0 for " + busID}
	case isLinkError(report.Code):
		report.Fatality = fatalityOf(text)
	case report.Code == gpu.XidRecoveryAction:
		if match := recoveryChange.FindStringSubmatch(text); match != nil {
			report.Recovery.Stated = true
			report.Recovery.Action, _ = strconv.ParseUint(match[1], 16, 64)
		}
	}
	return report
}

// isLinkError knows the Xids of NVLink, whose lines say whether the error was fatal.
func isLinkError(code uint64) bool { return code == 74 || (code >= 144 && code <= 150) }

func fatalityOf(text string) gpu.Fatality {
	switch match := fatality.FindStringSubmatch(text); {
	case match == nil:
		return gpu.Unstated
	case match[1] != "":
		return gpu.NonFatal
	default:
		return gpu.Fatal
	}
}

// sxid also reads the second line of an error, which has a severity in place of the word Fatal or Non-fatal.
func sxid(busID, code, text string) Report {
	report := Report{Kind: Raised, BusID: busID, Xid: gpu.Xid{Route: gpu.ByKernelLog, Switch: true}}
	report.Code, _ = strconv.ParseUint(code, 10, 64)
	switch {
	case strings.HasPrefix(text, "Fatal"), strings.HasPrefix(text, "Severity 1 "):
		report.Fatality = gpu.Fatal
	case strings.HasPrefix(text, "Non-fatal"), strings.HasPrefix(text, "Severity 0 "):
		report.Fatality = gpu.NonFatal
	}
	return report
}
