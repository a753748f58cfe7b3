package kernlog

import (
	"regexp"
	"strconv"
	"strings"
)

// The driver's messages begin with one of these.
const (
	gpuDriver    = "NVRM"
	switchDriver = "nvidia-nvswitch"
)

// kernelPriorities is how many priorities the kernel has for its own lines. A line that a program writes gets a higher number.
const kernelPriorities = 8

var (
	messageStart = regexp.MustCompile(gpuDriver + `: |` + switchDriver + `\d*: `)

	// The patterns below find who wrote a line, in the text before its message.
	priority     = regexp.MustCompile(`(?:^|\s)(?:<(\d+)>|(\d+),\d+,\d+,[^;]*;)`)
	userFacility = regexp.MustCompile(`\b(?:user|daemon|auth|authpriv|syslog|local\d) *: *(?:emerg|alert|crit|err|warn|warning|notice|info|debug) *:`)
	tagWithPID   = regexp.MustCompile(`([^\s\[\]]+)\[\d+\]:? `)
	tagAfterTime = regexp.MustCompile(`(?:\d\d:\d\d:\d\d|\d\.\d+\])\S* +(.*?)(\b[A-Za-z][\w./-]*): (.*)`)
	twoLetters   = regexp.MustCompile(`[A-Za-z]{2}`)
	// beforeName is what the kernel and nvidia-smi write before a process's name. For nvidia-smi, that can be a whole command.
	beforeName   = regexp.MustCompile(`(?i)\b(?:process_name|name|comm|command|exe) *[:=>]|^\s*\||[(/]$`)
	shellCommand = regexp.MustCompile(`\b(?:e?grep|echo|printf|logger) `)
)

func beginsMessage(text string) bool {
	return strings.HasPrefix(text, gpuDriver+": ") || strings.HasPrefix(text, switchDriver)
}

// ParseLine reads a line of a file, whatever dmesg, syslog, the journal or a remote shell has put before its message.
// Its time is not read, because those forms lack the year or the boot.
func (p *Parser) ParseLine(line string) (Report, bool) {
	// This is far quicker than the patterns.
	if !strings.Contains(line, gpuDriver) && !strings.Contains(line, switchDriver) {
		return Report{}, false
	}
	// Only the first start counts. A later one is in text that the message quotes, such as a process's name.
	start := messageStart.FindStringIndex(line)
	if start == nil {
		return Report{}, false
	}
	prefix := line[:start[0]]
	message := strings.TrimSpace(line[start[0]:])
	report, ok := p.parse(message)
	if ok && namesAnotherWriter(prefix) {
		isFault := report.Kind == Raised || report.Kind == FailedStart
		return Report{Kind: Quoted, Text: message}, isFault
	}
	report.Found = true
	report.Undated = true
	return report, ok
}

// namesAnotherWriter tells that the text before a message shows that the driver did not write the line.
func namesAnotherWriter(prefix string) bool {
	return hasProgramPriority(prefix) || hasProgramPID(prefix) || hasProgramTag(prefix) || introducesUserText(prefix)
}

func hasProgramPriority(prefix string) bool {
	if match := priority.FindStringSubmatch(prefix); match != nil {
		// The pattern has a group for each of its two forms, and one of them is empty.
		number, err := strconv.Atoi(match[1] + match[2])
		if err != nil || number >= kernelPriorities {
			return true
		}
	}
	return userFacility.MatchString(prefix)
}

// hasProgramPID knows "PROGRAM[PID]: ".
func hasProgramPID(prefix string) bool {
	for _, match := range tagWithPID.FindAllStringSubmatch(prefix, -1) {
		if !isKernel(match[1]) {
			return true
		}
	}
	return false
}

// hasProgramTag knows syslog's "TIME HOST PROGRAM: ". A name that stands alone, or before the time, is a host's.
func hasProgramTag(prefix string) bool {
	match := tagAfterTime.FindStringSubmatch(prefix)
	if match == nil {
		return false
	}
	before, tag, after := match[1], match[2], match[3]
	standsAlone := !twoLetters.MatchString(before + after)
	return !isKernel(tag) && !standsAlone
}

// introducesUserText tells that a process's name or a command's argument comes next.
func introducesUserText(prefix string) bool {
	return beforeName.MatchString(prefix) || shellCommand.MatchString(prefix)
}

func isKernel(tag string) bool { return strings.HasPrefix(tag, "kern") }
