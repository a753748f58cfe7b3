package verdict

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// longGap is a time without a reading that is long enough to hide a fault.
const longGap = 30 * time.Second

// Unread tells why a problem cannot be ruled out.
type Unread struct {
	// Readings are those that a problem needs, and that could not be read.
	Readings []gpu.Reading
	// Stale tells that the GPU has not been sampled of late.
	Stale bool
}

func (h *hearing) isUnreadable(unread *Unread) (since *time.Duration, holds bool) {
	present := h.node.ReachesPresent()
	if present && !h.gpu.Up {
		return nil, false // no_answer tells about this GPU
	}
	last, _ := h.gpu.LastReading()
	unread.Stale = present && !h.gpu.GoesOn && h.node.Now-last >= max(longGap, 3*h.gpu.Loop.Interval)
	if unread.Stale {
		return &last, true
	}
	return nil, len(unread.Readings) > 0
}

// addFailingReads adds those of the readings that a condition needs which could not be read.
func (h *hearing) addFailingReads(row *diagnosis.Row, unread *Unread) {
	// A source without throttle reasons can never tell these conditions. A signal
	// that it has never given either does not change that.
	reasons := &h.gpu.Signals[gpu.Reasons.Info().Signal]
	lacksReasons := !h.everSampled(gpu.Reasons) && reasons.Errors+reasons.Implausible == 0
	neverTold := lacksReasons && slices.Contains(row.Needs, gpu.Reasons)

	for _, reading := range row.Needs {
		if neverTold && !h.everSampled(reading) || slices.Contains(unread.Readings, reading) {
			continue
		}
		failsNow := h.node.ReachesPresent() && h.gpu.Failing[reading]
		if failsNow || h.failedTooOften(row.Name, reading) {
			unread.Readings = append(unread.Readings, reading)
		}
	}
}

func (h *hearing) everSampled(reading gpu.Reading) bool {
	info := reading.Info()
	return info.Kind == gpu.Sampled && h.gpu.Run.Totals.Known[info.Signal] > 0
}

// failedTooOften forgives a single failed read and a very small share of the span,
// unless the values around it were suspect or it was long enough to hide a fault.
func (h *hearing) failedTooOften(condition diagnosis.Name, reading gpu.Reading) bool {
	failures := history.Failures{Failed: h.gpu.Span.Failed, Observed: h.gpu.Span.Totals.Observed}
	if h.node.Scope == store.Recent {
		failures = h.gpu.Lately
	}
	failed := failures.Failed[reading]
	if failed == 0 {
		return false
	}
	pastMatters, wasShown := h.symptomsOf(condition)
	info := reading.Info()
	if info.Measured() && !pastMatters {
		return false
	}

	failedShare := share(failed, failures.Observed)
	isSuspect := info.Measured() && wasShown
	several := failed > h.gpu.Interval(reading)*3/2
	switch {
	case info.Kind == gpu.Sampled && failedShare >= throughout:
		return true
	case several && failed >= longGap:
		return true
	default:
		return failedShare >= criteria.Get().FailedReadShare && (isSuspect || several)
	}
}

// symptomsOf tells whether the condition needs more than the latest value of a reading, and whether any second showed it.
func (h *hearing) symptomsOf(condition diagnosis.Name) (pastMatters, wasShown bool) {
	for symptom := range diagnosis.NumSymptoms {
		if rule := symptom.Rule(); rule.Condition == condition {
			pastMatters = pastMatters || rule.Kind != diagnosis.Flag && rule.Kind != diagnosis.Passing
			wasShown = wasShown || h.gpu.Span.Shown.Has(symptom)
		}
	}
	return pastMatters, wasShown
}

// HealthIsOff tells that a GPU's health could be read, but that its collector is switched off.
func HealthIsOff(node *store.Node, state *store.GPUSnapshot) bool {
	_, read := state.Collected[gpu.GroupHealth]
	return !read && node.Source.AsksForAll && state.Up && !state.Failing[gpu.ECCErrors]
}

func (h *hearing) notSeen() []string {
	withheld := slices.Clone(h.gpu.Withheld)
	if HealthIsOff(h.node, h.gpu) {
		withheld = append(withheld, gpu.ECCErrors, gpu.Xids)
	}
	return gpu.Titles(withheld)
}
