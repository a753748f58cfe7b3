package diagnosis

import (
	"fmt"
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// gaugeFlag makes the rule for a gauge that is a fault while it is above zero.
func gaugeFlag(which gauge, text, advice string) []rule {
	return flagRule(func(s *stretch) bool { return s.gauges[which].Max > 0 }, func(*gauges) *outcome { return says(text, advice) })
}

func uncorrectableECCRules() []rule {
	return flagRule(func(s *stretch) bool { return s.gauges[eccErrors].Max > 0 }, func(g *gauges) *outcome {
		return says("The driver reports "+words.Count(uint64(g[eccErrors].Max), "uncorrectable ECC error")+".",
			"Drain and reset the GPU. If the errors come back, have it replaced.")
	})
}

func rowRemapPendingRules() []rule {
	return gaugeFlag(remapPending, "A faulty memory row is waiting to be remapped.", "Drain and reset the GPU, which completes the remapping.")
}

func rowRemapFailedRules() []rule {
	return gaugeFlag(remapFailed, "A faulty memory row could not be remapped.", "A reset does not cure that. Have the GPU replaced.")
}

func repairPendingRules() []rule {
	return gaugeFlag(repairPending, "A memory channel or a group of SMs is waiting to be repaired.", "Drain and reset the GPU, which completes the repair.")
}

func vgpuUnlicensedRules() []rule {
	return gaugeFlag(unlicensed, "This vGPU has no licence, so the driver will slow it down, or has already.",
		"See whether nvidia-gridd runs, has a valid token and can reach the licence server.")
}

func inforomRules() []rule {
	return gaugeFlag(inforomCorrupt, "The card's InfoROM is corrupt, so its record of memory errors cannot be trusted.",
		"The GPU still computes. Ask its vendor to restore the InfoROM.")
}

func memoryUnrepairableRules() []rule {
	return flagRule(func(s *stretch) bool {
		return s.gauges[sramExceeded].Max+s.gauges[unrepairable].Max > 0 || s.gauges[retiredPages].Max >= s.MaxRetiredPages
	}, func(g *gauges) *outcome {
		text := fmt.Sprintf("It has retired %.0f pages of its memory, and has no room for more.", g[retiredPages].Max)
		if g[sramExceeded].Max > 0 {
			text = "It has had more uncorrectable SRAM errors than its vendor allows."
		} else if g[unrepairable].Max > 0 {
			text = "It has faulty memory that it cannot repair."
		}
		return says(text, "A reset does not cure that. Have the GPU replaced.")
	})
}

func recoveryRules() []rule {
	return flagRule(func(s *stretch) bool { return s.gauges[recoveryAction].Max > 0 }, func(g *gauges) *outcome {
		text := fmt.Sprintf("The driver asks for recovery action %.0f", g[recoveryAction].Max)
		code := lookUp(criteria.Get().RecoveryActions, uint64(g[recoveryAction].Max))
		if code.Meaning == "" {
			return says(text+", which is newer than this program.", "nvidia-smi -q names it.")
		}
		return &outcome{Finding: Finding{text + ": " + code.Meaning + ".", "Drain the GPU first."}, action: Action(code.Action)}
	})
}

// The values of gpu.FabricState.
const fabricNotStarted, fabricInProgress = 1, 2

func fabricRules() []rule {
	return flagRule(func(s *stretch) bool {
		state := s.gauges[fabricState].Max
		justBooted := s.Uptime > 0 && s.Uptime+s.End < s.FabricStartSeconds.Duration()
		return (state == fabricNotStarted || state == fabricInProgress) && !justBooted || s.gauges[fabricUnhealthy].Max > 0
	}, func(g *gauges) *outcome {
		text := "The NVLink fabric has failed, or says that it is unhealthy"
		switch g[fabricState].Max {
		case fabricNotStarted:
			text = "The GPU has not begun to join the NVLink fabric"
		case fabricInProgress:
			text = "The GPU has not finished joining the NVLink fabric"
		}
		return says(text+", so CUDA jobs may not start.", "See whether nvidia-fabricmanager runs, is of the driver's version, and what its log says.")
	})
}

// errorKind is a counter of errors that a healthy card has few of.
type errorKind struct {
	gauge gauge
	title string
}

func errorKinds() [numErrorKinds]errorKind {
	return [...]errorKind{{correctedRate, "corrected ECC error"}, {pcieReplayRate, "PCIe replay"}, {nvlinkRetryRate, "NVLink replay"}, {nvlinkCRCRate, "NVLink CRC error"}}
}

const numErrorKinds = 4

func errorGauge(key gpu.Key) gauge {
	switch {
	case key == gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Correctable}:
		return correctedRate
	case key.Reading == gpu.PCIeReplays:
		return pcieReplayRate
	case key.Reading == gpu.NVLinkErrors && (key.Label == "replay" || key.Label == "recovery"):
		return nvlinkRetryRate
	case key.Reading == gpu.NVLinkErrors:
		return nvlinkCRCRate
	default:
		return noGauge
	}
}

// learnErrors sets the gauge of each kind of error that has just grown, and too fast, to its count of the last minute.
func (s *stretch) learnErrors() {
	for _, m := range s.Gains {
		which := errorGauge(m.Key)
		if which == noGauge {
			continue
		}
		recent := &s.recentErrors[which-correctedRate]
		// A slow log's row has the errors of more than a minute.
		recent.count = recent.count*math.Exp((recent.at-s.End).Minutes()) + m.Value*min(share(time.Minute, max(s.Loop.Interval, time.Second)), 1)
		recent.at = s.End
		if recent.count >= s.errorsAllowed(which) {
			s.gauges[which] = exactly(recent.count)
		}
	}
}

// errorsAllowed is the count in a minute from which errors are too many. The limits for links are those of NVIDIA's DCGM.
func (s *stretch) errorsAllowed(which gauge) float64 {
	switch which {
	case correctedRate:
		return s.CorrectedErrorsPerMinute
	case pcieReplayRate:
		// Where the link is not known, it is taken to be of generation 5, with 16 lanes.
		generation, lanes := 5.0, 16.0
		if s.gauges[maxGeneration].Valid && s.gauges[maxLanes].Valid {
			generation, lanes = s.gauges[maxGeneration].Max, s.gauges[maxLanes].Max
		}
		const replaysPerGigatransfer = 0.06
		return math.Ceil(lanes * max(math.Exp2(generation), 2.5*min(generation, 2)) * replaysPerGigatransfer)
	case nvlinkRetryRate:
		return 1
	default:
		return s.NVLinkCRCErrorsPerMinute
	}
}

func errorsRisingRules() []rule {
	return []rule{{kind: state, observe: func(s *stretch) (found sign) {
		for _, kind := range errorKinds() {
			found.holds = found.holds || s.gauges[kind.gauge].Valid
		}
		return found
	}, describe: func(e *evidence) *outcome {
		var counts []string
		for _, kind := range errorKinds() {
			if rate := e.incident.gauges[kind.gauge]; rate.Valid {
				counts = append(counts, words.Count(uint64(math.Round(rate.Max)), kind.title))
			}
		}
		return says("It had about "+words.List(counts)+" within a minute, which is more than a healthy card has.",
			"No result is wrong yet, but such errors often come before a failure. Have it checked when it is next drained.")
	}}}
}
