package store

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// kernelLine is a line of the kernel log that is kept for a GPU that may yet be found.
type kernelLine struct {
	// busID is empty for a switch's line, which is for every GPU.
	busID string
	at    time.Duration
	// failedToStart marks a line that has no Xid. Only Line and Age of its report are set.
	failedToStart bool
	report        gpu.Xid
}

const (
	// Once maxWaitingLines wait, a new line replaces the oldest one that says the same.
	// If none does, the line is still kept, up to twice that number.
	maxWaitingLines = 256
	maxKernelNotes  = 5
)

// AddKernelXid gives a line of the kernel log to the GPU at that address, now or once it is
// found. A switch's is given to every GPU.
func (s *Store) AddKernelXid(busID string, report gpu.Xid) {
	if report.Switch {
		busID = ""
	}
	s.addKernelLine(kernelLine{busID: busID, at: s.options.Clock.Now(), report: report})
}

// AddFailedStart takes a line in which the driver says that it could not start the GPU at that address.
func (s *Store) AddFailedStart(busID string, line uint64, age time.Duration) {
	s.addKernelLine(kernelLine{busID: busID, at: s.options.Clock.Now(), failedToStart: true, report: gpu.Xid{Line: line, Age: age}})
}

func (s *Store) addKernelLine(line kernelLine) {
	s.roster.Lock()
	defer s.roster.Unlock()
	taken := false
	for _, g := range s.GPUs() {
		taken = line.giveTo(g) || taken
	}
	if taken {
		return
	}
	if len(s.waitingLines) >= maxWaitingLines {
		if same := slices.IndexFunc(s.waitingLines, line.saysTheSameAs); same >= 0 {
			s.waitingLines = slices.Delete(s.waitingLines, same, same+1)
		}
	}
	if len(s.waitingLines) < 2*maxWaitingLines {
		s.waitingLines = append(s.waitingLines, line)
	}
}

func (l *kernelLine) saysTheSameAs(other kernelLine) bool {
	isSameError := other.busID == l.busID && other.report.Code == l.report.Code
	return isSameError && other.report.Fatality == l.report.Fatality && other.report.Recovery == l.report.Recovery
}

// giveTo gives the line to the GPU if it is about that GPU. It reports whether no other GPU needs the line.
func (l *kernelLine) giveTo(g *GPU) (taken bool) {
	isForAll := l.busID == ""
	isForThis := isForAll || gpu.Slot(l.busID) == g.slot
	if g.slot == "" || !isForThis {
		return false
	}
	if l.failedToStart {
		g.noteLine(l.report.Line)
	} else {
		g.CountXid(l.at, l.report)
	}
	return !isForAll
}

// noteLine records that the GPU has had the kernel's lines up to this one.
func (g *GPU) noteLine(line uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastLine = max(g.lastLine, line)
}

// placeInSlot gives a GPU, once its address is known, the lines that have waited for it.
func (s *Store) placeInSlot(g *GPU, busID string) {
	if g.slot != "" || busID == "" {
		return
	}
	g.slot = gpu.Slot(busID)
	// The lines of the card that was in the slot before are not this one's.
	for _, known := range s.absent {
		if gpu.Slot(known.PCIBusID) == g.slot {
			g.noteLine(known.Memory.LastLine)
		}
	}
	s.waitingLines = slices.DeleteFunc(s.waitingLines, func(line kernelLine) bool { return line.giveTo(g) })
}

// AddKernelNote keeps a sentence about a line of the driver that made no condition.
func (s *Store) AddKernelNote(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text = gpu.Printable(text)
	if len(s.kernelNotes) < maxKernelNotes && !slices.Contains(s.kernelNotes, text) {
		s.kernelNotes = append(s.kernelNotes, text)
	}
}

// SetKernelLog records why the kernel log is not being read, or nil if it is.
func (s *Store) SetKernelLog(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kernelLogErr = err
	s.kernelLogRead = err == nil
}
