package diagnosis

import (
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// mildRule makes the rule for a loss that is too shallow for a problem, but gets a sentence if it lasts.
func mildRule(observe func(*stretch) sign, describe func(*evidence) *outcome) rule {
	notable := criteria.Get().NotableLoss
	return rule{mild: true, observe: observe, describe: describe, tolerated: notable / 2, urgent: notable, settle: sustained()}
}

// hardwareSign is the sign of a cause that is a problem if it costs clock, and also if
// the hardware holds it for a second. on is the time for which the hardware did.
func (s *stretch) hardwareSign(cause aggregate.Cause, least float64, on, longest time.Duration) sign {
	if s.Totals.Throttled[cause]+s.Totals.ClockKnown[cause]+on == 0 {
		return sign{judged: s.busy}
	}
	found := s.costing(s.cost(cause), least)
	found.outright = on > 0 && held(longest, &s.Loop)
	// A log that is too short to show a hold may show nothing else. Only a plain slowdown flashes on healthy GPUs.
	if found.outright || on >= s.watched && cause != aggregate.HWSlowdown {
		found.harm = max(found.harm, on.Seconds())
	}
	found.holds = found.holds || found.outright || on > 0 && on >= s.Totals.Observed/2
	return found
}

func hardwareRules(cause aggregate.Cause, what, advice string) []rule {
	least := criteria.Get().HardwareCost
	return []rule{{
		tolerated: least, urgent: least, cost: costOf(cause),
		observe: func(s *stretch) sign {
			return s.hardwareSign(cause, least, s.Totals.Throttled[cause], s.Totals.LongestEpisode[cause])
		},
		describe: func(e *evidence) *outcome {
			return says(what+" "+e.extent(cause)+"."+e.unseenSentence(cause)+e.clockSentence(), advice)
		},
	}}
}

func powerBrakeRules() []rule {
	return hardwareRules(aggregate.PowerBrake, "The power brake was on",
		"The board was told to cut power. Have the power supplies, the cables and the BMC log checked.")
}

func hardwareSlowdownRules() []rule {
	return hardwareRules(aggregate.HWSlowdown, "A hardware slowdown was on", "Have the power supply and the cooling checked.")
}

func thermalRules() []rule {
	least := criteria.Get().ThermalCostWarning
	return []rule{{tolerated: least, urgent: least, cost: costOf(aggregate.Thermal), describe: (*evidence).thermal, observe: func(s *stretch) sign {
		return s.hardwareSign(aggregate.Thermal, least, s.Totals.ByReason[aggregate.ReasonHWThermal], s.Totals.LongestHWThermal)
	}}}
}

func runningHotRules() []rule {
	return []rule{stateRule(gpu.Temperature, sustained(), func(s *stretch) (holds, known bool) {
		holds = s.Extremes.Temperature.Max >= s.RunningHotCelsius
		if margin := s.gauges[marginCelsius]; margin.Valid {
			holds = margin.Min <= s.RunningHotMarginCelsius
		}
		// Where heat takes clock, thermal tells more.
		return holds && s.cost(aggregate.Thermal) < s.ThermalCostWarning*s.busy, s.Extremes.Temperature.Valid && s.mayBeLoaded()
	}, func(e *evidence) *outcome {
		return says(fmt.Sprintf("It ran at up to %.0f °C under load, which is at or near its maximum operating temperature.", e.Span.Extremes.Temperature.Max),
			"A little more heat will slow it down. Have the airflow, fans and heat sink checked.")
	})}
}

// thermal names an incident by the part that was hot.
func (e *evidence) thermal() *outcome {
	// Memory normally runs a few degrees above the chip. A margin this small is none.
	const usualMemoryLead, noMargin = 5, 3
	chip, memory, margin := e.Span.Extremes.Temperature, e.incident.gauges[memoryCelsius], e.incident.gauges[marginCelsius]
	found := says("Thermally throttled "+e.extent(aggregate.Thermal), "Have the airflow, fans and heat sink checked, or ask for another GPU.")
	switch {
	case memory.Max >= e.HotMemoryCelsius && chip.Max < e.HotCelsius && memory.Max > chip.Max+usualMemoryLead:
		found.Text += fmt.Sprintf(", with the memory at up to %.0f °C", memory.Max)
		found.name, found.Advice = MemoryThermal, "The memory is the hot part. Have its thermal pads and the airflow checked."
	case chip.Valid && chip.Max < e.CoolCelsius && (!margin.Valid || margin.Min > noMargin):
		found.Text += fmt.Sprintf(", although the GPU was at only %.0f °C", chip.Max)
		found.name = ThermalFlagWhenCool
		found.Advice = "Nothing that is measured is hot. Look at the firmware, a low temperature target, and on a laptop the battery and charger."
	case chip.Valid:
		found.Text += fmt.Sprintf(", at up to %.0f °C", chip.Max)
	}
	found.Text += "." + e.unseenSentence(aggregate.Thermal) + e.clockSentence()
	if longest := e.Span.Totals.LongestHWThermal; held(longest, &e.State.Loop) {
		found.Text += " The hardware's own slowdown held for " + words.Duration(longest) + "."
	}
	return found
}

// unstatedLoss returns the seconds of clock lost for no stated reason, and those of them beyond the usual.
func (s *stretch) unstatedLoss(causes ...aggregate.Cause) (all, unusual float64) {
	usual := s.usualLoss.Min
	if s.reachesMaximum || s.MaxClockSeen {
		usual = 0
	}
	all = s.lost(causes...)
	return all, max(all-usual*s.clocked, 0)
}

// factoryLoss is the clock that was lost to application clocks which nobody has changed.
func (s *stretch) factoryLoss() float64 {
	// A lock has the same reason, and goes under them.
	const atLeast = 0.95
	set, factory := s.gauges[applicationsHertz], s.gauges[factoryHertz]
	if mhz, _ := s.Totals.BusySMClock.Mean(); !factory.Valid || set != factory || mhz*1e6 < atLeast*factory.Max {
		return 0
	}
	return s.lost(aggregate.Setting)
}

// clockHeldRules looks for a clock that is low under load because of a setting, or for no stated reason.
func clockHeldRules() []rule {
	c := criteria.Get()
	signs := func(s *stretch) (deep, shallow sign) {
		if !s.mayBeLoaded() || s.clocked == 0 {
			return deep, shallow
		}
		var all, unusual float64
		if !s.PartialReasons {
			all, unusual = s.unstatedLoss(aggregate.Unexplained)
		}
		stated := s.lost(aggregate.Setting, aggregate.Other) - s.factoryLoss()
		deep, shallow = s.costing(stated+all, s.forgiven(c.SlowClockLoss)), s.costing(stated+unusual, c.NotableLoss)
		deep.lost, shallow.holds = shallow.lost, shallow.holds && !deep.holds
		return deep, shallow
	}
	// A clock is low for a moment whenever a load starts.
	const settle = 2 * time.Second
	mild := mildRule(func(s *stretch) sign { _, shallow := signs(s); return shallow }, (*evidence).clockHeld)
	mild.cost = costOf(aggregate.Setting, aggregate.Other, aggregate.Unexplained)
	return []rule{
		{
			cost: mild.cost, tolerated: c.SlowClockLoss / 2, urgent: c.SlowClockLoss * 3 / 4, settle: settle, describe: (*evidence).clockHeld,
			observe: func(s *stretch) sign { deep, _ := signs(s); return deep },
		},
		mild,
		deepCapRule(),
	}
}

func (e *evidence) clockHeld() *outcome {
	setting, other, unexplained := e.loss(aggregate.Setting), e.loss(aggregate.Other), e.loss(aggregate.Unexplained)
	found := says("The clock is low under load, with no stated cause: the driver gives no reason",
		"See whether the clock was locked: nvidia-smi -rgc unlocks it. If it was not, have the GPU reset.")
	switch {
	case setting >= max(other, unexplained):
		found = says("A clock setting holds the GPU back", "The host can undo it with nvidia-smi -rgc and -rac.")
	case other >= unexplained:
		found = says("The board limit, or a reason that is newer than this program, holds the GPU back", "nvidia-smi -q -d PERFORMANCE names it.")
	case e.brief:
		found.Advice = "See whether the clock was locked: nvidia-smi -rgc unlocks it."
	}
	if state := e.incident.gauges[performanceState].Max; state > 0 {
		found.Text += fmt.Sprintf(" (performance state P%.0f)", state)
	}
	found.Text += "." + e.clockSentence()
	return found
}

func memoryClockRules() []rule {
	return []rule{stateRule(gpu.MemoryClock, sustained(), func(s *stretch) (holds, known bool) {
		return s.gauges.below(memoryHertz, maxMemoryHertz, s.LowMemoryClockRatio), s.gauges[memoryHertz].Max > 0 && s.readUnderLoad(gpu.MemoryClock)
	}, func(e *evidence) *outcome {
		return says(fmt.Sprintf("The memory clock was %.0f of %.0f MHz for %s under load, which slows all work that depends on memory.",
			e.incident.gauges[memoryHertz].Min/1e6, e.incident.gauges[maxMemoryHertz].Max/1e6, words.Duration(e.Span.Totals.Observed)),
			"See whether it was locked: nvidia-smi -rmc and -rac unlock it. If it was not, have the GPU reset.")
	})}
}
