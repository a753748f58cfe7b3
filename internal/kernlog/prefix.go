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

// kernelPriorities is how many priorities the kernel's own facility has. It gives a higher one to whatever a program writes.
const kernelPriorities = 8

var (
	messageStart = regexp.MustCompile(gpuDriver + `: |` + switchDriver + `\d*: `)

	// These find who wrote a line, in the text before its message.
	priority     = regexp.MustCompile(`(?:^|\s)(?:<(\d+)>|(\d+),\d+,\d+,[^;]*;)`)
	userFacility = regexp.MustCompile(`\b(?:user|daemon|auth|authpriv|syslog|local\d) *: *(?:emerg|alert|crit|err|warn|warning|notice|info|debug) *:`)
	tagWithPID   = regexp.MustCompile(`([^\s\[\]]+)\[\d+\]:? `)
	tagAfterTime = regexp.MustCompile(`(?:\d\d:\d\d:\d\d|\d\.\d+\])\S* +(.*?)(\b[A-Za-z][\w./-]*): (.*)`)
	word         = regexp.MustCompile(`[A-Za-z]{2}`)
	// beforeName is what the kernel and nvidia-smi write before a process's name, which for nvidia-smi can be a whole command.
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
	// Only the first counts, because a later one is in text that the message repeats.
	start := messageStart.FindStringIndex(line)
	if start == nil {
		return Report{}, false
	}
	message := strings.TrimSpace(line[start[0]:])
	report, ok := p.parse(message)
	if ok && namesAnotherWriter(line[:start[0]]) {
		isFault := report.Kind == Raised || report.Kind == FailedStart
		return Report{Kind: Quoted, Text: message}, isFault
	}
	report.Found = true
	report.Undated = true
	return report, ok
}

// namesAnotherWriter tells that the text before a message shows that the driver did not write the line.
func namesAnotherWriter(prefix string) bool {
	if m := priority.FindStringSubmatch(prefix); m != nil {
		if number, err := strconv.Atoi(m[1] + m[2]); err != nil || number >= kernelPriorities {
			return true
		}
	}
	for _, m := range tagWithPID.FindAllStringSubmatch(prefix, -1) {
		if !isKernel(m[1]) {
			return true
		}
	}
	isGivenText := beforeName.MatchString(prefix) || shellCommand.MatchString(prefix)
	return isGivenText || hasProgramTag(prefix) || userFacility.MatchString(prefix)
}

// hasProgramTag knows syslog's "TIME HOST PROGRAM: ". A name that stands alone, or before the time, is a host's.
func hasProgramTag(prefix string) bool {
	m := tagAfterTime.FindStringSubmatch(prefix)
	return m != nil && !isKernel(m[2]) && word.MatchString(m[1]+m[3])
}

func isKernel(tag string) bool { return strings.HasPrefix(tag, "kern") }
