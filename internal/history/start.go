package history

import (
	"errors"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// start is the latest time at which the GPU began to come up: a boot, a load of the driver, a repair, or its return.
type start struct {
	at    time.Duration
	known bool
	// cameUp has the symptoms that have been found absent since.
	cameUp diagnosis.SymptomSet
}

// NoteStart tells that the GPU began to come up at that time.
func (h *History) NoteStart(at time.Duration) { h.incidents.start.note(at) }

func (s *start) note(at time.Duration) {
	if !s.known || at > s.at {
		*s = start{at: at, known: true}
	}
}

// noteReturn takes any outage but a delay for a reset.
func (s *start) noteReturn(down *diagnosis.Downtime) {
	if down.Cause != nil && !errors.Is(down.Cause, gpu.ErrSilent) {
		s.note(down.End)
	}
}

// excuses tells that what the symptom lacks may still be on its way up.
func (s *start) excuses(symptom diagnosis.Symptom, now time.Duration) bool {
	return s.known && !s.cameUp.Has(symptom) && now-s.at < criteria.Get().StartingSeconds.Duration()
}
