package diagnosis

import (
	"slices"
)

// Severity tells how much a condition matters.
type Severity string

// The severities, worst first.
const (
	Problem      Severity = "problem"
	Undetermined Severity = "unknown"
	Notice       Severity = "notice"
)

func (s Severity) rank() int { return slices.Index([]Severity{Problem, Undetermined, Notice}, s) }

// Verdict is the state of a GPU in one word.
type Verdict string

// The verdicts, worst first.
const (
	Lost         Verdict = "lost"
	Hardware     Verdict = "hardware"
	Thermal      Verdict = "thermal"
	SlowClock    Verdict = "slow_clock"
	Starved      Verdict = "starved"
	PowerLimited Verdict = "power_limited"
	Idle         Verdict = "idle"
	Unknown      Verdict = "unknown"
	Healthy      Verdict = "healthy"
)

// Verdicts returns all verdicts, worst first.
func Verdicts() []Verdict {
	return []Verdict{Lost, Hardware, Thermal, SlowClock, Starved, PowerLimited, Idle, Unknown, Healthy}
}

// Problem reports whether only a problem gives this verdict.
func (v Verdict) Problem() bool { return v == Lost || v == Hardware || v == Thermal || v == SlowClock }

// rank puts a condition without a verdict last.
func (v Verdict) rank() int { return slices.Index(append(Verdicts(), ""), v) }

// Action is what an operator should do about a condition.
type Action string

// The actions, the most drastic first.
const (
	Replace       Action = "replace"
	Reboot        Action = "reboot"
	Reset         Action = "reset"
	CheckPower    Action = "check_power"
	CheckLink     Action = "check_link"
	CheckCooling  Action = "check_cooling"
	CheckFirmware Action = "check_firmware"
	CheckSettings Action = "check_settings"
	CheckDriver   Action = "check_driver"
	None          Action = "none"
)

// Actions returns all actions, the most drastic first.
func Actions() []Action {
	return []Action{Replace, Reboot, Reset, CheckPower, CheckLink, CheckCooling, CheckFirmware, CheckSettings, CheckDriver, None}
}

func (a Action) rank() int { return slices.Index(Actions(), a) }

// Words returns the action as a short instruction.
func (a Action) Words() string {
	switch a {
	case Replace:
		return "replace the GPU"
	case Reboot:
		return "reboot the node"
	case Reset:
		return "reset the GPU"
	case CheckPower:
		return "check the power supply"
	case CheckLink:
		return "check the link"
	case CheckCooling:
		return "check the cooling"
	case CheckFirmware:
		return "check the firmware"
	case CheckSettings:
		return "check the settings"
	case CheckDriver:
		return "check the driver"
	default:
		return "no action"
	}
}
