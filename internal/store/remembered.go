package store

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// Known is what outlives a restart of one GPU. A GPU is its UUID, or its slot if it never told a UUID.
type Known struct {
	gpu.Identity
	Memory history.Memory
	Xids   map[uint64]Xid
	// Down tells that it did not answer when it was last seen.
	Down bool
	// Excused tells that an operator has accepted that it is gone. That ends when it answers again.
	Excused bool
}

// Key is the same for a GPU in every process.
func (k *Known) Key() string {
	if k.UUID != "" {
		return k.UUID
	}
	return gpu.Slot(k.PCIBusID)
}

// StateFile describes the state file.
type StateFile struct {
	// Wanted tells that there should be a state file.
	Wanted bool
	// Since is when the file began to remember the node. It is zero until the file has been opened.
	Since time.Time
	// SaveErr says why the latest state could not be opened or saved.
	SaveErr error
}

// SetSaved records why the state could not be opened or saved, or nil if it was saved.
func (s *Store) SetSaved(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stateFile.SaveErr = err
}

func (s *Store) setKnownSince(since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stateFile.Since = since
}

// Remember gives the store what earlier processes have known since that time. It is called once, as early as it can be.
func (s *Store) Remember(since time.Time, gpus []Known) {
	s.roster.Lock()
	defer s.roster.Unlock()
	s.setKnownSince(since)
	s.absent = append(s.absent, gpus...)
	for _, g := range s.GPUs() {
		s.recognise(g)
	}
	s.reconcile()
}

// recognise moves what is remembered of a GPU into it.
func (s *Store) recognise(g *GPU) {
	present := Known{Identity: g.Description().Identity}
	if n := slices.IndexFunc(s.absent, func(k Known) bool { return k.Key() == present.Key() }); n >= 0 {
		s.recognisedAny = s.recognisedAny || !g.Description().Remembered
		g.remember(&s.absent[n])
		s.absent = slices.Delete(s.absent, n, n+1)
	}
}

func (g *GPU) remember(known *Known) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history.Remember(known.Memory)
	g.lastLine = max(g.lastLine, known.Memory.LastLine)
	g.excused = known.Excused && g.loop.Samples == 0
	for code, earlier := range known.Xids {
		xid, counted := g.xids[code]
		if !counted {
			xid.Last = earlier.Last
		}
		xid.Count += earlier.Count
		g.xids[code] = xid
	}
	// If the state file was opened late, this process has counted kernel lines that an earlier one had counted too.
	for _, report := range g.foundXids {
		wasCountedEarlier := report.Line > 0 && report.Line <= known.Memory.LastLine
		if xid := g.xids[report.Code]; wasCountedEarlier && xid.Count > 1 {
			xid.Count--
			g.xids[report.Code] = xid
		}
	}
	g.foundXids = nil
}

// Known returns what a later process should remember, and since when that is known.
func (s *Store) Known() (since time.Time, gpus []Known) {
	s.roster.Lock()
	defer s.roster.Unlock()
	for _, g := range s.GPUs() {
		if known := g.known(); known.Key() != "" {
			gpus = append(gpus, known)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stateFile.Since, append(gpus, s.absent...)
}

func (g *GPU) known() Known {
	g.mu.Lock()
	defer g.mu.Unlock()
	memory := g.draft(g.options.Clock.Now()).Memory()
	memory.LastLine = g.lastLine
	return Known{
		Identity: g.description.Identity,
		Memory:   memory,
		Xids:     maps.Clone(g.xids),
		Down:     g.fault != nil,
		Excused:  g.excused,
	}
}

// Repair records that an operator has accepted some GPUs as they are.
type Repair struct {
	// Keys name the GPUs, as Known.Key does.
	Keys []string
	At   time.Duration
}

// ApplyTo changes what is remembered of a GPU that is not being watched, if the repair is for it.
func (r *Repair) ApplyTo(known *Known) {
	if slices.Contains(r.Keys, known.Key()) {
		known.Memory.Repair(r.At)
		// A GPU that went missing only after the repair is not accepted by it.
		known.Excused = known.Down
	}
}

// Repair applies a repair to the GPUs as they are now.
func (s *Store) Repair(repair Repair) {
	s.roster.Lock()
	defer s.roster.Unlock()
	for n := range s.absent {
		repair.ApplyTo(&s.absent[n])
	}
	for _, g := range s.GPUs() {
		present := Known{Identity: g.Description().Identity}
		if slices.Contains(repair.Keys, present.Key()) {
			g.repair(repair.At)
		}
	}
	s.reconcile()
	s.options.tellChanged()
}

func (g *GPU) repair(at time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history.Repair(at)
	g.excused = g.fault != nil
}

// CountProblem counts one of the incidents of a GPU's snapshot as a problem, once.
func (s *Store) CountProblem(of gpu.Identity, incident *history.Incident, problem history.Problem) {
	for _, g := range s.GPUs() {
		g.mu.Lock()
		if g.description.Index == of.Index && g.description.UUID == of.UUID {
			g.history.CountProblem(incident, problem)
		}
		g.mu.Unlock()
	}
}
