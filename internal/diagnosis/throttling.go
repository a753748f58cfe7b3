package diagnosis

import (
	"fmt"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

func (e *evidence) slowedBy(cause aggregate.Cause) bool {
	t := &e.Span.Totals
	if t.Episodes[cause] == 0 && t.Throttled[cause] == 0 {
		return false
	}
	// A log that is too short to show a hold of a second may show nothing but the brake.
	if cause == aggregate.PowerBrake && t.Throttled[cause] >= t.Known[aggregate.Reasons] {
		return true
	}
	together := e.cost(aggregate.PowerBrake) + e.cost(aggregate.HWSlowdown)
	return e.held(t.LongestEpisode[cause]) && t.Throttled[cause] > 0 || together >= e.HardwareCost && e.cost(cause) > 0
}

func (e *evidence) slowdown(cause aggregate.Cause, situation store.Situation, what, advice string) *outcome {
	if !e.slowedBy(cause) {
		return nil
	}
	text := what + " " + e.extent(cause) + "." + e.unseenSentence(cause) + e.clockSentence()
	return &outcome{Finding: Finding{text, advice}, since: began(e.Span.In(situation))}
}

func (e *evidence) powerBrake() *outcome {
	return e.slowdown(aggregate.PowerBrake, store.PowerBraking, "The power brake was on",
		"The board was told to cut power. Have the power supplies, the cables and the BMC log checked.")
}

func (e *evidence) hardwareSlowdown() *outcome {
	return e.slowdown(aggregate.HWSlowdown, store.HardwareSlowdown, "A hardware slowdown was on", "Have the power supply and the cooling checked.")
}

// neverFreeOf is true where the reference is itself a throttled clock, so that
// no loss can show.
func (e *evidence) neverFreeOf(cause aggregate.Cause) bool {
	return e.referenceSeen() && e.Loaded() && e.busyShareOf(cause) >= throughout
}

// thermalCondition tells which of the three thermal conditions holds, if any.
func (e *evidence) thermalCondition() Name {
	t := &e.Span.Totals
	byHardware := e.held(t.LongestHWThermal) || t.LongestHWThermal > 0 && t.LongestHWThermal >= t.Known[aggregate.Reasons]
	if !byHardware && e.cost(aggregate.Thermal) < e.ThermalCostWarning && !e.neverFreeOf(aggregate.Thermal) {
		return ""
	}
	// Memory normally runs a few degrees above the chip. A margin this small is none.
	const usualMemoryLead, noMargin = 5, 3
	p := e.Span.In(store.ThermalThrottling)
	chip, memory, margin := e.hottest(p), p.Ranges[store.MemoryCelsius], p.Ranges[store.MarginCelsius]
	switch {
	case memory.Max >= e.HotMemoryCelsius && chip.Max < e.HotCelsius && memory.Max > chip.Max+usualMemoryLead:
		return MemoryThermal
	case chip.Valid && chip.Max < e.CoolCelsius && (!margin.Valid || margin.Min > noMargin):
		return ThermalFlagWhenCool
	default:
		return ThermalThrottling
	}
}

// thermal gives the outcome if the named condition is the one that holds.
func (e *evidence) thermal(name Name, temperatures func(chip, memory float64) string, advice string) *outcome {
	if e.thermalCondition() != name {
		return nil
	}
	p := e.Span.In(store.ThermalThrottling)
	text := "Thermally throttled " + e.extent(aggregate.Thermal)
	if chip := e.hottest(p); chip.Valid || name == MemoryThermal {
		text += ", " + temperatures(chip.Max, p.Ranges[store.MemoryCelsius].Max)
	}
	text += "." + e.unseenSentence(aggregate.Thermal) + e.clockSentence()
	if longest := e.Span.Totals.LongestHWThermal; e.held(longest) {
		text += " The hardware's own slowdown held for " + words.Duration(longest) + "."
	}
	return &outcome{Finding: Finding{text, advice}, since: began(p)}
}

func (e *evidence) thermalThrottling() *outcome {
	return e.thermal(ThermalThrottling, func(chip, _ float64) string { return fmt.Sprintf("at up to %.0f °C", chip) },
		"Have the airflow, fans and heat sink checked, or ask for another GPU.")
}

func (e *evidence) memoryThermal() *outcome {
	return e.thermal(MemoryThermal, func(_, memory float64) string { return fmt.Sprintf("with the memory at up to %.0f °C", memory) },
		"The memory is the hot part. Have its thermal pads and the airflow checked.")
}

func (e *evidence) thermalFlagWhenCool() *outcome {
	return e.thermal(ThermalFlagWhenCool, func(chip, _ float64) string { return fmt.Sprintf("although the GPU was at only %.0f °C", chip) },
		"Nothing that is measured is hot. Look at the firmware, a low temperature target, and on a laptop the battery and charger.")
}

// clockHeld looks for a clock that is low under load because of a setting, or
// for no stated reason.
func (e *evidence) clockHeld() *outcome {
	// A light load lets the clock down, which is no fault. So only the seconds
	// under load count, unless utilisation does not tell which those were.
	p := e.Span.In(store.Loaded)
	loss := p.Loss
	if _, known := e.utilizationOver(e.Span.Totals.Busy); !known {
		loss = func(cause aggregate.Cause) float64 { return e.loss(cause) }
	} else if p.Longest < e.SustainedSeconds.Duration() && !e.worksAtLeast(e.MinLoadUtilization) {
		return nil
	}
	setting, other, unexplained := loss(aggregate.Setting), loss(aggregate.Other), loss(aggregate.Unexplained)
	if e.State.PartialReasons {
		unexplained = 0
	}
	if setting+other+unexplained < e.unexplainedLossLimit(e.SlowClockLoss) || !e.Loaded() {
		return nil
	}

	f := Finding{"The clock is low under load, and the driver gives no reason",
		"See whether the clock was locked: nvidia-smi -rgc unlocks it. If it was not, have the GPU reset."}
	switch {
	case setting >= max(other, unexplained):
		f = Finding{"A clock setting holds the GPU back", "The host can undo it with nvidia-smi -rgc and -rac."}
	case other >= unexplained:
		f = Finding{"The board limit, or a reason that is newer than this program, holds the GPU back", "nvidia-smi -q -d PERFORMANCE names it."}
	}
	if state, _ := e.State.Value(gpu.PerformanceState); state > 0 {
		f.Text += fmt.Sprintf(" (performance state P%.0f)", state)
	}
	f.Text += "." + e.clockSentence()
	return &outcome{Finding: f}
}

func (e *evidence) memoryClockLow() *outcome {
	p := e.Span.In(store.MemoryClockLow)
	if !e.lasted(p) {
		return nil
	}
	text := fmt.Sprintf("The memory clock was %.0f of %.0f MHz for %s under load, which slows all work that depends on memory.",
		p.Ranges[store.MemoryHertz].Min/1e6, p.Ranges[store.MaxMemoryHertz].Max/1e6, words.Duration(p.Time))
	return &outcome{Finding: Finding{text, "See whether it was locked: nvidia-smi -rmc and -rac unlock it. If it was not, have the GPU reset."}, since: began(p)}
}
