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
	// maxWaitingLines is how many are kept before only new kinds are. Twice as many is the limit.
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
	isAlike := func(other kernelLine) bool {
		saysTheSame := other.report.Fatality == line.report.Fatality && other.report.Recovery == line.report.Recovery
		return other.busID == line.busID && other.report.Code == line.report.Code && saysTheSame
	}
	if len(s.waiting) >= maxWaitingLines {
		if same := slices.IndexFunc(s.waiting, isAlike); same >= 0 {
			s.waiting = slices.Delete(s.waiting, same, same+1)
		}
	}
	if len(s.waiting) < 2*maxWaitingLines {
		s.waiting = append(s.waiting, line)
	}
}

// giveTo reports whether the line was that GPU's alone.
func (l *kernelLine) giveTo(g *GPU) (taken bool) {
	if g.slot == "" || l.busID != "" && gpu.Slot(l.busID) != g.slot {
		return false
	}
	if l.failedToStart {
		g.noteLine(l.report.Line)
	} else {
		g.CountXid(l.at, l.report)
	}
	return l.busID != ""
}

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
	s.waiting = slices.DeleteFunc(s.waiting, func(line kernelLine) bool { return line.giveTo(g) })
}

// AddKernelNote keeps a sentence about a line of the driver that made no condition.
func (s *Store) AddKernelNote(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text = gpu.Printable(text); len(s.kernelNotes) < maxKernelNotes && !slices.Contains(s.kernelNotes, text) {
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
